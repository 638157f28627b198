#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "kerf/benchmark.hpp"
#include "kerf/device.hpp"

namespace kerf::python {
namespace {

using Bytes = Buffer<std::uint8_t>;
template <class Byte>
using Array = nb::ndarray<Byte, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

struct Value {
  // Takes NumPy's letter for the kind of a type.
  Value(char kind, const nb::bytes& bytes)
      : role(kind == 'f'                  ? detail::Role::real
             : kind == 'i' || kind == 'u' ? detail::Role::integer
                                          : detail::Role::structure),
        data(string_of(bytes)) {}

  detail::Role role;
  std::string data;
};

// A number is a size of shared memory.
using Operands = std::vector<std::variant<Bytes, Value, std::size_t>>;

std::vector<Argument> arguments_of(const Operands& operands) {
  std::vector<Argument> arguments;
  arguments.reserve(operands.size());
  for (const auto& operand : operands) {
    if (const auto* buffer = std::get_if<Bytes>(&operand)) {
      arguments.push_back(inout(*buffer));
    } else if (const auto* given = std::get_if<Value>(&operand)) {
      arguments.push_back({given->role, given->data.data(), 0, given->data.size()});
    } else {
      arguments.push_back(shared(std::get<std::size_t>(operand)));
    }
  }
  return arguments;
}

struct Opened {
  explicit Opened(const std::string& which) : device(Device::open(which)) {}

  void launch(const Kernel& kernel, const Grid& grid, const Operands& operands) {
    stream.launch_list(kernel, grid, arguments_of(operands));
    stream.finish();
  }

  Benchmark time(const Kernel& kernel, const Grid& grid, const Operands& operands,
                 unsigned iterations) {
    const std::vector<Argument> arguments = arguments_of(operands);
    const auto heed_signals = [](double /*done*/) {
      const nb::gil_scoped_acquire locked;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    };
    return benchmark(stream, [&] { stream.launch_list(kernel, grid, arguments); },
                     {.iterations = iterations, .progress = heed_signals});
  }

  Device device;
  Stream stream = device.stream();
};

void make_options(KernelOptions* place, const std::string& entry,
                  std::array<std::uint64_t, 3> group,
                  const std::map<std::string, std::string>& defines,
                  const std::vector<nb::bytes>& folders, const std::vector<std::string>& flags) {
  new (place) KernelOptions{entry, {group[0], group[1], group[2]}, defines, {}, flags};
  for (const nb::bytes& folder : folders) place->include_folders.push_back(string_of(folder));
}

void bind_benchmark(nb::module_& module) {
  nb::class_<Benchmark> type(module, "Benchmark");
  for (const auto& [name, field] : {std::pair("median", &Benchmark::median),
                                    {"mean", &Benchmark::mean},
                                    {"min", &Benchmark::min},
                                    {"max", &Benchmark::max}})
    type.def_prop_ro(name,
                     [field = field](const Benchmark& self) { return (self.*field).count(); });
  type.def_prop_ro("interval", [](const Benchmark& self) -> nb::object {
    if (!self.interval) return nb::none();
    return nb::make_tuple(self.interval->low.count(), self.interval->high.count());
  });
  type.def_prop_ro("samples", [](const Benchmark& self) {
    nb::list samples;
    for (const std::chrono::nanoseconds sample : self.samples) samples.append(sample.count());
    return samples;
  });
  type.def_prop_ro("warnings", &Benchmark::warnings).def_prop_ro("text", &Benchmark::text);
}

template <auto Make>
Kernel make_kernel(const Opened& self, const nb::bytes& given, const KernelOptions& options) {
  const std::string text = string_of(given);
  const nb::gil_scoped_release unlocked;
  return (self.device.*Make)(text, options);
}

void bind_device(nb::module_& module) {
  nb::class_<Opened>(module, "Device")
      .def(nb::init<const std::string&>())
      .def_prop_ro("name", [](const Opened& self) { return bytes_of(self.device.info().name); })
      .def_prop_ro("id", [](const Opened& self) { return self.device.info().id; })
      .def_prop_ro("is_cpu", [](const Opened& self) { return self.device.info().is_cpu; })
      .def("compile", &make_kernel<&Device::compile>)
      .def("load", &make_kernel<&Device::load>)
      .def(
          "upload",
          [](const Opened& self, const Array<const std::uint8_t>& data) {
            return self.device.buffer(std::span(data.data(), data.size()));
          },
          Unlocked())
      .def(
          "read",
          [](Opened& self, const Bytes& from, const Array<std::uint8_t>& to) {
            self.stream.read(from, std::span(to.data(), to.size()));
          },
          Unlocked())
      .def("launch", &Opened::launch, Unlocked())
      .def("benchmark", &Opened::time, Unlocked());
}

}  // namespace

void bind_runtime(nb::module_& module) {
  nb::class_<Grid>(module, "Grid").doc() = "How much a launch covers.";
  module.def("threads", &threads).def("groups", &groups);
  nb::class_<Bytes>(module, "Buffer").doc() = "An array's copy on the device.";
  nb::class_<Value>(module, "Value").def(nb::init<char, const nb::bytes&>());
  nb::class_<KernelOptions>(module, "KernelOptions").def("__init__", &make_options);
  nb::class_<Kernel>(module, "Kernel").def_prop_ro("name", [](const Kernel& self) {
    return bytes_of(self.name());
  });
  bind_benchmark(module);
  bind_device(module);
}

}  // namespace kerf::python
