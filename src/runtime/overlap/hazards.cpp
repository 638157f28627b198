#include "runtime/overlap/hazards.hpp"

namespace kerf::detail {

Hazards::Ranges::iterator Hazards::first_after(Ranges& ranges, std::uint64_t byte) {
  return std::partition_point(ranges.begin(), ranges.end(),
                              [&](const Range& range) { return range.end <= byte; });
}

Stamp Hazards::before(std::span<const Use> uses) {
  Stamp all{};
  asked_.clear();
  for (const Use& use : uses) {
    Ranges& ranges = *asked_.emplace_back(&spaces_[use.space]);
    for (auto at = first_after(ranges, use.begin); at != ranges.end() && at->begin < use.end; ++at)
      join(all, use.writes ? at->used : at->written);
  }
  return all;
}

void Hazards::note(std::span<const Use> uses, const Stamp& stamp) {
  for (std::size_t index = 0; index < uses.size(); ++index) {
    if (asked_[index]->empty()) filled_.push_back(asked_[index]);
    note(*asked_[index], uses[index], stamp);
  }
}

std::size_t Hazards::cut_at(Ranges& ranges, std::uint64_t byte) {
  auto at = first_after(ranges, byte);
  if (at != ranges.end() && at->begin < byte) {
    Range head = *at;
    head.end = at->begin = byte;
    at = ranges.insert(at, head) + 1;
  }
  return static_cast<std::size_t>(at - ranges.begin());
}

void Hazards::note(Ranges& ranges, const Use& use, const Stamp& stamp) {
  const auto first = static_cast<std::ptrdiff_t>(cut_at(ranges, use.begin));
  const auto count = static_cast<std::ptrdiff_t>(cut_at(ranges, use.end)) - first;
  auto at = ranges.begin() + first;
  if (use.writes) {
    at = count == 0 ? ranges.insert(at, Range{}) : ranges.erase(at, at + count - 1);
    *at = {use.begin, use.end, stamp, stamp};
    return;
  }
  for (std::uint64_t byte = use.begin; byte < use.end; byte = at++->end) {
    const std::uint64_t next = at == ranges.end() ? use.end : std::min(at->begin, use.end);
    if (next > byte) at = ranges.insert(at, {byte, next});
    join(at->used, stamp);
  }
}

void Hazards::clear() {
  for (Ranges* ranges : filled_) ranges->clear();
  filled_.clear();
  constexpr std::size_t most_spaces = 4096;
  if (spaces_.size() > most_spaces) spaces_.clear();
}

}  // namespace kerf::detail
