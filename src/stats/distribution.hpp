#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

namespace kerf::stats {

struct Spread {
  std::uint64_t count = 0;
  std::chrono::nanoseconds total{};
  // Both are rounded to the nearest nanosecond; an even count's median lies between two values.
  std::chrono::nanoseconds mean{};
  std::chrono::nanoseconds median{};
  // The smallest value that at least 99% of all values do not exceed.
  std::chrono::nanoseconds p99{};
  std::chrono::nanoseconds min{};
  std::chrono::nanoseconds max{};
};

// Exact statistics of non-negative durations, in memory that grows with the distinct values only.
class Distribution {
 public:
  void add(std::chrono::nanoseconds value);
  // Stands for `count` values.
  void add(std::chrono::nanoseconds value, std::uint32_t count);
  void merge(const Distribution& other);
  // Empty when nothing was added.
  std::optional<Spread> spread();

 private:
  struct Bin {
    std::int64_t value;
    std::uint64_t count;
  };

  void sort_in();
  void merge_bins(const std::vector<Bin>& bins);
  std::int64_t at_rank(std::uint64_t rank) const;

  std::vector<std::int64_t> recent_;
  std::vector<Bin> recent_bins_;
  std::vector<Bin> bins_;
  std::uint64_t count_ = 0;
  std::chrono::nanoseconds total_{};
};

}  // namespace kerf::stats
