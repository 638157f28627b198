#include "stats/distribution.hpp"

#include <algorithm>

#include "stats/saturate.hpp"

namespace kerf::stats {

using std::chrono::nanoseconds;

void Distribution::add(nanoseconds value) {
  ++count_;
  accumulate(total_, value);
  recent_.push_back(value.count());
  // Growing with the bins keeps the cost of merging constant per value.
  if (recent_.size() >= std::max<std::size_t>(1024, bins_.size() / 2)) sort_in();
}

void Distribution::add(nanoseconds value, std::uint32_t count) {
  if (count == 1) return add(value);
  accumulate(count_, std::uint64_t{count});
  accumulate(total_, std::min(value, nanoseconds::max() / count) * count);
  recent_bins_.push_back({value.count(), count});
  if (recent_bins_.size() >= std::max<std::size_t>(1024, bins_.size() / 2)) sort_in();
}

void Distribution::merge(const Distribution& other) {
  count_ += other.count_;
  accumulate(total_, other.total_);
  recent_.insert(recent_.end(), other.recent_.begin(), other.recent_.end());
  recent_bins_.insert(recent_bins_.end(), other.recent_bins_.begin(), other.recent_bins_.end());
  if (!other.bins_.empty()) merge_bins(other.bins_);
}

std::optional<Spread> Distribution::spread() {
  if (count_ == 0) return std::nullopt;
  sort_in();
  const std::int64_t low = at_rank((count_ + 1) / 2);
  const std::int64_t high = at_rank(count_ / 2 + 1);
  return Spread{
      .count = count_,
      .total = total_,
      .mean = nanoseconds((static_cast<std::uint64_t>(total_.count()) + count_ / 2) / count_),
      .median = nanoseconds(high - (high - low) / 2),
      .p99 = nanoseconds(at_rank(count_ - count_ / 100)),
      .min = nanoseconds(bins_.front().value),
      .max = nanoseconds(bins_.back().value)};
}

void Distribution::sort_in() {
  std::sort(recent_.begin(), recent_.end());
  std::sort(recent_bins_.begin(), recent_bins_.end(),
            [](const Bin& a, const Bin& b) { return a.value < b.value; });
  std::vector<Bin> bins;
  const auto append = [&bins](std::int64_t value, std::uint64_t count) {
    if (bins.empty() || bins.back().value != value) bins.push_back({value, 0});
    bins.back().count += count;
  };
  for (const std::int64_t value : recent_) append(value, 1);
  if (!bins.empty()) merge_bins(bins);
  bins.clear();
  for (const Bin& bin : recent_bins_) append(bin.value, bin.count);
  if (!bins.empty()) merge_bins(bins);
  recent_.clear();
  recent_bins_.clear();
}

void Distribution::merge_bins(const std::vector<Bin>& bins) {
  std::vector<Bin> merged;
  merged.reserve(bins_.size() + bins.size());
  auto mine = bins_.begin();
  for (const Bin& bin : bins) {
    while (mine != bins_.end() && mine->value < bin.value) merged.push_back(*mine++);
    merged.push_back(bin);
    if (mine != bins_.end() && mine->value == bin.value) merged.back().count += (mine++)->count;
  }
  merged.insert(merged.end(), mine, bins_.end());
  bins_ = std::move(merged);
}

std::int64_t Distribution::at_rank(std::uint64_t rank) const {
  std::uint64_t seen = 0;
  for (const Bin& bin : bins_) {
    seen += bin.count;
    if (seen >= rank) return bin.value;
  }
  return bins_.back().value;
}

}  // namespace kerf::stats
