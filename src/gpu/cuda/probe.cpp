// With events, since CUPTI serves one profiler and an engine's probe should not be that one.
#include "gpu/probe.hpp"

#include <cmath>
#include <utility>

#include "gpu/cuda/driver.hpp"
#include "probe/event_stream.hpp"
#include "trace/error.hpp"

namespace kerf::cuda {
namespace {

using trace::Loss;

struct Functions {
  Driver driver;
  template <class... Args>
  using Function = CUresult (*)(Args...);
  template <class... Args>
  Function<Args...> find(const char* name) const {
    return driver.find<CUresult(Args...)>(name);
  }

  Function<CUstream, CUcontext*> get_context = find<CUstream, CUcontext*>("cuStreamGetCtx");
  Function<CUcontext> push_context = find<CUcontext>("cuCtxPushCurrent_v2");
  Function<CUcontext*> pop_context = find<CUcontext*>("cuCtxPopCurrent_v2");
  Function<CUstream, CUstreamCaptureStatus*> is_capturing =
      find<CUstream, CUstreamCaptureStatus*>("cuStreamIsCapturing");
  Function<CUstreamCaptureMode*> exchange_mode =
      find<CUstreamCaptureMode*>("cuThreadExchangeStreamCaptureMode");
  Function<CUevent*, unsigned> create = find<CUevent*, unsigned>("cuEventCreate");
  Function<CUevent, CUstream> record = find<CUevent, CUstream>("cuEventRecord");
  Function<float*, CUevent, CUevent> elapsed = find<float*, CUevent, CUevent>("cuEventElapsedTime");
  Function<CUevent> destroy = find<CUevent>("cuEventDestroy_v2");
};

class Stream final : public probe::EventStream {
 public:
  Stream(const Functions& cuda, CUstream stream) : cuda_(cuda), stream_(stream) {
    if (cuda_.get_context(stream, &context_) != CUDA_SUCCESS) {
      throw Error("the CUDA stream has no context. Attach it after cudaSetDevice.");
    }
  }

 private:
  Mark mark() override {
    // An event in a graph is recorded by each replay, which the probe does not see.
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (cuda_.is_capturing(stream_, &status) != CUDA_SUCCESS ||
        status != CU_STREAM_CAPTURE_STATUS_NONE) {
      return {.loss = Loss::opaque_work};
    }
    CUevent event = acquire();
    if (event == nullptr) return {.loss = Loss::timestamps_exhausted};
    return {event, cuda_.record(event, stream_) == CUDA_SUCCESS ? Loss::none : Loss::failed};
  }

  CUevent acquire() {
    const std::lock_guard lock(pool_mutex_);
    if (free_.empty()) {
      CUevent event = nullptr;
      CUcontext popped = nullptr;
      if (cuda_.push_context(context_) != CUDA_SUCCESS) return nullptr;
      const CUresult result = cuda_.create(&event, CU_EVENT_DEFAULT);
      cuda_.pop_context(&popped);
      return result == CUDA_SUCCESS ? event : nullptr;
    }
    CUevent event = free_.back();
    free_.pop_back();
    return event;
  }

  std::optional<probe::Length> read(void* begin, void* end) override {
    float milliseconds = 0;
    const CUresult result =
        cuda_.elapsed(&milliseconds, static_cast<CUevent>(begin), static_cast<CUevent>(end));
    if (result == CUDA_ERROR_NOT_READY) return std::nullopt;
    if (result != CUDA_SUCCESS) return probe::Length{.loss = Loss::failed};
    if (milliseconds > 0)
      return probe::Length{trace::Duration(std::llround(double{milliseconds} * 1e6))};
    return probe::Length{.loss =
                             milliseconds < 0 ? Loss::reversed_timestamps : Loss::zero_duration};
  }

  void release(void* event) override {
    const std::lock_guard lock(pool_mutex_);
    free_.push_back(static_cast<CUevent>(event));
  }

  // In the default mode, a query would spoil a graph that another thread is capturing.
  void before_reading() override {
    pushed_ = cuda_.push_context(context_) == CUDA_SUCCESS;
    mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuda_.exchange_mode(&mode_);
  }

  void after_reading(bool last) override {
    if (last) {
      for (CUevent event : std::exchange(free_, {})) cuda_.destroy(event);
    }
    cuda_.exchange_mode(&mode_);
    CUcontext popped = nullptr;
    if (pushed_) cuda_.pop_context(&popped);
  }

  const Functions& cuda_;
  CUstream stream_;
  CUcontext context_ = nullptr;
  std::mutex pool_mutex_;
  std::vector<CUevent> free_;
  CUstreamCaptureMode mode_{};
  bool pushed_ = false;
};

}  // namespace

probe::Attachment attach_probe(CUstream stream) {
  static const auto* const cuda = new Functions;
  const auto made = std::make_shared<Stream>(*cuda, stream);
  return {made.get(), made};
}

}  // namespace kerf::cuda
