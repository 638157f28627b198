// Two ways to order a window of commands by their hazards. Commands are numbered from 0.
#pragma once

#include "runtime/overlap/hazards.hpp"

namespace kerf::detail {

inline constexpr std::size_t longest_window = 1024;

// Each command goes as early as it can, so there are as many levels as the longest chain has
// commands, and no order needs fewer barriers.
class Levels {
 public:
  struct Entry {
    std::int16_t level;
    std::size_t command;
  };

  void add(std::span<const Use> uses);
  // By level, and within one as they came.
  std::span<const Entry> sorted();
  void clear();

 private:
  Hazards hazards_;
  std::vector<std::int16_t> levels_;
  std::vector<std::size_t> starts_;
  std::vector<Entry> sorted_;
};

// Commands stay in their order, each on a lane that it would have had to wait for anyway if there
// is one.
class Lanes {
 public:
  struct Entry {
    unsigned lane = 0;
    // For each other lane, 0 or one more than the command there that it waits for.
    Stamp waits{};
    bool is_awaited = false;
    // All that has ended once it has.
    Stamp clock{};
  };

  void add(std::span<const Use> uses);
  std::span<const Entry> entries() const { return entries_; }
  // For each lane, 0 or one more than its last command.
  const Stamp& ends() const { return ends_; }
  void clear();

 private:
  unsigned lane_for(const Stamp& needed) const;
  Entry& entry_at(std::int16_t position) {
    return entries_[static_cast<std::size_t>(position - 1)];
  }

  Hazards hazards_;
  std::vector<Entry> entries_;
  Stamp ends_{};
};

}  // namespace kerf::detail
