// A model of a best-fit caching allocator, with the sizes of PyTorch's: it splits blocks and merges
// neighbours, keeps small ones apart, and never gives a segment back.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>

namespace figures {

class CachingAllocator {
 public:
  std::uint64_t reserved() const { return reserved_; }

  std::uint64_t allocate(std::uint64_t asked) {
    const std::uint64_t bytes = round_up(asked, 512);
    const bool small = bytes <= mebibyte;
    auto& idle = idle_[small ? 0 : 1];
    auto best = idle.lower_bound({bytes, 0});
    if (best == idle.end()) {
      const std::uint64_t segment = small                   ? 2 * mebibyte
                                    : bytes < 10 * mebibyte ? 20 * mebibyte
                                                            : round_up(bytes, 2 * mebibyte);
      blocks_[reserved_] = {segment, reserved_, small};
      best = idle.emplace(segment, reserved_).first;
      reserved_ += segment;
    }
    const std::uint64_t address = idle.extract(best).value().second;
    Block& block = blocks_[address];
    if (const std::uint64_t rest = block.bytes - bytes; small ? rest >= 512 : rest > mebibyte) {
      blocks_[address + bytes] = {rest, block.segment, small};
      idle.emplace(rest, address + bytes);
      block.bytes = bytes;
    }
    return address;
  }

  void free(std::uint64_t address) {
    auto block = blocks_.find(address);
    auto& idle = idle_[block->second.small ? 0 : 1];
    const auto takes = [&](auto other) {
      return other != blocks_.end() && other->second.segment == block->second.segment &&
             idle.erase({other->second.bytes, other->first}) == 1;
    };
    const auto merge_next = [&] {
      block->second.bytes += blocks_.extract(std::next(block)).mapped().bytes;
    };
    if (takes(std::next(block))) merge_next();
    if (block != blocks_.begin() && takes(std::prev(block))) --block, merge_next();
    idle.emplace(block->second.bytes, block->first);
  }

 private:
  static constexpr std::uint64_t mebibyte = 1 << 20;

  struct Block {
    std::uint64_t bytes = 0;
    std::uint64_t segment = 0;
    bool small = false;
  };

  static std::uint64_t round_up(std::uint64_t bytes, std::uint64_t unit) {
    return (bytes + unit - 1) / unit * unit;
  }

  std::map<std::uint64_t, Block> blocks_;
  // By size, and then by address.
  std::array<std::set<std::pair<std::uint64_t, std::uint64_t>>, 2> idle_;
  std::uint64_t reserved_ = 0;
};

}  // namespace figures
