#pragma once

#include <cstdint>
#include <optional>

#include "trace/records.hpp"

namespace kerf::probe {

struct Ticks {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

// A length of device time, or the reason why there is none.
struct Length {
  trace::Duration time{};
  trace::Loss loss = trace::Loss::none;
};

// Turns a device's timestamps into host times, or into the reason why they cannot be trusted.
//
// A duration is always the device's own. Only where it lies on the host's clock is fitted: work
// must fall between its launch and the moment it was seen complete. Drivers' calibrations can be
// seconds off, so one is adopted only if it passes that test.
class DeviceClock {
 public:
  DeviceClock(unsigned bits, double tick_ns);

  // The driver says that the device read `ticks` at `host`.
  void calibrate(std::uint64_t ticks, trace::Time host);
  // The device read `ticks` at `host` or later.
  void bound(std::uint64_t ticks, trace::Time host);

  trace::Timing place(Ticks ticks, trace::Interval in_flight);

  // The length alone, of work that was in flight for at most `window`.
  Length measure(Ticks ticks, trace::Duration window) const {
    // A device's crystal and the host's disagree a little, and a coarse timer rounds up.
    constexpr double rate_tolerance = 1.05;
    constexpr double slack_ns = 1e6;
    using trace::Loss;
    if ((ticks.begin & mask_) == 0 || (ticks.end & mask_) == 0)
      return {.loss = Loss::zero_timestamps};
    const std::uint64_t elapsed = (ticks.end - ticks.begin) & mask_;
    const double length_ns = static_cast<double>(elapsed) * tick_ns_;
    const auto window_ns = static_cast<double>(window.count());
    if (length_ns < 0.5) return {.loss = Loss::zero_duration};
    if (length_ns > window_ns * rate_tolerance + slack_ns) {
      return {.loss =
                  elapsed > mask_ / 2 ? Loss::reversed_timestamps : Loss::implausible_timestamps};
    }
    if (length_ns + wrap_ns_ <= window_ns) return {.loss = Loss::timer_wrapped};
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is positive, and lround is a call
    return {trace::Duration(static_cast<std::int64_t>(length_ns + 0.5))};
  }

 private:
  struct Anchor {
    std::uint64_t ticks;
    trace::Time host;
  };

  double signed_ns(std::uint64_t from, std::uint64_t to) const;
  trace::Time project(const Anchor& anchor, std::uint64_t ticks, trace::Time near) const;
  trace::Time fit(std::uint64_t begin, trace::Interval allowed);

  std::uint64_t mask_;
  double tick_ns_;
  double wrap_ns_;
  std::optional<Anchor> anchor_;
  std::optional<Anchor> proposed_;
  std::optional<Anchor> latest_end_;
};

}  // namespace kerf::probe
