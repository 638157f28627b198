#pragma once

#include <map>
#include <unordered_map>

#include "trace/chunks.hpp"
#include "trace/job_records.hpp"

namespace kerf::trace {

// What a capture says of its job: who took part, how they ended, and how their clocks differ.
class Job {
 public:
  struct Member {
    Rank start;
    std::optional<RankEnd> end{};
    std::vector<Interval> meetings{};
  };

  // Takes each chunk in turn. It passes over what is malformed.
  void add(const Chunk& chunk);
  // After the last.
  void align_clocks();

  // Empty if the capture is not a job's.
  const std::map<std::uint32_t, Member>& members() const { return members_; }
  std::optional<std::uint32_t> rank_of(StreamId stream) const;
  // What moves the stream's times onto the first rank's clock.
  Duration shift_of(StreamId stream) const;
  // For the reader of a report.
  std::vector<std::string> remarks() const;

 private:
  struct Alignment {
    Duration shift{};
    std::optional<Duration> error{};
    // With none, it is by the calendar.
    std::size_t meetings = 0;
  };

  Alignment by_meetings(std::uint64_t clock) const;
  std::string describe(std::uint64_t clock, const Alignment& alignment) const;

  struct Stream {
    std::optional<std::uint32_t> rank;
    std::uint64_t next_sequence = 0;
  };

  std::optional<Rank> first_;
  std::map<std::uint32_t, Member> members_;
  std::unordered_map<StreamId, Stream> streams_;
  // Of the other clocks.
  std::map<std::uint64_t, Alignment> alignments_;
};

}  // namespace kerf::trace
