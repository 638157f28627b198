// A buffer as MPI can reach it, while a kernel is at work on other parts.
#pragma once

#include <deque>

#include "runtime/device_state.hpp"

namespace kerf::detail {

// Points in a stream, each with what to do on the calling thread once it has been passed.
class Milestones {
 public:
  using Then = std::function<void()>;

  explicit Milestones(Stream& on) : stream(on) {}

  // It submits the work so far.
  void add(Then then);
  void poll();
  // For the first.
  void wait(std::chrono::duration<double> most) const { ahead_.front().first.wait(most); }
  std::size_t size() const { return ahead_.size(); }

  Stream& stream;

 private:
  std::deque<std::pair<Event, Then>> ahead_;
};

// The buffer itself if the host can use it in place, and otherwise a copy.
class Mirror {
 public:
  Mirror() = default;
  explicit Mirror(const Region& region);

  std::span<std::byte> host() const { return {host_.mapped(), host_.bytes}; }
  bool is_copy() const { return host_.memory != device_.memory; }
  // Whether another stream may copy while the kernel runs.
  bool may_copy_beside() const {
    return !device_.memory->indivisible && device_.memory->only_on == nullptr;
  }

  // From the device, and to it.
  void fetch(Milestones& on, std::size_t offset, std::size_t bytes, Milestones::Then then) const;
  void store(Milestones& on, std::size_t offset, std::size_t bytes, Milestones::Then then) const;

 private:
  Region device_;
  Region host_;
};

}  // namespace kerf::detail
