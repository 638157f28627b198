// One worker's decisions. It never waits by itself, so a simulation can drive it too.
#pragma once

#include <functional>
#include <optional>
#include <random>

#include "runtime/spread/board.hpp"

namespace kerf::detail {

class Agent {
 public:
  struct Step {
    // The grains to do.
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    // If there are none, the seconds until it should be asked again.
    double rest = 0;
  };

  // `now` gives the seconds since all began.
  Agent(const Board& board, const Policy& policy, std::size_t worker, std::function<double()> now,
        std::uint32_t seed);

  // Takes the last piece for done. Empty once the whole has ended.
  std::optional<Step> next();
  // Gives the last piece back, and takes no more.
  void retire();

 private:
  void note_done();
  std::uint32_t take();
  bool holds_back();
  bool steal();
  std::vector<std::size_t> some_others();

  const Board& board_;
  const Policy& policy_;
  std::size_t worker_;
  std::function<double()> now_;
  std::minstd_rand random_;
  Sighting self_;
  Pace pace_;
  // Grains that it has done and not yet counted on the board.
  std::uint64_t uncounted_ = 0;
  double idle_since_ = 0;
  // Spent on looking round while it had work.
  double looking_ = 0;
};

}  // namespace kerf::detail
