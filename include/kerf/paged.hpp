// Memory for more contexts, such as a model's KV caches, than the device can hold at once.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kerf/stream.hpp"

namespace kerf::detail {
class PagePool;
struct ContextState;
}  // namespace kerf::detail

#pragma GCC visibility push(default)
namespace kerf {

struct PagedOptions {
  // In elements.
  std::size_t page_size = 0;
  // On the device, and on the host for those that are swapped out. Both are allocated at once.
  std::size_t pages = 0;
  std::size_t host_pages = 0;
};

struct PagedStatistics {
  std::size_t free_pages = 0;
  // Since it was made.
  std::uint64_t copies = 0;
  std::uint64_t bytes_out = 0;
  std::uint64_t bytes_in = 0;
};

// Elements of a PagedBuffer's `buffer`.
struct PageRun {
  std::size_t first = 0;
  std::size_t count = 0;
};

// An array that grows, in pages. It starts empty, and swapped in. Its calls take effect in the
// order of the PagedBuffer's stream, and wait for no copy. One that finds too few pages throws
// `out_of_memory`, and changes nothing.
class Context {
 public:
  Context() = default;
  Context(Context&& other) noexcept = default;
  Context& operator=(Context&& other) noexcept;
  ~Context();

  std::size_t size() const;
  bool is_swapped_in() const;

  // These four need it to be swapped in.
  // New elements are undefined, and count as changed until the next `swap_out`.
  void resize(std::size_t count);
  // A write to any other element has to be told, or a swap may lose it.
  void changed(std::size_t first, std::size_t count);
  // Where its elements lie until the next `swap_out`, in their order: as runs, or as a page table.
  std::vector<PageRun> runs() const;
  std::vector<std::uint32_t> pages() const;

  // Copies what has changed to the host, and frees its pages.
  void swap_out();
  // Takes pages and starts to copy it back, beside the commands that the stream is given next.
  void prefetch();
  // The same unless that has been done, and has later commands wait for it.
  void swap_in();

 private:
  friend struct detail::Access;

  std::shared_ptr<detail::ContextState> state_;
};

namespace detail {

class Pages {
 public:
  Context context() const;
  PagedStatistics statistics() const;

 protected:
  Pages() = default;
  Pages(const Stream& stream, const PagedOptions& options, std::size_t element_bytes);
  Region region() const;

 private:
  std::shared_ptr<PagePool> pool_;
};

}  // namespace detail

// Copies share it. Its swaps are ordered with one stream, and any other has to wait for that.
template <class T>
class PagedBuffer : private detail::Pages {
 public:
  PagedBuffer() = default;
  PagedBuffer(const Stream& stream, const PagedOptions& options)
      : Pages(stream, options, sizeof(T)) {}

  using Pages::context;
  using Pages::statistics;
  // All its pages on the device.
  Buffer<T> buffer() const { return detail::Inside::buffer<T>(region()); }
};

}  // namespace kerf
#pragma GCC visibility pop
