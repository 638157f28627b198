#include "fuzz/reading.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::read_and_present(fuzz::with_true_checksums(fuzz::text_of(data, size)));
  return 0;
}
