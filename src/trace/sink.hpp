#pragma once

#include "trace/job_records.hpp"

namespace kerf::trace {

// Takes the records of one input. Ids are dense across the whole input, and each is defined
// before it is used. Records are in no global time order.
class Sink {
 public:
  virtual ~Sink() = default;

  // The records that follow, up to the next such call, are this process's.
  virtual void enter(std::uint64_t /*pid*/) {}

  virtual void on(const Run& /*record*/) {}
  virtual void on(const RunEnd& /*record*/) {}
  virtual void on(const Process& /*record*/) {}
  virtual void on(const Device& /*record*/) {}
  virtual void on(const Queue& /*record*/) {}
  virtual void on(const Kernel& /*record*/) {}
  virtual void on(const Scope& /*record*/) {}
  virtual void on(const Dispatch& /*record*/) {}
  virtual void on(const Submit& /*record*/) {}
  virtual void on(const Barrier& /*record*/) {}
  virtual void on(const Copy& /*record*/) {}
  virtual void on(const Wait& /*record*/) {}
  virtual void on(const Allocation& /*record*/) {}
  virtual void on(const Free& /*record*/) {}
  virtual void on(const Compile& /*record*/) {}
  virtual void on(const Label& /*record*/) {}
  virtual void on(const Lost& /*record*/) {}
  virtual void on(const Unfinished& /*record*/) {}
  virtual void on(const Notice& /*record*/) {}
  virtual void on(const Step& /*record*/) {}
  virtual void on(const Span& /*record*/) {}
  virtual void on(const Cost& /*record*/) {}
  virtual void on(const Level& /*record*/) {}
  virtual void on(const Code& /*record*/) {}
  virtual void on(const Communication& /*record*/) {}
};

}  // namespace kerf::trace
