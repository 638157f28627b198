#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/priority/gaps.hpp"

namespace kerf::detail {

class StreamState;

// Says when a device's background streams may run. Thread-safe, and holds its lock only briefly.
class Arbiter {
 public:
  // A background stream gets a turn after this long, however busy the urgent ones are.
  static constexpr std::chrono::milliseconds longest_wait{100};

  // The right to give the device one slice. Streams get it in the order in which they ask.
  class Turn {
   public:
    // Waits until work of that length is likely to end before more urgent work comes.
    Turn(Arbiter& arbiter, trace::Duration least);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // How long the gap is likely to last.
    trace::Duration room() const { return room_; }

   private:
    Arbiter& arbiter_;
    trace::Duration room_{};
  };

  // An urgent stream has work, from its first command until all of it is seen to be over.
  void arrived(StreamState& stream);
  void ended(const StreamState& stream, const void* last_kernel) noexcept;

 private:
  using Lock = std::unique_lock<std::mutex>;
  struct Busy {
    const StreamState* address;
    std::weak_ptr<StreamState> stream;
  };

  trace::Duration await_gap(Lock& lock, trace::Duration least, trace::Time deadline);
  void nudge(Lock& lock);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Busy> busy_;
  Gaps gaps_;
  const void* last_kernel_ = nullptr;
  trace::Time idle_since_{};
  std::uint64_t turns_asked_ = 0;
  std::uint64_t turns_over_ = 0;
};

}  // namespace kerf::detail
