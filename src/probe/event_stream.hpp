#pragma once

#include <mutex>
#include <optional>

#include "probe/stream.hpp"

namespace kerf::probe {

// A stream whose scopes lie between two events. Thread-safe.
class EventStream : public Stream, public Supply {
 public:
  std::uint64_t begin(const Ticket& ticket) final;
  void end(std::uint64_t token) final;
  // From then on the driver is left alone, so that the engine may tear it down.
  void detach() final;
  State collect(Outcomes& outcomes, bool all) final;

 protected:
  struct Mark {
    void* event = nullptr;
    // Why there is none.
    trace::Loss loss = trace::Loss::none;
  };

  // With no begin, the end's own command is timed.
  struct Entry {
    Ticket ticket;
    Mark begin;
    Mark end;
  };

  void finish(const Entry& entry);

 private:
  virtual Mark mark() = 0;
  // Empty until both events have happened.
  virtual std::optional<Length> read(void* begin, void* end) = 0;
  virtual void release(void* event) = 0;
  // Around the reading, which may be on any thread. After the last, nothing is called any more.
  virtual void before_reading() {}
  virtual void after_reading(bool /*last*/) {}

  void settle(bool all, bool last);

  std::mutex mutex_;
  std::vector<std::optional<Entry>> open_;
  std::vector<Entry> ended_;

  std::mutex reading_mutex_;
  std::vector<Entry> pending_;
  Outcomes ready_;
  bool detached_ = false;
};

}  // namespace kerf::probe
