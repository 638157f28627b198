#include "runtime/variants/job.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <system_error>

namespace kerf::detail {
namespace {

// Of the process that has one running, which after a fork may be the parent.
std::atomic<pid_t> runner = 0;
constexpr pid_t exiting = -1;

void wait_at_exit() {
  for (pid_t idle = 0; !runner.compare_exchange_strong(idle, exiting) && idle == ::getpid();
       idle = 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

Job::~Job() {
  if (thread_.joinable()) thread_.join();
}

bool Job::try_start(std::function<void()> work) {
  pid_t idle = 0;
  if (runner != idle || !runner.compare_exchange_strong(idle, ::getpid())) return false;
  [[maybe_unused]] static const int registered = std::atexit(wait_at_exit);
  if (thread_.joinable()) thread_.join();
  try {
    thread_ = std::thread([work = std::move(work)]() mutable {
      work();
      // What it holds may take a driver's time to free.
      work = nullptr;
      runner = 0;
    });
  } catch (const std::system_error&) {
    runner = 0;
    return false;
  }
  return true;
}

}  // namespace kerf::detail
