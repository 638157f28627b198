#pragma once

#include <functional>
#include <thread>

namespace kerf::detail {

// Work on a thread of its own. A process has one such at a time, and waits for it when it exits,
// before a driver's compiler is taken down under it.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  // False if one is running already. The work must not throw.
  bool try_start(std::function<void()> work);

 private:
  std::thread thread_;
};

}  // namespace kerf::detail
