#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "runtime/arena/layout.hpp"

namespace kerf::detail {

// Where each of a step's buffers goes, and which of those places are taken now.
class Plan {
 public:
  // The end of a lifetime that outlasts its step. Such a one gets no place.
  static constexpr std::uint32_t lasting = ~std::uint32_t{0};

  struct Place {
    std::size_t block = 0;
    std::uint64_t offset = 0;
  };
  struct Answer {
    std::optional<Place> place;
    // Also if it is meant to have none.
    bool foreseen = false;
  };

  // If the one before had as many buffers, in other sizes, this one has room for both.
  Plan(std::vector<Lifetime> step, const Plan* before, std::uint64_t largest_block);

  // One, unless that would be too large.
  const std::vector<std::uint64_t>& block_bytes() const { return block_bytes_; }

  // Sizes vary, and this step is like the others but for one that is larger.
  bool is_outgrown_by(const std::vector<Lifetime>& step) const;

  void begin_step();
  // Never a place that overlaps one that is taken.
  Answer take(std::uint64_t bytes);
  void give_back(const Place& place) { taken_[place.block].erase(place.offset); }

 private:
  struct Row {
    std::vector<std::size_t> requests;
    std::size_t next = 0;
  };

  void widen(const Plan& before);
  void place_all(std::uint64_t largest_block);
  std::optional<std::size_t> match(std::uint64_t bytes);

  std::vector<Lifetime> lives_;
  std::vector<std::optional<Place>> places_;
  std::vector<std::uint64_t> block_bytes_;
  // Sizes vary, so requests are known by their turn. Otherwise by their turn among those of their
  // size, which one more or one fewer of another size does not upset.
  bool by_turn_ = false;
  std::size_t turn_ = 0;
  std::unordered_map<std::uint64_t, Row> by_size_;
  // In each block, from the begin to the end.
  std::vector<std::map<std::uint64_t, std::uint64_t>> taken_;
};

}  // namespace kerf::detail
