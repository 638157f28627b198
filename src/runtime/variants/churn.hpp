#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace kerf::detail {

// So many launches of a kernel count as recent.
inline constexpr std::uint64_t recent_launches = 10'000;

// Tells whether an argument keeps changing: whether it has had more than eight values recently.
class Churn {
 public:
  // Launches count from 1.
  bool is_steady(std::uint64_t bits, std::uint64_t launch) {
    auto found = std::find_if(seen_.begin(), seen_.end(),
                              [&](const Seen& one) { return one.launch != 0 && one.bits == bits; });
    if (found == seen_.end()) {
      found = std::min_element(seen_.begin(), seen_.end(),
                               [](const Seen& a, const Seen& b) { return a.launch < b.launch; });
      if (found->launch != 0 && launch - found->launch < recent_launches)
        steady_from_ = launch + recent_launches;
    }
    *found = {bits, launch};
    return launch >= steady_from_;
  }

 private:
  struct Seen {
    std::uint64_t bits = 0;
    std::uint64_t launch = 0;
  };

  std::array<Seen, 8> seen_{};
  std::uint64_t steady_from_ = 0;
};

}  // namespace kerf::detail
