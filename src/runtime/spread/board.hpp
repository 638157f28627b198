// What the workers of all ranks show each other, in a window.
#pragma once

#include "runtime/job/peers.hpp"
#include "runtime/spread/policy.hpp"

namespace kerf::detail {

// Workers are numbered through all ranks. Each has one range of grains in one word, which changes
// only by a swap, so every grain has one owner. It takes from the front, and thieves from the back.
// Thread-safe.
class Board {
 public:
  // With each rank's number of workers.
  Board(const std::vector<std::size_t>& workers, std::uint32_t grains);

  // A rank's words at the start, with an equal share for each worker.
  std::vector<std::uint64_t> first_words(int rank) const;
  void use(Window& window) { window_ = &window; }

  std::size_t workers() const { return slots_.size(); }
  std::size_t first_worker(int rank) const;
  int rank_of(std::size_t worker) const { return slots_[worker].rank; }
  std::uint32_t grains() const { return grains_; }

  std::vector<Sighting> look(std::span<const std::size_t> workers) const;
  // Its pace and its piece.
  void show(std::size_t worker, const Sighting& self) const;
  // If it has the range that was seen. Either way, `seen` then has the present one.
  bool change(std::size_t worker, Sighting& seen, std::uint32_t begin, std::uint32_t end) const;

  // Each of these ends it when that was the last.
  void count_done(std::uint64_t grains) const;
  void count_lost() const;
  void end() const;
  bool has_ended(int rank) const;

 private:
  std::vector<Address> slots_;
  int ranks_;
  std::size_t words_ = 0;
  std::uint32_t grains_;
  Window* window_ = nullptr;
};

}  // namespace kerf::detail
