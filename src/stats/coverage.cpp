#include "stats/coverage.hpp"

#include <algorithm>
#include <protozero/varint.hpp>
#include <queue>

namespace kerf::stats {
namespace {

using std::chrono::nanoseconds;

constexpr std::size_t ranges_per_run = 16384;

struct Cursor {
  const char* position;
  const char* limit;
  std::int64_t start = 0;
  std::int64_t end = 0;

  bool advance() {
    if (position == limit) return false;
    start += protozero::decode_zigzag64(protozero::decode_varint(&position, limit));
    end = start + static_cast<std::int64_t>(protozero::decode_varint(&position, limit));
    return true;
  }

  bool operator>(const Cursor& other) const { return start > other.start; }
};

}  // namespace

void Coverage::add(nanoseconds start, nanoseconds end) {
  recent_.push_back({start.count(), end.count()});
  if (recent_.size() == ranges_per_run) pack();
}

void Coverage::pack() {
  const auto by_start = [](const Range& a, const Range& b) { return a.start < b.start; };
  if (!std::is_sorted(recent_.begin(), recent_.end(), by_start)) {
    std::sort(recent_.begin(), recent_.end(), by_start);
  }
  std::string packed(recent_.size() * 2 * protozero::max_varint_length, '\0');
  char* end = packed.data();
  std::int64_t last = 0;
  for (const Range& range : recent_) {
    end += protozero::add_varint_to_buffer(end, protozero::encode_zigzag64(range.start - last));
    end +=
        protozero::add_varint_to_buffer(end, static_cast<std::uint64_t>(range.end - range.start));
    last = range.start;
  }
  runs_.emplace_back(packed.data(), end);
  recent_.clear();
}

Covered Coverage::measure() {
  pack();
  std::priority_queue<Cursor, std::vector<Cursor>, std::greater<>> cursors;
  for (const std::string& run : runs_) {
    Cursor cursor{run.data(), run.data() + run.size()};
    if (cursor.advance()) cursors.push(cursor);
  }
  Covered covered;
  if (cursors.empty()) return covered;
  const std::int64_t first = cursors.top().start;
  std::int64_t reached = first;
  while (!cursors.empty()) {
    Cursor cursor = cursors.top();
    cursors.pop();
    bool more = true;
    // Runs seldom interleave, so most ranges never touch the heap.
    while (more && (cursors.empty() || cursor.start <= cursors.top().start)) {
      if (cursor.start > reached) {
        ++covered.gaps;
        covered.longest_gap = std::max(covered.longest_gap, nanoseconds(cursor.start - reached));
        reached = cursor.start;
      }
      if (cursor.end > reached) {
        covered.busy += nanoseconds(cursor.end - reached);
        reached = cursor.end;
      }
      more = cursor.advance();
    }
    if (more) cursors.push(cursor);
  }
  covered.span = nanoseconds(reached - first);
  return covered;
}

}  // namespace kerf::stats
