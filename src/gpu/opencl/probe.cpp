#include "gpu/probe.hpp"

#include "gpu/opencl/timestamps.hpp"
#include "probe/event_stream.hpp"
#include "trace/error.hpp"

namespace kerf::opencl {
namespace {

using namespace std::chrono_literals;
using trace::Loss;

class Queue final : public probe::EventStream {
 public:
  Queue(const Api& api, cl_command_queue queue) : api_(api), queue_(queue) {}

  void add(const probe::Ticket& ticket, void* event) override {
    const bool kept = api_.clRetainEvent(static_cast<cl_event>(event)) == CL_SUCCESS;
    finish({ticket, {}, kept ? Mark{event} : Mark{.loss = Loss::failed}});
  }

 private:
  Mark mark() override {
    cl_event event = nullptr;
    const bool sent = api_.clEnqueueMarkerWithWaitList(queue_, 0, nullptr, &event) == CL_SUCCESS;
    return sent ? Mark{event} : Mark{.loss = Loss::failed};
  }

  std::optional<probe::Length> read(void* begin, void* end) override {
    std::optional<Reading> reading = read_event(api_, static_cast<cl_event>(end));
    if (!reading) return std::nullopt;
    if (begin != nullptr && reading->loss == Loss::none) {
      const std::optional<Reading> first = read_event(api_, static_cast<cl_event>(begin));
      if (!first) return std::nullopt;
      reading = {{first->ticks.end, reading->ticks.end}, first->loss};
    }
    if (reading->loss != Loss::none) return probe::Length{.loss = reading->loss};
    return clock_.measure(reading->ticks, 24h);
  }

  void release(void* event) override { api_.clReleaseEvent(static_cast<cl_event>(event)); }

  const Api& api_;
  cl_command_queue queue_;
  probe::DeviceClock clock_{64, 1.0};
};

}  // namespace

probe::Attachment attach_probe(cl_command_queue queue) {
  if (queue == nullptr) throw Error("the OpenCL queue is null.");
  const Api& api = loader();
  const auto flags =
      info<cl_command_queue_properties>(api.clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  const auto made = std::make_shared<Queue>(api, queue);
  const bool can_time = (flags & CL_QUEUE_PROFILING_ENABLE) != 0;
  return {made.get(), made,
          can_time ? nullptr : "the OpenCL queue was made without CL_QUEUE_PROFILING_ENABLE."};
}

}  // namespace kerf::opencl
