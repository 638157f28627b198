#include "runtime/chunks/exchange.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kerf/error.hpp"

namespace kerf::detail {
namespace {

constexpr std::size_t heading_bytes = 96;

}  // namespace

// Up to this size, Open MPI sends over TCP without waiting for the receiver's answer.
std::size_t Exchange::Route::message_at(std::size_t offset) const {
  const std::size_t usual = std::clamp<std::size_t>(data.size() / 512, 60 << 10, 1 << 30);
  return std::min(usual, data.size() - offset);
}

Exchange::Exchange(std::unique_ptr<Messages> messages, std::string what)
    : messages_(std::move(messages)), what_(std::move(what)) {
  what_.resize(heading_bytes);
}

std::size_t Exchange::add_outgoing(int to, std::span<const std::byte> data) {
  Route& route = routes_.emplace_back(Route{to, data, what_});
  route.heading_message = messages_->send(to, std::as_bytes(std::span(route.heading)));
  return routes_.size() - 1;
}

std::size_t Exchange::add_incoming(int from, std::span<std::byte> data) {
  Route& route = routes_.emplace_back(Route{from, data, std::string(heading_bytes, '\0')});
  route.heading_message =
      messages_->receive(from, std::as_writable_bytes(std::span(route.heading)));
  while (route.begun < data.size()) {
    const std::size_t bytes = route.message_at(route.begun);
    route.under_way.push_back(messages_->receive(from, data.subspan(route.begun, bytes)));
    route.begun += bytes;
  }
  return routes_.size() - 1;
}

void Exchange::release(std::size_t number, std::size_t bytes) {
  Route& route = routes_[number];
  while (route.begun < bytes && route.begun + route.message_at(route.begun) <= bytes) {
    const std::span part = route.data.subspan(route.begun, route.message_at(route.begun));
    route.under_way.push_back(messages_->send(route.peer, part));
    route.begun += part.size();
  }
}

bool Exchange::is_over() const {
  return std::all_of(routes_.begin(), routes_.end(), [](const Route& route) {
    return !route.heading_message && route.over == route.data.size();
  });
}

void Exchange::advance() {
  if (is_over()) return;
  messages_->check();
  for (Route& route : routes_) {
    if (route.heading_message) {
      if (!messages_->done(*route.heading_message)) continue;
      route.heading_message.reset();
      check_heading(route);
    }
    while (!route.under_way.empty() && messages_->done(route.under_way.front())) {
      route.under_way.pop_front();
      route.over += route.message_at(route.over);
    }
  }
}

void Exchange::check_heading(const Route& route) const {
  if (route.heading == what_) return;
  throw Error(Cause::bad_argument, fmt::format("this rank runs {}, but rank {} runs {}",
                                               what_.c_str(), route.peer, route.heading.c_str()));
}

void Exchange::wait() {
  std::vector<std::size_t> next;
  for (const Route& route : routes_) {
    if (route.heading_message) {
      next.push_back(*route.heading_message);
    } else if (!route.under_way.empty()) {
      next.push_back(route.under_way.front());
    }
  }
  if (!next.empty()) messages_->wait(next);
}

void Exchange::give_up(const std::string& why) noexcept {
  if (messages_) messages_->give_up(why);
}

}  // namespace kerf::detail
