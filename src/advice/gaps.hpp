// Gives each of a device's gaps one cause, so that no two rules claim it.
#pragma once

#include <span>

#include "advice/evidence.hpp"

namespace kerf::advice {

struct Gap {
  enum class Cause {
    // Something ran for the first time, or the input does not tell.
    other,
    // The next work had been launched already.
    queued,
    // The host was late, and not for any of the reasons below.
    host,
    allocation,
    compile,
    // The thread that launches was in MPI, which the rules on communication answer for.
    mpi,
    // These four follow a wait that let the device run dry: for a copy, for the size of the next
    // launch, for a few dispatches, or for more.
    blocking_copy,
    readback,
    short_trip,
    long_trip,
  };

  Cause cause = Cause::other;
  // The place of the item after it.
  std::size_t next = 0;
  trace::Duration length{};
  // From its start, or the end of the wait, to the launch.
  trace::Duration host_time{};
  // What ran since the host last let the device run dry.
  std::size_t dispatches_before = 0;
  trace::Duration busy_before{};
  // The host's label that covers most of it.
  const Host::Range* range = nullptr;
};

// Takes items by their start, and sorts the host's lists.
std::vector<Gap> find_gaps(std::span<const Item> items, Host& host);

// A copy of a few words to the host.
bool is_small_readback(const Item& item);

}  // namespace kerf::advice
