#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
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
    std::uint64_t end = 0;
    Stamp written{};
    Stamp used{};
  };
  // Sorted, and apart.
  using Ranges = std::vector<Range>;

  static Ranges::iterator first_after(Ranges& ranges, std::uint64_t byte);
  // Returns the index of the first range from that byte on.
  static std::size_t cut_at(Ranges& ranges, std::uint64_t byte);
  static void note(Ranges& ranges, const Use& use, const Stamp& stamp);

  // Empty ones stay, so that the same buffers need no allocation in the next window.
  std::unordered_map<const void*, Ranges> spaces_;
  std::vector<Ranges*> filled_;
  std::vector<Ranges*> asked_;
};

}  // namespace kerf::detail
