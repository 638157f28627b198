#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#pragma GCC visibility push(default)
namespace kerf {

enum class Cause {
  other,
  bad_argument,
  // The device or its API cannot do this, or is not there.
  unsupported,
  out_of_memory,
  compile,
  never_recorded,
  stale_event,
  wrong_device,
  // A sync event was asked for a time.
  not_timing,
  broken_timer,
  cancelled,
  // Whatever needs that device fails from then on.
  device_lost,
  // Of a command buffer. The device is unharmed.
  over_limit,
  // Of the job, or MPI itself.
  rank_failed,
};

// Says what failed, on which input, and what to do.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& what) : Error(Cause::other, what) {}
  Error(Cause cause, const std::string& what) : std::runtime_error(what), cause_(cause) {}

  Cause cause() const noexcept { return cause_; }

 private:
  Cause cause_;
};

// `what` has the compiler's whole log, and these the place of its first error.
class CompileError : public Error {
 public:
  CompileError(const std::string& what, std::string file, unsigned line)
      : Error(Cause::compile, what), file_(std::move(file)), line_(line) {}

  const std::string& file() const noexcept { return file_; }
  // From 1, or 0 if the compiler named none.
  unsigned line() const noexcept { return line_; }

 private:
  std::string file_;
  unsigned line_;
};

// A command buffer had too little capacity or depth. The launches that did not fit never ran, so
// later levels may need more than this says.
class LimitError : public Error {
 public:
  LimitError(const std::string& what, std::uint64_t capacity, unsigned depth)
      : Error(Cause::over_limit, what), capacity_(capacity), depth_(depth) {}

  // What it would have taken. One that was enough is as it was.
  std::uint64_t capacity() const noexcept { return capacity_; }
  unsigned depth() const noexcept { return depth_; }

 private:
  std::uint64_t capacity_;
  unsigned depth_;
};

}  // namespace kerf
#pragma GCC visibility pop
