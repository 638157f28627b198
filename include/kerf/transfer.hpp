// What Stream::launch_chunked moves between ranks while its kernel runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "kerf/job.hpp"

namespace kerf::detail {
class TransferState;
enum class TransferKind : std::uint64_t { reduce_scatter, all_gather, send, receive };
}  // namespace kerf::detail

#pragma GCC visibility push(default)
namespace kerf {

struct TransferOptions {
  // The tiles in a chunk. With 0, kerf tries sizes in the first runs and keeps the fastest.
  std::uint64_t chunk = 0;
};

struct TransferStatistics {
  // Of the latest `launch_chunked`.
  std::uint64_t chunk = 0;
  std::uint64_t launches = 0;
  // Later runs may try other sizes.
  bool tuning = false;
};

// It is made once and run many times, and making it waits for no other rank. Copies share it.
class Transfer {
 public:
  Transfer() = default;

  // The kernel makes `partial`, which has a part for each rank. `sum` gets this rank's part, added
  // up on the host in the order of the ranks.
  template <class T>
  static Transfer reduce_scatter(const Job& job, const Buffer<T>& partial, const Buffer<T>& sum,
                                 const TransferOptions& options = {}) {
    const auto add = [](void* to, const void* from, std::size_t count) {
      for (std::size_t at = 0; at < count; ++at)
        static_cast<T*>(to)[at] += static_cast<const T*>(from)[at];
    };
    return make({Kind::reduce_scatter, detail::Inside::region(partial), sizeof(T), 0,
                 detail::Inside::region(sum), add},
                job, options);
  }

  // The kernel uses `all`, which has a part for each rank, and this rank's in place.
  template <class T>
  static Transfer all_gather(const Job& job, const Buffer<T>& all,
                             const TransferOptions& options = {}) {
    return make({Kind::all_gather, detail::Inside::region(all), sizeof(T)}, job, options);
  }

  // The kernel makes `data`, and that rank runs a `receive` of as many bytes.
  template <class T>
  static Transfer send(const Job& job, int to, const Buffer<T>& data,
                       const TransferOptions& options = {}) {
    return make({Kind::send, detail::Inside::region(data), sizeof(T), to}, job, options);
  }
  template <class T>
  static Transfer receive(const Job& job, int from, const Buffer<T>& data,
                          const TransferOptions& options = {}) {
    return make({Kind::receive, detail::Inside::region(data), sizeof(T), from}, job, options);
  }

  TransferStatistics statistics() const;

 private:
  friend class Stream;
  friend class detail::TransferState;

  using Kind = detail::TransferKind;
  struct Order {
    Kind kind;
    detail::Region data;
    std::size_t element_bytes;
    int peer = 0;
    detail::Region sum{};
    void (*add)(void* to, const void* from, std::size_t count) = nullptr;
  };

  static Transfer make(const Order& order, const Job& job, const TransferOptions& options);

  std::shared_ptr<detail::TransferState> state_;
};

}  // namespace kerf
#pragma GCC visibility pop
