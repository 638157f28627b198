#pragma once

#include <span>

#include "lint/lint.hpp"

namespace kerf::render {

struct Linted {
  std::string kernel;
  // Of all kernels' time, in a capture.
  std::optional<double> share;
  std::vector<lint::Warning> warnings;
};

// As text, md, json or csv. `unread` says why each kernel that is not here is not.
std::string present(std::span<const Linted> kernels, std::span<const std::string> unread,
                    std::string_view format, std::size_t width);

}  // namespace kerf::render
