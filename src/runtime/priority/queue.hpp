#pragma once

#include "runtime/device_state.hpp"

namespace kerf::detail {

// Stands before a background stream's queue. A thread of its own gives that what is submitted, a
// slice at a time, when the device's arbiter allows.
std::unique_ptr<backend::Queue> in_background(std::unique_ptr<backend::Queue> inner,
                                              DeviceState& device, trace::Duration slice);

// In place of `follow`, as the first command of such a queue's batch. Its thread calls `wait`.
void start_after(backend::Batch& batch, std::function<void()> wait);

}  // namespace kerf::detail
