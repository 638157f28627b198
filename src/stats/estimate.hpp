#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include "stats/saturate.hpp"

namespace kerf::stats {

struct Estimate {
  std::chrono::nanoseconds value{};
  bool exact = true;
  // Half the width of its 95% interval. Empty if it is exact, or if too few values were seen.
  std::optional<std::chrono::nanoseconds> error{};

  // Of two that were sampled independently.
  Estimate operator+(const Estimate& other) const;
  Estimate operator/(std::uint64_t count) const;
};

// The sum of durations of which some were seen, each by a chance of its own, and the rest only
// counted. Those that were sure to be seen say nothing about the rest while there are others.
class Estimator {
 public:
  void add(std::chrono::nanoseconds value, std::uint32_t one_in) {
    ++seen_;
    accumulate(seen_total_, value);
    longest_ = std::max(longest_, value);
    if (one_in > 1) add_sampled(static_cast<double>(value.count()), one_in - 1.0);
  }

  void skip() { ++skipped_; }
  void merge(const Estimator& other);

  std::uint64_t seen() const { return seen_; }
  std::uint64_t skipped() const { return skipped_; }
  std::chrono::nanoseconds seen_total() const { return seen_total_; }
  // Both are empty if nothing was seen.
  std::optional<Estimate> total() const;
  std::optional<Estimate> mean() const;

 private:
  // Sums of a weight, and of its products with a value and with the value's square.
  struct Moments {
    double weights = 0;
    double first = 0;
    double second = 0;

    void add(const Moments& other);
    double squares_about(double mean) const;
  };

  void add_sampled(double value, double stands_for);

  std::uint64_t seen_ = 0;
  std::uint64_t skipped_ = 0;
  std::chrono::nanoseconds seen_total_{};
  std::chrono::nanoseconds longest_{};
  std::uint64_t sampled_ = 0;
  // By how many unseen values each stands for, and by the square of that.
  Moments weighted_;
  Moments squared_;
};

}  // namespace kerf::stats
