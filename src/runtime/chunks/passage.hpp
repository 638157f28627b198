// One run of a transfer beside its kernel.
#pragma once

#include "runtime/chunks/transfer_state.hpp"

namespace kerf::detail {

struct Passed {
  std::uint64_t launches;
  // From the end of the stream's earlier work.
  double seconds;
  // That of the run before, on the rank where it was longest.
  double longest_before;
};

// Without `tiles` it only moves the data. It waits for the stream before and after. After a failure
// the job cannot go on.
Passed run_passage(const std::shared_ptr<TransferState>& transfer, Stream& stream, Tiles* tiles,
                   std::uint64_t chunk);

}  // namespace kerf::detail
