#include <fstream>
#include <random>

#include "caching.hpp"
#include "figures.hpp"
#include "transformer.hpp"

namespace figures {
namespace {

// Up to a thousand of any size are alive, and any of them may end next.
std::vector<Request> without_pattern(std::mt19937& random) {
  std::vector<Request> step;
  std::vector<std::size_t> alive(1000);
  for (std::size_t buffer = 1; buffer <= 100'000; ++buffer) {
    const std::size_t ended = std::exchange(alive[random() % alive.size()], buffer);
    if (ended != 0) step.push_back({ended, 0});
    step.push_back({buffer, 1 + random() % (std::uint64_t{4096} << random() % 11)});
  }
  for (const std::size_t buffer : alive) step.push_back({buffer, 0});
  step.emplace_back();
  return step;
}

std::vector<Request> requests_for(const std::string& which, unsigned steps) {
  using Mode = Transformer::Mode;
  std::vector<std::uint64_t> lengths(180);
  std::mt19937 random(1);
  for (std::uint64_t& length : lengths) length = 128 + random() % 385;
  Transformer model({12, 768, 12, 0, 32'000});
  std::vector<Request> step;
  if (which == "prefill") step = model.step(Mode::inference, {1000});
  if (which == "training") step = model.step(Mode::training, {1000});
  if (which == "recomputing") step = model.step(Mode::recomputing, {1000});
  if (which == "accumulating") step = model.step(Mode::training, {700, 1000, 450, 900});
  if (which == "long") step = model.step(Mode::recomputing, lengths);
  if (which == "deep") step = Transformer({2800, 64, 2, 0, 1000}).step(Mode::training, {100});
  if (which == "random") step = without_pattern(random);
  std::vector<Request> all;
  for (unsigned index = 0; index < steps; ++index) all.insert(all.end(), step.begin(), step.end());
  if (!all.empty()) return all;
  std::ifstream file(which);
  for (Request one; file >> one.buffer >> one.bytes;) all.push_back(one);
  require(!all.empty(), "no requests can be read from " + which);
  return all;
}

}  // namespace

// WHICH is one of the steps above, or a file of requests. The arena is real, and its memory is
// never touched. Each figure has a value for each step.
void arena(const Job& job) {
  const kerf::Stream stream = job.device.stream();
  const kerf::Arena planned(stream);
  CachingAllocator caching;
  std::map<std::size_t, std::pair<kerf::Buffer<std::byte>, std::uint64_t>> alive;
  std::map<std::string, std::vector<double>> found;
  const auto note = [&](const char* name, auto value) {
    found[name].push_back(static_cast<double>(value));
  };
  std::size_t count = 0;
  for (const auto [buffer, bytes] : requests_for(job.which, job.rounds)) {
    if (bytes != 0) {
      alive[buffer] = {planned.buffer<std::byte>(bytes), caching.allocate(bytes)};
      ++count;
    } else if (buffer != 0) {
      caching.free(alive.at(buffer).second);
      alive.erase(buffer);
    } else {
      note("ending", time_of([&] { planned.step(); }));
      const kerf::ArenaStatistics seen = planned.statistics();
      note("allocations", std::exchange(count, 0));
      note("live", seen.peak_live_bytes);
      note("held", seen.peak_held_bytes);
      note("off_plan", seen.off_plan);
      note("caching", caching.reserved());
    }
  }
  for (const auto& [name, values] : found) print(name, values);
}

}  // namespace figures
