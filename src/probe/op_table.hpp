// The probe's keys, and what their scopes add up to.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "probe/stream.hpp"

namespace kerf::probe {

struct OpSpec {
  std::string_view op;
  std::string_view type;
  std::array<std::int64_t, 4> shape{};
  std::uint64_t bytes = 0;
  std::uint64_t flops = 0;
};

// Thread-safe. Finding a known op takes no lock.
class Keys {
 public:
  static constexpr std::uint32_t capacity = 4096;

  // From 1, or 0 if there is no room.
  std::uint32_t find(const OpSpec& spec);
  std::uint32_t size() const { return size_.load(std::memory_order_acquire); }
  // The key is its id.
  const trace::Scope& operator[](std::uint32_t key) const { return *scopes_[key]; }

 private:
  std::atomic<std::uint32_t>& place_of(std::uint64_t hash);

  std::atomic<std::uint32_t> size_ = 0;
  std::array<std::atomic<std::uint32_t>, std::size_t{2} * capacity> places_{};
  std::array<std::uint64_t, capacity + 1> hashes_{};
  std::array<std::unique_ptr<trace::Scope>, capacity + 1> scopes_;
};

struct OpTally {
  std::uint64_t calls = 0;
  std::uint64_t lost = 0;
  trace::Duration total{};

  OpTally operator-(const OpTally& other) const {
    return {calls - other.calls, lost - other.lost, total - other.total};
  }
};

// What came after one moment. Not thread-safe.
struct OpTable {
  explicit OpTable(std::uint32_t moment = 0) : first_moment(moment) {}

  // How many steps had begun when the scope did; negative if it is from before this table.
  std::int32_t step_of(const Ticket& ticket) const {
    return static_cast<std::int32_t>(ticket.moment - first_moment);
  }

  // All must be of one moment, and have keys up to `keys`.
  void add(std::span<const Outcome> outcomes, std::uint32_t keys);

  std::uint32_t first_moment;
  std::uint32_t steps = 0;
  // By key. The first has all calls, and the second, once there is a step, those before it.
  std::vector<OpTally> all;
  std::vector<OpTally> before_steps;
  std::map<trace::Loss, std::uint64_t> losses;
};

}  // namespace kerf::probe
