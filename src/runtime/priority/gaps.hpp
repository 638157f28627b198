#pragma once

#include <array>
#include <unordered_map>

#include "trace/records.hpp"

namespace kerf::detail {

// How long the urgent streams stayed idle after each of their kernels, the latest times.
class Gaps {
 public:
  void note(const void* kernel, trace::Duration gap);
  // How much longer a gap that has lasted so far will last, seven times in eight. The greatest
  // duration if none has been that long.
  trace::Duration room(const void* kernel, trace::Duration so_far) const;

 private:
  static constexpr std::size_t kept = 32;
  struct History {
    std::array<trace::Duration, kept> gaps{};
    std::size_t count = 0;
  };

  std::unordered_map<const void*, History> after_;
};

}  // namespace kerf::detail
