#include "runtime/compile_cache.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "probe/environment.hpp"
#include "runtime/source.hpp"
#include "trace/file.hpp"
#include "trace/hash.hpp"

namespace kerf::detail {
namespace {

namespace fs = std::filesystem;

// Only files named so are ever removed.
constexpr std::string_view extension = ".kerf-code";

std::string checksum(std::string_view code) {
  return fmt::format("{:016x}", trace::hash_text(code));
}

void make_room(const fs::path& place, std::uintmax_t most_bytes) {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> files;
  std::uintmax_t bytes = 0;
  std::error_code failed;
  for (fs::directory_iterator file(place, failed), end; !failed && file != end;
       file.increment(failed)) {
    std::error_code gone;
    const std::uintmax_t size = file->file_size(gone);
    if (gone || file->path().extension() != extension) continue;
    files.emplace_back(file->last_write_time(gone), size, file->path());
    bytes += size;
  }
  std::sort(files.begin(), files.end());
  for (const auto& [used, size, path] : files) {
    if (bytes <= most_bytes) return;
    fs::remove(path, failed);
    bytes -= size;
  }
}

}  // namespace

CacheEntry::CacheEntry(std::string_view identity) : path_(probe::cache_folder("kernels")) {
  if (path_.empty()) return;
  path_ /= fmt::format("{:016x}{:016x}{}", trace::hash_text(identity, 1),
                       trace::hash_text(identity, 2), extension);
}

std::optional<std::string> CacheEntry::read() const {
  std::error_code ignored;
  if (!fs::is_regular_file(path_, ignored)) return std::nullopt;
  try {
    const std::string file = read_file(path_);
    std::string code = file.substr(std::min<std::size_t>(16, file.size()));
    if (!file.starts_with(checksum(code))) return std::nullopt;
    fs::last_write_time(path_, fs::file_time_type::clock::now(), ignored);
    return code;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void CacheEntry::write(std::string_view code, std::uintmax_t most_bytes) const {
  if (path_.empty()) return;
  const fs::path place = path_.parent_path();
  std::error_code ignored;
  fs::create_directories(place, ignored);
  trace::replace_file(path_, fmt::format("{}{}", checksum(code), code));
  make_room(place, most_bytes);
}

}  // namespace kerf::detail
