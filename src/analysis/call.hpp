#pragma once

#include <cstdint>

#include "stats/estimate.hpp"
#include "trace/records.hpp"

namespace kerf::analysis {

// One call of a row: a dispatch, the dispatches of one op, or a scope of the probe.
struct Call {
  trace::Time launched{};
  // Its place among the records, which tells apart those of one submit.
  std::uint64_t order = 0;
  // On the device; the epoch if that is not known.
  trace::Time start{};
  trace::Duration length{};
  std::uint32_t row = 0;
  // What ran, whichever way rows are grouped, and the logarithm of its grid's size.
  std::uint32_t symbol = 0;
  std::uint8_t size = 0;
  trace::Loss loss = trace::Loss::none;
  // The host waited for the device since the call before.
  bool after_wait = false;
  bool nested = false;
  // 0 for a scope of the probe.
  std::uint16_t dispatches = 1;
  std::uint32_t one_in = 1;
};

struct CallTally {
  std::uint64_t calls = 0;
  stats::Estimator time;
  trace::Duration nested{};

  void add(const Call& call) {
    ++calls;
    if (call.loss == trace::Loss::none) time.add(call.length, call.one_in);
    if (call.loss == trace::Loss::not_sampled) time.skip();
    if (call.nested) stats::accumulate(nested, call.length);
  }
};

}  // namespace kerf::analysis
