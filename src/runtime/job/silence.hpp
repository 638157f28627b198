#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace kerf::detail {

// An exception would not do: the program might then wait for the same rank in MPI_Finalize. The
// launcher ends the other ranks. A rank is negative if it is not known.
[[noreturn]] inline void end_for_silence(int rank, int peer, const char* purpose, double patience) {
  const std::string who = rank < 0 ? "a rank" : "rank " + std::to_string(rank);
  const std::string whom = peer < 0 ? "another rank" : "rank " + std::to_string(peer);
  std::fprintf(stderr,
               "kerf: %s has waited %g s for %s to %s, and ends the job. If it may take that "
               "long, raise JobOptions::patience\n",
               who.c_str(), patience, whom.c_str(), purpose);
  std::_Exit(1);
}

}  // namespace kerf::detail
