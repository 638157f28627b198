// The subcommands. Each returns kerf's exit status, or throws Error for status 2.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/summary.hpp"

namespace kerf::cli {

struct View {
  std::string by = "kernel";
  std::string sort = "total";
  // 0 for every row.
  std::optional<std::size_t> top;
  std::string format = "text";
  std::string table = "kernels";

  analysis::GroupBy group_by() const;
  // Empty for all.
  std::optional<std::size_t> rows_to_show() const;
};

struct RunOptions {
  std::vector<std::string> command;
  std::optional<std::string> capture;
  bool serialize = false;
  // 0 where they are not given.
  std::uint32_t sample = 0;
  std::uint32_t every = 0;
  double budget_percent = 0;
  std::optional<std::string> gputrace;
  // The first command buffer in it, from 1, and how many.
  std::pair<unsigned, unsigned> gputrace_window{1, 10};
  View view;
};

struct ReportOptions {
  std::vector<std::string> inputs;
  std::optional<std::string> output;
  View view;
};

int run(const RunOptions& options);
int report(const ReportOptions& options);
int doctor();

// The two halves of `report`, which `run` ends with too.
analysis::Summary load(const std::vector<std::string>& inputs, const View& view);
std::string present(analysis::Summary summary, const View& view);

}  // namespace kerf::cli
