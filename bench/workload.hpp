#pragma once

#include <sys/resource.h>
#include <valgrind/callgrind.h>

#include <chrono>
#include <cstdio>
#include <kerf/probe.hpp>
#include <map>
#include <stdexcept>
#include <string>

namespace bench {

// Dispatches between two waits for the device.
inline constexpr unsigned batch = 1000;

inline constexpr kerf_op op{"MUL_MAT", "f16", {4096, 4096}};

struct Request {
  std::string method;
  unsigned batches = 0;
};

// Prints the nanoseconds that a dispatch took, after one batch to warm up, and the peak of the
// memory in KiB.
template <class Workload>
void run(const Request& request, Workload& workload,
         const std::map<std::string, void (Workload::*)()>& methods) {
  const auto found = methods.find(request.method);
  if (found == methods.end()) throw std::runtime_error("no such method: " + request.method);
  (workload.*found->second)();
  CALLGRIND_START_INSTRUMENTATION;
  const auto start = std::chrono::steady_clock::now();
  for (unsigned i = 0; i < request.batches; ++i) (workload.*found->second)();
  const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
  if (workload.count() != (request.batches + 1) * batch) {
    throw std::runtime_error("not every dispatch ran");
  }
  if (kerf_probe_lost() != 0) throw std::runtime_error("the probe lost scopes");
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  std::printf("%.1f %ld\n", took.count() / request.batches / batch, usage.ru_maxrss);
}

void run_vulkan(const Request& request, bool barriers);
void run_opencl(const Request& request);

}  // namespace bench
