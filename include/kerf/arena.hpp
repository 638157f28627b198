#pragma once

#include <cstdint>
#include <memory>

#include "kerf/stream.hpp"

namespace kerf::detail {
class ArenaState;
}

#pragma GCC visibility push(default)
namespace kerf {

struct ArenaStatistics {
  // Of the device's memory, now.
  std::uint64_t held_bytes = 0;
  // In the latest whole step: the most that was alive at once, the most that it held, and the
  // buffers that had no place in the plan.
  std::uint64_t peak_live_bytes = 0;
  std::uint64_t peak_held_bytes = 0;
  std::uint64_t off_plan = 0;
  // Since it was made.
  std::uint64_t plans = 0;
};

// Buffers for work that repeats in steps. It learns their lifetimes from the first step, and serves
// later ones from one allocation. Copies share the arena.
//
// A buffer's memory is given out again as soon as its last copy or view has ended, which is safe in
// the stream's order. So using it on another stream is an error, and `mapped` needs a wait for the
// stream even if the buffer is new.
class Arena {
 public:
  Arena() = default;
  explicit Arena(const Stream& stream);

  // Its contents are undefined. One that the plan did not foresee comes from elsewhere. Until there
  // is a plan, this may wait for the stream.
  template <class T>
  Buffer<T> buffer(std::size_t count) const {
    return detail::Inside::buffer<T>(allocate(count, sizeof(T)));
  }

  // Ends a step. If it makes a plan, it waits for the stream.
  void step() const;
  ArenaStatistics statistics() const;

 private:
  detail::Region allocate(std::size_t count, std::size_t element_bytes) const;

  std::shared_ptr<detail::ArenaState> state_;
};

}  // namespace kerf
#pragma GCC visibility pop
