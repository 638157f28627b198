// The messages of one run of a transfer.
#pragma once

#include <deque>

#include "runtime/job/peers.hpp"

namespace kerf::detail {

// A route is some bytes on their way to or from one rank, in order. They are cut into messages by
// their length alone, so each rank is free in how it cuts its kernel.
class Exchange {
 public:
  // `what` has to be the same at both ends of a route. There is no route without `messages`.
  Exchange(std::unique_ptr<Messages> messages, std::string what);

  // Both return the route's number.
  std::size_t add_outgoing(int to, std::span<const std::byte> data);
  std::size_t add_incoming(int from, std::span<std::byte> data);

  // The route's first bytes are ready.
  void release(std::size_t route, std::size_t bytes);
  // As of the last `advance`.
  std::size_t arrived(std::size_t route) const { return routes_[route].over; }
  bool is_over() const;

  // Neither waits, nor may be left out for long: MPI moves data only while it is called.
  void advance();
  // Until a message has ended, if any is under way.
  void wait();
  void give_up(const std::string& why) noexcept;

 private:
  struct Route {
    int peer = 0;
    std::span<const std::byte> data;
    // What the sender takes the transfer for. It goes first.
    std::string heading;
    std::optional<std::size_t> heading_message;
    std::deque<std::size_t> under_way;
    std::size_t begun = 0;
    std::size_t over = 0;

    std::size_t message_at(std::size_t offset) const;
  };

  void check_heading(const Route& route) const;

  std::unique_ptr<Messages> messages_;
  std::string what_;
  std::deque<Route> routes_;
};

}  // namespace kerf::detail
