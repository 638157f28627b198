#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace kerf::python {

namespace nb = nanobind;

// Paths and kernels' names need not be UTF-8, so they cross as bytes.
inline std::string string_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
inline nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

void bind_reading(nb::module_& module);
void bind_runtime(nb::module_& module);

}  // namespace kerf::python
