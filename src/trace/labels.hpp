#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kerf::trace {

struct StepLabel {
  // Without its number: "token" for "token 17".
  std::string name;
  // A word such as "decode", which may as well stand around many steps as around one.
  bool is_phase = false;
};

// Empty unless the label's last word says that it starts a step.
std::optional<StepLabel> step_named_by(std::string_view label);

}  // namespace kerf::trace
