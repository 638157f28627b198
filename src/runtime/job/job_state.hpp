#pragma once

#include <atomic>

#include "kerf/job.hpp"
#include "runtime/job/peers.hpp"

namespace kerf::detail {

class JobState {
 public:
  JobState(std::unique_ptr<Peers> its_peers, const JobOptions& its_options)
      : peers(std::move(its_peers)), options(its_options) {}

  // Throws Error if another call has the job, or it cannot go on.
  class Turn {
   public:
    explicit Turn(JobState& job);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { job_.taken_ = false; }

   private:
    JobState& job_;
  };

  const std::unique_ptr<Peers> peers;
  const JobOptions options;
  // Why it cannot go on. It needs the turn.
  std::string failure;

 private:
  // Two jobs that waited at once could each hold up the other's ranks, so those share one.
  static inline std::atomic<bool> mpi_taken = false;
  std::atomic<bool> own_taken_ = false;
  std::atomic<bool>& taken_ = peers->ranks > 1 ? mpi_taken : own_taken_;
};

// A new one for a process alone.
std::shared_ptr<JobState> state_of(const Job& job);

// In this process's memory, with as many words for each rank.
std::unique_ptr<Window> local_window(std::span<const std::uint64_t> words, int ranks = 1);

}  // namespace kerf::detail
