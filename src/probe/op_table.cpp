#include "probe/op_table.hpp"

#include <algorithm>

#include "probe/handle_map.hpp"
#include "stats/saturate.hpp"
#include "trace/hash.hpp"

namespace kerf::probe {
namespace {

std::string name_of(const OpSpec& spec) {
  std::string name(spec.op.empty() ? "(unnamed op)" : spec.op);
  if (!spec.type.empty()) name.append(" ").append(spec.type);
  for (std::size_t i = 0; i < spec.shape.size() && spec.shape[i] != 0; ++i) {
    name.append(i == 0 ? " " : "x").append(std::to_string(spec.shape[i]));
  }
  return name;
}

std::uint64_t hash_of(const OpSpec& spec) {
  std::array<std::uint64_t, 6> numbers{spec.bytes, spec.flops};
  std::copy(spec.shape.begin(), std::find(spec.shape.begin(), spec.shape.end(), 0),
            numbers.begin() + 2);
  return trace::hash_bytes(numbers.data(), sizeof numbers,
                           trace::hash_text(spec.type, trace::hash_text(spec.op)));
}

}  // namespace

std::atomic<std::uint32_t>& Keys::place_of(std::uint64_t hash) {
  for (std::size_t at = hash;; ++at) {
    std::atomic<std::uint32_t>& place = places_[at % places_.size()];
    const std::uint32_t key = place.load(std::memory_order_acquire);
    if (key == 0 || hashes_[key] == hash) return place;
  }
}

std::uint32_t Keys::find(const OpSpec& spec) {
  const std::uint64_t hash = hash_of(spec);
  // Another op may take an empty place at any time.
  const std::uint32_t known = place_of(hash).load(std::memory_order_acquire);
  if (known != 0 && hashes_[known] == hash) return known;

  const std::lock_guard lock(handle_mutex());
  std::atomic<std::uint32_t>& place = place_of(hash);
  if (place != 0 || size_ == capacity) return place;
  const std::uint32_t key = size_ + 1;
  scopes_[key] = std::make_unique<trace::Scope>(
      trace::Scope{trace::ScopeId{key}, name_of(spec), spec.bytes, spec.flops});
  hashes_[key] = hash;
  size_ = key;
  return place = key;
}

void OpTable::add(std::span<const Outcome> outcomes, std::uint32_t keys) {
  const std::int32_t step = step_of(outcomes.front().ticket);
  if (step < 0) return;
  all.resize(keys + 1);
  if (steps == 0 && step > 0) before_steps = all;
  before_steps.resize(keys + 1);
  steps = std::max(steps, static_cast<std::uint32_t>(step));
  const auto add_to = [&](OpTally* tallies, bool count_losses) {
    for (const auto& [ticket, length] : outcomes) {
      OpTally& tally = tallies[ticket.key];
      ++tally.calls;
      stats::accumulate(tally.total, length.time);
      if (length.loss == trace::Loss::none) [[likely]]
        continue;
      ++tally.lost;
      if (count_losses) ++losses[length.loss];
    }
  };
  add_to(all.data(), true);
  if (step == 0 && steps > 0) add_to(before_steps.data(), false);
}

}  // namespace kerf::probe
