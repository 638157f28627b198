#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <memory>

#include "bindings.hpp"
#include "cli/inputs.hpp"
#include "columns.hpp"
#include "kerf/error.hpp"
#include "render/data.hpp"

namespace kerf::python {
namespace {

nb::tuple hand_over(Columns::Column& column) {
  using Values = std::vector<std::int64_t>;
  using enum Columns::Kind;
  auto held = std::make_unique<Values>(std::move(column.values));
  // An empty array has an address too.
  held->reserve(1);
  const nb::capsule owner(held.get(), [](void* own) noexcept { delete static_cast<Values*>(own); });
  Values& values = *held.release();
  return nb::make_tuple(
      column.name,
      column.kind == number ? "number"
      : column.kind == word ? "text"
                            : "time",
      nb::ndarray<nb::numpy, std::int64_t>(values.data(), {values.size()}, owner));
}

nb::tuple read(const nb::bytes& name, const std::string& by) {
  const std::string path = string_of(name);
  if (path.find('\0') != path.npos) throw nb::value_error("a path cannot hold a null byte");
  if (by != "kernel" && by != "shape" && by != "op")
    throw nb::value_error(("by is 'kernel', 'shape' or 'op', not '" + by + "'").c_str());
  const analysis::GroupBy group_by = analysis::group_named(by);
  Columns columns;
  std::string summary;
  {
    const nb::gil_scoped_release unlocked;
    summary = render::to_json(cli::read_inputs({&path, 1}, {}, group_by, {.records = &columns}));
    columns.finish();
  }
  nb::list texts;
  for (const std::string& text : columns.texts) texts.append(bytes_of(text));
  nb::list tables;
  for (Columns::Table& table : columns.tables) {
    nb::list held;
    for (Columns::Column& column : table.columns) held.append(hand_over(column));
    tables.append(nb::make_tuple(table.name, held));
  }
  return nb::make_tuple(summary, texts, tables);
}

}  // namespace

void bind_reading(nb::module_& module) { module.def("read", &read); }

}  // namespace kerf::python
