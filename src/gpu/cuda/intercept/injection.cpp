// What the CUDA driver loads when a program starts it.
#include <thread>

#include "gpu/cuda/intercept/buffers.hpp"
#include "gpu/cuda/intercept/calls.hpp"
#include "gpu/cuda/timestamps.hpp"
#include "probe/recorder.hpp"

namespace kerf::cuda {
namespace {

using namespace std::chrono_literals;
using probe::Recorder;

// CUPTI's buffer callbacks carry no pointer of ours.
BufferPool& pool() {
  static auto* const buffers = new BufferPool;
  return *buffers;
}

void lend(std::uint8_t** bytes, std::size_t* size, std::size_t* record_limit) noexcept {
  const BufferPool::Buffer buffer = pool().lend();
  *bytes = buffer.data();
  *size = buffer.size();
  *record_limit = 0;
}

void take_back(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* bytes,
               std::size_t /*size*/, std::size_t valid) noexcept {
  if (bytes != nullptr) pool().take_back({bytes, valid});
}

class Activity final : public probe::Source {
 public:
  // Throws Error.
  void start() {
    trace_calls(cupti_);
    pool();
    // Otherwise CUPTI zeroes each buffer on the launch path.
    std::uint8_t zeroed = 1;
    std::size_t size = sizeof zeroed;
    cupti_.ActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &zeroed);
    cupti_.check(cupti_.ActivityRegisterCallbacks(lend, take_back), "take kerf's buffers");
    // The older kind of record runs one kernel at a time.
    cupti_.check(
        cupti_.ActivityEnable(Recorder::get().serialize() ? CUPTI_ACTIVITY_KIND_KERNEL
                                                          : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL),
        "trace kernels");
    for (const auto& [kind, what] : {std::pair(CUPTI_ACTIVITY_KIND_MEMCPY, "copies"),
                                     {CUPTI_ACTIVITY_KIND_MEMCPY2, "copies between devices"},
                                     {CUPTI_ACTIVITY_KIND_MEMSET, "fills"},
                                     {CUPTI_ACTIVITY_KIND_MEMORY2, "allocations"}}) {
      if (cupti_.ActivityEnable(kind) == CUPTI_SUCCESS) continue;
      probe::record(trace::Notice{std::string("CUPTI does not report ") + what + " here."});
    }
    if (Recorder::get().sampling()) {
      probe::record(trace::Notice{"CUDA is not sampled: CUPTI times every kernel or none."});
    }
  }

  State collect(probe::Journal& journal) override {
    flush(journal, false);
    return State::open;
  }

  // CUPTI tells of work only once it has ended.
  void count(probe::InFlight& /*in_flight*/) const override {}

  void drain(probe::Journal& journal, trace::Time deadline) override {
    while (pool().lent() > 0 && probe::now() < deadline) {
      std::this_thread::sleep_for(2ms);
      flush(journal, false);
    }
    const std::uint64_t owed = direct_launches();
    flush(journal, true);
    const std::uint64_t settled = reader_.direct_kernels() + dropped_;
    if (owed > settled) {
      journal.add(trace::Lost{trace::Loss::result_missing, owed - settled});
      journal.add(trace::Notice{
          "CUPTI did not report every kernel that was launched. A profiler inside the program may "
          "have taken them."});
    }
  }

 private:
  void flush(probe::Journal& journal, bool forced) {
    cupti_.ActivityFlushAll(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    for (const BufferPool::Buffer buffer : pool().take_filled()) {
      if (!buffer.empty()) probe::guard([&] { reader_.read(buffer, forced, journal); });
      pool().recycle(buffer);
    }
    std::size_t dropped = 0;
    if (cupti_.ActivityGetNumDroppedRecords(nullptr, 0, &dropped) == CUPTI_SUCCESS && dropped > 0) {
      journal.add(trace::Lost{trace::Loss::dropped, dropped});
      dropped_ += dropped;
    }
  }

  Driver driver_;
  Cupti cupti_{driver_.major_version()};
  ActivityReader reader_{cupti_, driver_, call_log()};
  std::uint64_t dropped_ = 0;
};

void inject() {
  if (!Recorder::get().active()) return;
  try {
    // Never destroyed, even if it fails to start: CUPTI may already point to it.
    const std::shared_ptr<Activity> activity(new Activity, [](Activity* /*kept*/) {});
    activity->start();
    Recorder::get().attach(activity);
    Recorder::get().journal().begin();
  } catch (const std::runtime_error& error) {
    probe::warn(std::string("CUDA is not timed: ") + error.what());
  }
}

}  // namespace
}  // namespace kerf::cuda

// Any other answer than 1 could fail the program's own start-up.
// NOLINTNEXTLINE(readability-identifier-naming): the driver fixes this name
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  static std::atomic<bool> injected = false;
  if (!injected.exchange(true)) kerf::probe::guard(kerf::cuda::inject);
  return 1;
}
