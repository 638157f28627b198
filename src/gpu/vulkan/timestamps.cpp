#include "gpu/vulkan/timestamps.hpp"

#include <algorithm>
#include <new>

namespace kerf::vulkan {
namespace {

constexpr uint32_t slab_stamps = 4096;
constexpr std::size_t slab_limit = 256;

std::optional<uint32_t> readable_type(const VkPhysicalDeviceMemoryProperties& memory,
                                      uint32_t allowed) {
  constexpr VkMemoryPropertyFlags needed =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  for (const VkMemoryPropertyFlags wanted : {needed | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, needed}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      const VkMemoryPropertyFlags flags = memory.memoryTypes[type].propertyFlags;
      // AMD's device-coherent types need a feature that the program may not have enabled.
      if ((allowed >> type & 1U) != 0 && (flags & wanted) == wanted &&
          (flags & VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD) == 0) {
        return type;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

struct StampPool::Slab {
  explicit Slab(const DeviceApi& device) : api(device) {}
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab() {
    api.DestroyQueryPool(api.handle, pool, nullptr);
    api.DestroyBuffer(api.handle, buffer, nullptr);
    api.FreeMemory(api.handle, memory, nullptr);
  }

  // A failed call leaves its output undefined, so a handle is kept only on success.
  template <class Create, class Info, class Handle>
  bool make(Create function, const Info& info, Handle& handle) const {
    Handle made{};
    if (function(api.handle, &info, nullptr, &made) != VK_SUCCESS) return false;
    handle = made;
    return true;
  }

  bool create(const VkPhysicalDeviceMemoryProperties& types) {
    const VkQueryPoolCreateInfo pool_info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                          .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                          .queryCount = slab_stamps};
    // Exclusive sharing will do: no queue family reads what another wrote.
    const VkBufferCreateInfo buffer_info{
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = slab_stamps * sizeof(std::uint64_t),
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    if (!make(api.CreateQueryPool, pool_info, pool) ||
        !make(api.CreateBuffer, buffer_info, buffer)) {
      return false;
    }
    VkMemoryRequirements needs{};
    api.GetBufferMemoryRequirements(api.handle, buffer, &needs);
    const std::optional<uint32_t> type = readable_type(types, needs.memoryTypeBits);
    if (!type) return false;
    const VkMemoryAllocateInfo memory_info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                           .allocationSize = needs.size,
                                           .memoryTypeIndex = *type};
    return make(api.AllocateMemory, memory_info, memory) &&
           api.BindBufferMemory(api.handle, buffer, memory, 0) == VK_SUCCESS &&
           api.MapMemory(api.handle, memory, 0, VK_WHOLE_SIZE, 0, &mapped) == VK_SUCCESS;
  }

  const DeviceApi& api;
  VkQueryPool pool = VK_NULL_HANDLE;
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  void* mapped = nullptr;
};

StampPool::StampPool(const DeviceApi& api, const VkPhysicalDeviceMemoryProperties& memory)
    : api_(api), memory_(memory) {}

StampPool::~StampPool() = default;

std::optional<Block> StampPool::acquire() noexcept {
  const std::lock_guard lock(mutex_);
  if (free_.empty() && !full_) {
    try {
      grow();
    } catch (const std::bad_alloc&) {
      full_ = true;
    }
  }
  if (free_.empty()) return std::nullopt;
  const Block block = free_.back();
  free_.pop_back();
  return block;
}

void StampPool::release(const Block& block) noexcept {
  const std::lock_guard lock(mutex_);
  free_.push_back(block);
}

void StampPool::grow() {
  auto slab = std::make_unique<Slab>(api_);
  // Asking again for every dispatch would stall a program that is already short of memory.
  full_ = slabs_.size() == slab_limit || !slab->create(memory_);
  if (full_) return;
  // Room for every block, so that `release` cannot fail.
  free_.reserve((slabs_.size() + 1) * (slab_stamps / Block::size));
  const Slab& added = *slabs_.emplace_back(std::move(slab));
  for (uint32_t first = 0; first < slab_stamps; first += Block::size) {
    free_.push_back(
        {added.pool, added.buffer, first, static_cast<std::uint64_t*>(added.mapped) + first});
  }
}

void Stamps::clear() noexcept {
  for (const Segment& segment : segments_) pool_.release(segment.block);
  for (const Block& block : spare_) pool_.release(block);
  segments_.clear();
  spare_.clear();
  written_ = 0;
  copied_ = 0;
  count_ = 0;
  room_ = 0;
}

// A reset after a timestamp stalls AMD's and Intel's GPUs. So all that is expected is reset before
// the first, and a guess that proves short is doubled.
bool Stamps::reserve_block(VkCommandBuffer commands) {
  if (segments_.size() == segments_.capacity()) segments_.reserve(2 * segments_.size() + 1);
  if (!spare_.empty()) return true;
  const uint32_t wanted = written_ < expected_ ? expected_ - written_ : std::max(written_, 1U);
  const std::size_t blocks = (wanted + Block::size - 1) / Block::size;
  spare_.reserve(blocks);
  while (spare_.size() < blocks) {
    const std::optional<Block> block = pool_.acquire();
    if (!block) break;
    spare_.push_back(*block);
    pool_.api().CmdResetQueryPool(commands, block->pool, block->first, Block::size);
  }
  return !spare_.empty();
}

void Stamps::open_block() noexcept {
  segments_.push_back({spare_.back(), spare_.back().pool, spare_.back().first, 0});
  spare_.pop_back();
  room_ = Block::size;
}

std::optional<uint32_t> Stamps::adopt(const Stamps& other) {
  const uint32_t first = count_;
  for (const Segment& theirs : other.segments_) {
    room_ = 0;
    const std::optional<Block> block = pool_.acquire();
    if (!block) return std::nullopt;
    segments_.push_back({*block, theirs.pool, theirs.first, theirs.count});
    count_ += theirs.count;
  }
  return first;
}

void Stamps::copy_results(VkCommandBuffer commands) noexcept {
  for (; copied_ < segments_.size(); ++copied_) {
    const Segment& segment = segments_[copied_];
    pool_.api().CmdCopyQueryPoolResults(commands, segment.pool, segment.first, segment.count,
                                        segment.block.buffer, segment.block.offset(),
                                        sizeof(std::uint64_t),
                                        VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
  }
  room_ = 0;
}

void Stamps::copy_from(const Stamps& other, VkCommandBuffer commands) const noexcept {
  for (std::size_t i = 0; i < segments_.size(); ++i) {
    const Block& from = other.segments_[i].block;
    const Block& to = segments_[i].block;
    const VkBufferCopy region{from.offset(), to.offset(),
                              segments_[i].count * sizeof(std::uint64_t)};
    pool_.api().CmdCopyBuffer(commands, from.buffer, to.buffer, 1, &region);
  }
}

void Stamps::arm() const noexcept {
  for (const Segment& segment : segments_) {
    for (uint32_t i = 0; i < segment.count; ++i) segment.block.results[i] = missing;
  }
}

bool Stamps::delivered() const noexcept {
  constexpr auto half = static_cast<uint32_t>(missing);
  for (auto segment = segments_.rbegin(); segment != segments_.rend(); ++segment) {
    for (uint32_t i = segment->count; i-- > 0;) {
      // A device may write the two halves one after the other.
      const std::uint64_t value = segment->block.results[i];
      if (static_cast<uint32_t>(value) == half || value >> 32 == half) return false;
    }
  }
  return true;
}

std::vector<std::uint64_t> Stamps::read() const {
  std::vector<std::uint64_t> ticks(count_);
  auto out = ticks.begin();
  for (const Segment& segment : segments_) {
    for (uint32_t i = 0; i < segment.count; ++i) *out++ = segment.block.results[i];
  }
  return ticks;
}

}  // namespace kerf::vulkan
