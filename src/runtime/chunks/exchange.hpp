// The messages of one run of a transfer.
#pragma once

#include <deque>
#include <map>

#include "kerf/transfer.hpp"
#include "runtime/job/peers.hpp"

namespace kerf::detail {

// What the two ends of a route tell each other first.
struct Heading {
  TransferKind kind{};
  std::uint64_t bytes = 0;
  // Of the rank's run before this one.
  double seconds = 0;
};

// A route is some bytes on their way to or from one rank, in order. They are cut into messages by
// their length alone, so each rank is free in how it cuts its kernel.
class Exchange {
 public:
  // There is no route without `messages`.
  Exchange(std::unique_ptr<Messages> messages, const Heading& own);

  // Both return the route's number.
  std::size_t add_outgoing(int to, std::span<const std::byte> data);
  std::size_t add_incoming(int from, std::span<std::byte> data);

  // The route's first bytes are ready.
  void release(std::size_t route, std::size_t bytes);
  // As of the last `advance`.
  std::size_t arrived(std::size_t route) const { return routes_[route].over; }
  bool is_over() const;
  // Once it is over: the most that a heading had.
  double longest_seconds() const { return longest_; }

  // It does not wait, and may not be left out for long: MPI moves data only while it is called.
  void advance();
  // Until a message has ended, if any is under way.
  void wait();
  void give_up(const std::string& why) noexcept;

 private:
  struct Route {
    int peer = 0;
    std::span<const std::byte> data;
    std::deque<std::size_t> under_way;
    std::size_t ready = 0;
    std::size_t begun = 0;
    std::size_t over = 0;

    std::size_t message_at(std::size_t offset) const;
  };

  struct Greeting {
    Heading theirs;
    std::deque<std::size_t> under_way;
  };

  void greet(int peer);
  void send_ready(Route& route);
  void check_heading(int peer, const Heading& theirs) const;

  std::unique_ptr<Messages> messages_;
  Heading own_;
  double longest_;
  std::map<int, Greeting> greetings_;
  std::vector<Route> routes_;
};

}  // namespace kerf::detail
