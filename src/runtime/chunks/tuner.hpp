// Finds the size of chunk with which runs are shortest.
#pragma once

#include <cstdint>
#include <vector>

namespace kerf::detail {

// Sizes take turns, so that drift hits all alike, and each counts with its shortest run, since
// other ranks and other programs only ever add time. It goes on by factors of two while that gains.
class Tuner {
 public:
  Tuner() = default;
  // No chunk is larger than `most`.
  Tuner(std::uint64_t tiles, std::uint64_t most);

  std::uint64_t next() { return tried_[runs_++ % tried_.size()].chunk; }
  // It may come some runs late.
  void took(std::uint64_t chunk, double seconds);
  bool settled() const { return tried_.size() == 1; }

 private:
  struct Trial {
    std::uint64_t chunk;
    double shortest;
    unsigned runs = 0;
  };

  void try_around(std::uint64_t chunk, bool smaller, bool larger);

  std::uint64_t most_ = 1;
  // The first is the one to beat.
  std::vector<Trial> tried_{{1, 0}};
  std::size_t runs_ = 0;
  bool warm_ = false;
};

}  // namespace kerf::detail
