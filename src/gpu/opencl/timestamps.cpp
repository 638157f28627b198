#include "gpu/opencl/timestamps.hpp"

#include <algorithm>
#include <utility>

#include "probe/platform.hpp"

namespace kerf::opencl {
namespace {

using trace::Loss;
using trace::Timing;

bool read_stamp(const Api& api, cl_event event, cl_profiling_info name, std::uint64_t& ticks) {
  return api.clGetEventProfilingInfo(event, name, sizeof ticks, &ticks, nullptr) == CL_SUCCESS;
}

}  // namespace

std::optional<Reading> read_event(const Api& api, cl_event event) {
  probe::Ticks ticks;
  // Times exist only for a complete command, which saves asking for the status of most. Older
  // versions of rusticl answer 0 for the others.
  if (!read_stamp(api, event, CL_PROFILING_COMMAND_END, ticks.end) || ticks.end == 0) {
    cl_int status = CL_INVALID_EVENT;
    api.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    if (status > CL_COMPLETE) return std::nullopt;
    if (status < CL_COMPLETE) return Reading{.loss = Loss::failed};
    if (!read_stamp(api, event, CL_PROFILING_COMMAND_END, ticks.end))
      return Reading{.loss = Loss::no_timer};
  }
  read_stamp(api, event, CL_PROFILING_COMMAND_START, ticks.begin);
  return Reading{ticks};
}

Timeline::Timeline(const Api& api, std::shared_ptr<probe::DeviceClock> clock, bool in_order)
    : api_(api), clock_(std::move(clock)), in_order_(in_order) {}

void Timeline::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

Timeline::State Timeline::collect(probe::Journal& journal) {
  bool closed = false;
  {
    const std::lock_guard lock(mutex_);
    inbox_.swap(arrived_);
    closed = closed_;
  }
  if (pending_.empty()) {
    pending_.swap(arrived_);
  } else {
    pending_.insert(pending_.end(), arrived_.begin(), arrived_.end());
    arrived_.clear();
  }

  reads_ = 0;
  const bool in_order = in_order_;
  auto end = pending_.begin();
  while (end != pending_.end() && (settle(*end) || !in_order)) ++end;

  // Entries leave the list even if the journal fails, or memory would grow from then on.
  auto kept = pending_.begin();
  try {
    probe::Journal::Batch batch(journal);
    for (auto entry = pending_.begin(); entry != end; ++entry) {
      if (entry->event != nullptr) {
        *kept++ = *entry;
      } else {
        std::visit([&](const auto& record) { batch.add(record); }, entry->record);
      }
    }
  } catch (...) {
    pending_.erase(kept, end);
    throw;
  }
  pending_.erase(kept, end);

  if (!closed || !pending_.empty()) return State::open;
  pending_.shrink_to_fit();
  arrived_.shrink_to_fit();
  const std::lock_guard lock(mutex_);
  inbox_.shrink_to_fit();
  return State::closed;
}

bool Timeline::settle(Entry& entry) {
  if (entry.event == nullptr) return true;
  auto* const dispatch = std::get_if<trace::Dispatch>(&entry.record);
  auto* const copy = std::get_if<trace::Copy>(&entry.record);
  if (dispatch != nullptr && !read(entry.event, dispatch->launched, dispatch->timing)) return false;
  if (copy != nullptr && !read(entry.event, copy->launched, copy->timing)) return false;
  api_.clReleaseEvent(std::exchange(entry.event, nullptr));
  return true;
}

bool Timeline::read(cl_event event, trace::Time launched, Timing& timing) {
  const std::optional<Reading> reading = read_event(api_, event);
  if (!reading) return false;
  if (reading->loss != Loss::none) {
    timing = Timing::lost(reading->loss);
    return true;
  }
  // The time of queueing ties the two clocks together far more closely than the start does.
  if (std::uint64_t queued = 0;
      reads_++ % 256 == 0 && read_stamp(api_, event, CL_PROFILING_COMMAND_QUEUED, queued)) {
    clock_->bound(queued, launched);
  }
  timing = clock_->place(reading->ticks, {launched, probe::now()});
  return true;
}

void Timeline::count(probe::InFlight& in_flight) const {
  for (const Entry& entry : pending_) probe::count_work(in_flight, entry.record);
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : inbox_) probe::count_work(in_flight, entry.record);
}

bool Timeline::holds(cl_event event) {
  const auto has_it = [event](const Entry& entry) { return entry.event == event; };
  const std::lock_guard lock(mutex_);
  return std::any_of(pending_.begin(), pending_.end(), has_it) ||
         std::any_of(inbox_.begin(), inbox_.end(), has_it);
}

}  // namespace kerf::opencl
