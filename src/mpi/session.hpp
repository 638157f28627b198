// MPI's life in this process, and the rules for calling it.
#pragma once

#include <mpi.h>

#include <mutex>

namespace kerf::mpi {

// Starts it if the program has not. Throws Error if it has ended, or is not the kind built for.
void start(double patience);
bool has_ended();
// kerf then leaves out MPI_Finalize, which might wait for ever.
void spoil();

// Throws Error.
void check(int result, const char* doing);

// One thread at a time calls MPI.
std::mutex& turn();

// Holds the turn for calls that need other ranks. None of those can time out, so a thread that
// never calls MPI looks on, and ends the process when one takes too long.
class Waiting {
 public:
  // `rank` is negative before MPI has started, and `peer` if it is not one rank.
  Waiting(int rank, int peer, const char* purpose, double patience);
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting();

 private:
  std::lock_guard<std::mutex> turn_{turn()};
};

}  // namespace kerf::mpi
