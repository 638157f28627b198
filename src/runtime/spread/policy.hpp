// Whom to steal from, and how much. It takes plain numbers, and times are in seconds.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace kerf::detail {

// A worker, as it last showed itself.
struct Sighting {
  static constexpr double lost = std::numeric_limits<double>::infinity();

  // The grains that it has and has not begun.
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  // For a grain; 0 until it has done one.
  double pace = 0;
  // The piece that it is at.
  double started = 0;
  std::uint64_t running = 0;

  std::uint32_t left() const { return end - begin; }
};

struct Theft {
  // Among those seen.
  std::size_t victim = 0;
  std::uint32_t grains = 0;
};

// Virtual, so that benchmarks can put conventional stealing in its place.
class Policy {
 public:
  // How many others a worker looks at.
  static constexpr std::size_t sample = 32;

  virtual ~Policy() = default;

  // From the one that would end last, as much as lets both end together. It may be nothing.
  virtual Theft choose(const Sighting& self, std::span<const Sighting> others, double now) const;
  // Whether one more grain would end later with it than with the fastest after all the rest.
  virtual bool is_in_the_way(const Sighting& self, std::span<const Sighting> others,
                             double now) const;
};

// A worker's speed, and the pieces that suit it.
class Pace {
 public:
  // A shorter piece would be mostly the cost of launching and waiting.
  static constexpr double shortest_piece = 1e-3;

  double seconds() const { return grains_ > 0 ? seconds_ / grains_ : 0; }
  void add(std::uint32_t grains, double seconds);
  // `share` is what each worker had at the start.
  std::uint32_t next_piece(std::uint32_t left, std::uint64_t share, double now) const;

 private:
  double seconds_ = 0;
  double grains_ = 0;
  std::uint64_t pieces_ = 0;
  std::uint32_t last_ = 0;
};

}  // namespace kerf::detail
