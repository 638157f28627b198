#include "probe/event_stream.hpp"

#include <algorithm>
#include <utility>

namespace kerf::probe {

using trace::Loss;

std::uint64_t EventStream::begin(const Ticket& ticket) {
  const Entry entry{ticket, mark()};
  const std::lock_guard lock(mutex_);
  auto place = std::find(open_.begin(), open_.end(), std::nullopt);
  if (place == open_.end()) place = open_.emplace(place);
  *place = entry;
  return static_cast<std::uint64_t>(place - open_.begin());
}

void EventStream::end(std::uint64_t token) {
  const Mark last = mark();
  const std::lock_guard lock(mutex_);
  std::optional<Entry>& entry = open_.at(token);
  ended_.push_back({entry.value().ticket, entry->begin, last});
  entry.reset();
}

void EventStream::finish(const Entry& entry) {
  const std::lock_guard lock(mutex_);
  ended_.push_back(entry);
}

void EventStream::detach() {
  {
    const std::lock_guard lock(mutex_);
    for (const std::optional<Entry>& entry : std::exchange(open_, {})) {
      if (entry) ended_.push_back({entry->ticket, entry->begin, {.loss = Loss::unfinished}});
    }
  }
  const std::lock_guard lock(reading_mutex_);
  settle(true, true);
  detached_ = true;
}

Supply::State EventStream::collect(Outcomes& outcomes, bool all) {
  const std::lock_guard lock(reading_mutex_);
  if (!detached_) settle(all, false);
  hand_over(ready_, outcomes);
  return detached_ ? State::closed : pending_.empty() ? State::idle : State::busy;
}

void EventStream::settle(bool all, bool last) {
  {
    const std::lock_guard lock(mutex_);
    if (pending_.empty()) pending_.swap(ended_);
    pending_.insert(pending_.end(), ended_.begin(), ended_.end());
    ended_.clear();
  }
  if (pending_.empty() && !last) return;
  ready_.reserve(ready_.size() + pending_.size());
  before_reading();
  auto entry = pending_.begin();
  for (; entry != pending_.end(); ++entry) {
    const Loss loss = entry->begin.loss != Loss::none ? entry->begin.loss : entry->end.loss;
    const std::optional<Length> length =
        loss != Loss::none ? Length{.loss = loss} : read(entry->begin.event, entry->end.event);
    if (!length && !all) break;
    ready_.push_back({entry->ticket, length.value_or(Length{.loss = Loss::unfinished})});
    if (entry->begin.event != nullptr) release(entry->begin.event);
    if (entry->end.event != nullptr) release(entry->end.event);
  }
  pending_.erase(pending_.begin(), entry);
  after_reading(last);
}

}  // namespace kerf::probe
