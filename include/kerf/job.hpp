// Several devices and several processes. MPI is loaded by `world` and `adopt`, and not before.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kerf/device.hpp"

namespace kerf::detail {
class JobState;
}

#pragma GCC visibility push(default)
namespace kerf {

struct JobOptions {
  // A rank that has waited so long for another says so and ends its process, and so the job.
  std::chrono::duration<double> patience = std::chrono::minutes(10);
};

// The ranks that work together. Each makes the same calls on it, in the same order. A process makes
// one call at a time on all of its jobs. Copies share the job.
class Job {
 public:
  // This process alone.
  Job() = default;

  // All that were launched together. If MPI has not been started, kerf starts it, and ends it when
  // the program ends with success and no transfer has failed.
  static Job world(const JobOptions& options = {});
  // Takes `MPI_Comm_c2f(communicator)`, and works on a duplicate.
  static Job adopt(int communicator, const JobOptions& options = {});

  int rank() const noexcept;
  int ranks() const noexcept;

 private:
  friend struct detail::Access;

  std::shared_ptr<detail::JobState> state_;
};

struct Piece {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

struct Worker {
  Device device;
  // Does those items. If the device fails before the stream is finished, another worker does the
  // piece anew. So it should store its results, not add them up, and leave none on the device.
  std::function<void(Stream& stream, Piece piece)> run;
};

struct SpreadOptions {
  Job job{};
  // Every piece starts at a multiple of it.
  std::uint64_t grain = 1;
};

// What a worker did.
struct Share {
  std::uint64_t items = 0;
  std::chrono::nanoseconds busy{};
  // Empty unless its device was lost or ran out of memory.
  std::string failure{};
};

// Has each of the items from 0 done once, by one of the workers of all ranks, and returns when all
// are. The first worker runs on this thread and the others on one each. What one throws is thrown
// here, and on the other ranks as Cause::rank_failed.
std::vector<Share> spread(std::uint64_t items, const std::vector<Worker>& workers,
                          const SpreadOptions& options = {});

}  // namespace kerf
#pragma GCC visibility pop
