// The records of a job: several runs of `kerf run`, one for each rank, that share a capture.
#pragma once

#include "trace/records.hpp"

namespace kerf::trace {

// A rank has joined. The first in a capture has the clock that readers move all times onto.
struct Rank {
  static constexpr unsigned type = 27;
  // The same for all ranks of one launch.
  std::uint64_t job = 0;
  std::uint32_t rank = 0;
  std::uint32_t ranks = 0;
  std::string host{};
  // The same for all that share a monotonic clock.
  std::uint64_t clock = 0;
  // One moment on that clock and on the calendar's, and the most that the latter is off; or 0.
  Time joined{};
  std::int64_t unix_ns = 0;
  Duration unix_error{};

  static auto fields(auto& r) {
    return std::tie(r.job, r.rank, r.ranks, r.host, r.clock, r.joined, r.unix_ns, r.unix_error);
  }
};

// In the stream of its Rank.
struct RankEnd {
  static constexpr unsigned type = 28;
  std::uint32_t exit_status = 0;
  std::uint32_t signal = 0;

  static auto fields(auto& r) { return std::tie(r.exit_status, r.signal); }
};

// A call of the host's that sends, receives, or waits for that.
struct Communication {
  static constexpr unsigned type = 29;
  std::string name{};
  ThreadId thread{};
  Interval call{};
  // All ranks of the job make it, and none leaves before all have come.
  bool is_meeting = false;
  std::optional<std::uint32_t> rank{};

  static auto fields(auto& r) { return std::tie(r.name, r.thread, r.call, r.is_meeting); }
};

}  // namespace kerf::trace
