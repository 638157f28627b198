#pragma once

#include <vector>

#include "runtime/backend.hpp"

namespace kerf::detail {

// A batch that keeps its commands, to give them to the back end later. The stream's own batch keeps
// alive what they use.
class RecordingBatch : public backend::Batch {
 public:
  struct Command {
    enum class Kind : std::uint8_t { launch, copy, zero };
    struct Place {
      Memory* memory = nullptr;
      std::size_t offset = 0;
    };

    Kind kind = Kind::launch;
    // `from` is also a launch's grid, if that is on the device.
    Place from{};
    Place to{};
    std::size_t bytes = 0;
    Program* program = nullptr;
    Extent groups{};
    kerf_key key = 0;
    std::size_t first_argument = 0;
    std::size_t argument_count = 0;
  };

  void launch(const backend::Launch& launch) override;
  void copy(backend::Place from, backend::Place to, std::size_t bytes) override;
  void zero(backend::Place place, std::size_t bytes) override;

 protected:
  const std::vector<Command>& commands() const { return commands_; }
  // Valid until the next command is added.
  std::span<Argument> arguments_of(const Command& command);
  void clear();

  static void issue(const Command& command, std::span<const Argument> arguments,
                    backend::Batch& to);

 private:
  std::vector<Command> commands_;
  // A value's `offset` is its place in `values_`.
  std::vector<Argument> arguments_;
  std::vector<std::uint64_t> values_;
};

}  // namespace kerf::detail
