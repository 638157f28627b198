#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/backend.hpp"

namespace kerf::detail {

// Bytes that a command reads or writes. Those of different spaces never overlap.
struct Use {
  const void* space = nullptr;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  bool writes = false;
};

// How far each lane has come.
using Stamp = std::array<std::int16_t, backend::most_lanes>;

inline void join(Stamp& into, const Stamp& other) {
  for (std::size_t lane = 0; lane < into.size(); ++lane)
    into[lane] = std::max(into[lane], other[lane]);
}

// For each byte, the stamps of the commands in a window that used it.
class Hazards {
 public:
  // The join of all that a command must come after: those that wrote what it uses, and those that
  // read what it writes.
  Stamp before(std::span<const Use> uses);
  // For the command that `before` was last asked about. Its stamp has to cover the answer.
  void note(std::span<const Use> uses, const Stamp& stamp);
  void clear();

 private:
  struct Range {
    std::uint64_t begin = 0;
    Stamp written{};
    Stamp used{};
  };
  // By their ends. They do not overlap.
  using Ranges = std::pmr::map<std::uint64_t, Range>;
  using Spaces = std::pmr::unordered_map<const void*, Ranges>;

  // The first range that ends after a use's first byte.
  struct Found {
    Ranges* ranges;
    Ranges::iterator at;
  };

  static void note(Ranges& ranges, Ranges::iterator at, const Use& use, const Stamp& stamp);

  // Enough for a usual window, which then allocates nothing.
  std::vector<std::byte> room_ = std::vector<std::byte>(256 << 10);
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::optional<Spaces> spaces_{&memory_};
  std::vector<Found> asked_;
};

}  // namespace kerf::detail
