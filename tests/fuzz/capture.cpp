#include <cstring>

#include "fuzz/reading.hpp"
#include "trace/format.hpp"

namespace {

using namespace kerf::trace::format;

// Otherwise the reader would step over every chunk that had been changed.
void mend_checksums(std::string& capture) {
  const std::string_view magic(chunk_magic.data(), chunk_magic.size());
  for (std::size_t at = capture.find(magic); at != capture.npos;) {
    const std::size_t next = capture.find(magic, at + sizeof(ChunkHeader));
    const std::string_view chunk = std::string_view(capture).substr(at, next - at);
    ChunkHeader header;
    if (chunk.size() < sizeof header) return;
    std::memcpy(&header, chunk.data(), sizeof header);
    // A checksum of 0 leaves the chunk damaged.
    if (header.checksum != 0) {
      header.payload_bytes = static_cast<std::uint32_t>(chunk.size() - sizeof header);
      header.checksum = checksum(chunk);
      std::memcpy(&capture[at], &header, sizeof header);
    }
    at = next;
  }
}

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string capture(fuzz::text_of(data, size));
  mend_checksums(capture);
  fuzz::read_and_present(capture);
  return 0;
}
