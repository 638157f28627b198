#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace kerf::detail {

// Alive from `begin` until just before `end`.
struct Lifetime {
  std::uint64_t bytes = 0;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};

// An offset for each, such that those alive together lie apart and the highest ends low. Offsets
// are sums of sizes, and so keep their alignment. The same lifetimes always get the same offsets.
std::vector<std::uint64_t> lay_out(std::span<const Lifetime> lifetimes);

}  // namespace kerf::detail
