// What the runtime needs of MPI. Ranks count from 0, and failures throw Error.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace kerf::detail {

struct Address {
  int rank = 0;
  std::size_t word = 0;
};

// Words on every rank, which the others reach without its help. Each word is atomic, and is changed
// by only one of `write`, `add` and `swap_if`. Thread-safe.
class Window {
 public:
  virtual ~Window() = default;

  // An equal share of `words` from each address, in one round trip.
  virtual void read(std::span<const Address> from, std::span<std::uint64_t> words) = 0;
  // The same words to each address, likewise.
  virtual void write(std::span<const Address> to, std::span<const std::uint64_t> words) = 0;
  // Both return what was there.
  virtual std::uint64_t add(Address to, std::uint64_t amount) = 0;
  virtual std::uint64_t swap_if(Address at, std::uint64_t expected, std::uint64_t desired) = 0;
  // Where the network does not do so by itself, serves the other ranks. It does not wait.
  virtual void serve() {}
  // Waits for all ranks.
  virtual void close() {}
};

// Messages between two ranks arrive in order. They are numbered from 0 as they are begun.
class Messages {
 public:
  virtual ~Messages() = default;

  virtual std::size_t send(int to, std::span<const std::byte> data) = 0;
  virtual std::size_t receive(int from, std::span<std::byte> data) = 0;
  virtual bool done(std::size_t message) = 0;
  // Until one of them is done, or a rank has given up.
  virtual void wait(std::span<const std::size_t> messages) = 0;
  // Throws what a rank has given up with.
  virtual void check() = 0;
  // Unfinished messages may go on using their memory.
  virtual void give_up(const std::string& why) noexcept = 0;
};

class Peers {
 public:
  virtual ~Peers() = default;

  int rank = 0;
  int ranks = 1;
  // Otherwise only one thread may call.
  bool any_thread = true;

  // These two wait for all ranks.
  virtual std::vector<std::string> gather(const std::string& own) = 0;
  // Every rank has as many words.
  virtual std::unique_ptr<Window> window(std::span<const std::uint64_t> own) = 0;
  virtual std::unique_ptr<Messages> messages() = 0;
};

// Of all ranks if there is no communicator. A call that waits longer than `patience` seconds ends
// the process.
using OpenPeers = std::unique_ptr<Peers> (*)(std::optional<int> communicator, double patience);

}  // namespace kerf::detail

// The one symbol of the library that is linked with MPI.
extern "C" [[gnu::visibility("default")]] const kerf::detail::OpenPeers kerf_open_peers;
