#include "analysis/device_tally.hpp"

#include "analysis/rows.hpp"
#include "analysis/straggler.hpp"
#include "stats/saturate.hpp"

namespace kerf::analysis {

void DeviceTallies::define(const trace::Device& record, std::size_t run) {
  const auto found = std::find_if(tallies_.begin(), tallies_.end(), [&](const Tally& tally) {
    return tally.row.input == input_ && tally.row.facts.is_same_as(record);
  });
  slot(devices_, record.id) =
      found != tallies_.end()
          ? &*found
          : &tallies_.emplace_back(Tally{{.facts = record, .run = run, .input = input_}});
}

void DeviceTallies::define(const trace::Queue& record) {
  slot(queues_, record.id) = slot(devices_, record.device);
}

void DeviceTallies::add(const trace::Communication& record) {
  Calls& calls = mpi_[{input_, record.rank}];
  calls.all.push_back(record.call);
  if (record.is_meeting) calls.meetings.push_back(record.call.length());
}

void DeviceTallies::end_input() {
  devices_.clear();
  queues_.clear();
  ++input_;
  enter(0);
}

void DeviceTallies::finish(Summary& summary) {
  const auto is_used = [](const Tally& device) { return device.waits != nullptr; };
  const bool any_used = std::any_of(tallies_.begin(), tallies_.end(), is_used);
  // It would lie in the gaps.
  const bool has_untimed_work =
      std::any_of(summary.losses.begin(), summary.losses.end(), [](const auto& loss) {
        return loss.first != trace::Loss::unfinished && loss.first != trace::Loss::bad_record;
      });
  std::optional<trace::Interval> whole;
  for (Tally& device : tallies_) {
    if (any_used && !is_used(device)) continue;
    DeviceRow& row = summary.devices.emplace_back(std::move(device.row));
    row.estimated = device.dispatches.skipped() > 0;
    const std::optional<stats::Estimate> all = device.dispatches.total();
    if (!device.timed || (row.estimated && !all)) continue;
    const Calls& mpi = mpi_[{row.input, row.facts.rank}];
    row.meetings = mpi.meetings;
    const Activity::Measured measured = device.activity.measure(*device.waits, mpi.all);
    stats::Covered& activity = row.activity.emplace(measured.covered);
    const trace::Interval own{measured.start, measured.start + activity.span};
    whole = {std::min(whole.value_or(own).start, own.start),
             std::max(whole.value_or(own).end, own.end)};
    row.delay = measured.delay;
    if (!row.estimated && !summary.has_holes && !has_untimed_work)
      row.breakdown = measured.breakdown;
    if (!row.estimated) continue;
    // As if what was not timed overlapped nothing.
    stats::accumulate(activity.busy, all->value - device.dispatches.seen_total());
    activity = {std::min(activity.busy, activity.span), activity.span};
  }
  if (whole && summary.devices.front().input == summary.devices.back().input)
    summary.span = whole->length();
  // A shell gives rank-10 before rank-2.
  if (std::all_of(summary.devices.begin(), summary.devices.end(),
                  [](const DeviceRow& row) { return row.facts.rank; })) {
    std::stable_sort(
        summary.devices.begin(), summary.devices.end(),
        [](const DeviceRow& a, const DeviceRow& b) { return a.facts.rank < b.facts.rank; });
  }
  summary.straggler = find_straggler(summary.devices);
}

}  // namespace kerf::analysis
