#pragma once

#include <string>
#include <string_view>

#include "trace/records.hpp"

namespace kerf::cli {

// One line on standard error, if that is a terminal. It is gone when this is.
class ProgressBar {
 public:
  // Work that takes less than `delay` shows none.
  explicit ProgressBar(trace::Duration delay = {});
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // `done` is from 0 to 1.
  void show(double done, std::string_view what);

 private:
  bool on_terminal_;
  trace::Time next_;
  std::size_t width_ = 0;
};

}  // namespace kerf::cli
