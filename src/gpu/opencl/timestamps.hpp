#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "gpu/opencl/api.hpp"
#include "probe/collector.hpp"
#include "probe/device_clock.hpp"

namespace kerf::opencl {

struct Reading {
  probe::Ticks ticks{};
  trace::Loss loss = trace::Loss::none;
};

// Empty until the event's command has ended. Never waits.
std::optional<Reading> read_event(const Api& api, cl_event event);

// Times one queue's commands by keeping their events and reading them later, in batches.
class Timeline final : public probe::Source {
 public:
  using Record = std::variant<trace::Dispatch, trace::Copy, trace::Barrier, trace::Submit>;

  // Queues of one device share its clock, which only the collector touches.
  Timeline(const Api& api, std::shared_ptr<probe::DeviceClock> clock, bool in_order);

  // Takes over one reference to the event, if there is one. Returns how many records have come
  // since the last collection, or 0 if this one is not worth keeping.
  std::size_t add(const Record& record, cl_event event) {
    const std::lock_guard lock(mutex_);
    // A program that polls may flush millions of times, and submits nothing by it.
    const bool is_submit = std::holds_alternative<trace::Submit>(record);
    if (!std::exchange(unsubmitted_, !is_submit) && is_submit) return 0;
    inbox_.push_back({record, event});
    return inbox_.size();
  }

  bool in_order() const { return in_order_; }
  void allow_reordering() { in_order_ = false; }
  // Nothing more will be added.
  void close();

  State collect(probe::Journal& journal) override;
  void count(probe::InFlight& in_flight) const override;
  // Like those two, not to be called during a collection.
  bool holds(cl_event event);

 private:
  struct Entry {
    Record record;
    cl_event event;
  };

  bool settle(Entry& entry);
  bool read(cl_event event, trace::Time launched, trace::Timing& timing);

  const Api& api_;
  std::shared_ptr<probe::DeviceClock> clock_;
  std::atomic<bool> in_order_;

  mutable std::mutex mutex_;
  std::vector<Entry> inbox_;
  bool unsubmitted_ = false;
  bool closed_ = false;

  std::vector<Entry> arrived_;
  std::vector<Entry> pending_;
  unsigned reads_ = 0;
};

}  // namespace kerf::opencl
