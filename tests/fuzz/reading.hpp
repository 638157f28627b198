#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace fuzz {

inline std::string_view text_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Otherwise the reader would step over every chunk of a capture that had been changed.
std::string with_true_checksums(std::string_view content);

// Gives the path of a file with this content, until the next call.
std::string save(std::string_view content);

// Takes a file with this content through all that the subcommands do with one. Only kerf::Error may
// stop it, and only while it is read.
void read_and_present(std::string_view content);

// Tells the test that the fuzzer gets further than an error.
void note_accepted();

}  // namespace fuzz
