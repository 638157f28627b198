#include "runtime/nested/headers.hpp"

#include <fmt/core.h>

#include <map>

namespace kerf::detail {

std::string_view device_header(std::string_view name) {
  static const std::map<std::string_view, std::string_view> texts{
      {
          "kerf/atomics.cl",
#include "atomics.cl.inc"
      },
      {
          "kerf/atomics.cuh",
#include "atomics.cuh.inc"
      },
      {
          "kerf/atomics.glsl",
#include "atomics.glsl.inc"
      },
      {
          "kerf/atomics.metal",
#include "atomics.metal.inc"
      },
      {
          "kerf/detail/nested_layout.h",
#include "nested_layout.h.inc"
      },
      {
          "kerf/detail/nested_tasks.h",
#include "nested_tasks.h.inc"
      },
      {
          "kerf/indirect.cl",
#include "indirect.cl.inc"
      },
      {
          "kerf/indirect.cuh",
#include "indirect.cuh.inc"
      },
      {
          "kerf/nested.cl",
#include "nested.cl.inc"
      },
      {
          "kerf/nested.cuh",
#include "nested.cuh.inc"
      },
      {
          "kerf/nested.glsl",
#include "nested.glsl.inc"
      },
      {
          "kerf/nested.metal",
#include "nested.metal.inc"
      },
      {
          "kerf/tiles.cl",
#include "tiles.cl.inc"
      },
      {
          "kerf/tiles.cuh",
#include "tiles.cuh.inc"
      },
  };
  const auto found = texts.find(name);
  return found == texts.end() ? "" : found->second;
}

std::string device_macros(const backend::Traits& traits) {
  const auto define = [](const char* name, bool value) {
    return fmt::format("#ifndef {0}\n#define {0} {1:d}\n#endif\n", name, value);
  };
  return define("KERF_ATOMIC64", traits.atomic64) + define("KERF_SUBGROUPS", traits.subgroups) +
         define("KERF_CPU", traits.info.is_cpu);
}

}  // namespace kerf::detail
