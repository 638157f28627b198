#pragma once

#include <deque>

#include "runtime/stream_state.hpp"

namespace kerf::detail {

// Copies beside a stream, in transfers that are numbered from 1 and run in that order.
class Transfers {
 public:
  struct Copy {
    backend::Place from;
    backend::Place to;
    std::size_t bytes;
  };

  // Without `beside`, they go into the stream itself.
  Transfers(StreamState& stream, bool beside);

  // After the stream's commands so far. Returns its number.
  std::uint64_t start(std::span<const Copy> copies);
  // Has the stream's later commands wait for it. None has the number 0.
  void await(std::uint64_t transfer);

 private:
  std::shared_ptr<StreamState> stream_;
  Device device_;
  std::optional<Stream> own_;
  // Of the latest transfers, which the stream may yet have to wait for.
  std::deque<Event> ends_;
  std::uint64_t started_ = 0;
};

}  // namespace kerf::detail
