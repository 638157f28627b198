#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "trace/records.hpp"

namespace kerf::detail {

// Cuts a row of commands into slices of a given time, by what their like took before.
class Pacer {
 public:
  // A command, as units of equal work. One that cannot be cut has one.
  struct Work {
    // Equal for those whose units take equally long.
    std::uint64_t kind = 0;
    std::uint64_t units = 1;
    // So many fill the device, and a slice has a multiple of them.
    std::uint64_t step = 1;
  };
  struct Part {
    std::size_t work = 0;
    std::uint64_t first = 0;
    std::uint64_t units = 0;
  };

  // The row has to last until it is done.
  void start(std::span<const Work> row);
  bool done() const { return next_ == row_.size(); }

  // Of the shortest slice that could come next; 0 if that is not known.
  trace::Duration least() const;
  // At least one step, unless it is done.
  std::span<const Part> next(trace::Duration budget);
  // What the latest slice took.
  void learn(trace::Duration taken);

 private:
  struct Pace {
    double unit_ns = 0;
    // The most that have been timed at once. Units may be unlike, so slices grow by degrees.
    std::uint64_t units = 0;
  };

  std::unordered_map<std::uint64_t, Pace> paces_;
  std::span<const Work> row_;
  std::size_t next_ = 0;
  std::uint64_t units_done_ = 0;
  std::vector<Part> parts_;
  double expected_ns_ = 0;
};

}  // namespace kerf::detail
