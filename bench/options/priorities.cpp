#include <future>
#include <random>
#include <thread>

#include "figures.hpp"
#include "runtime/kernels.hpp"

namespace figures {

// A request is three kernels that fill the device, for 3 ms in all. The pause before the next is
// 9 ms: within 10% if WHICH is `regular`, and exponential if it is `random`. The other work is
// launches of 100 ms, each waited for, so that a request finds at most one before it.
void priorities(const Job& job) {
  const kerf::Device& device = job.device;
  const kerf::Kernel stir = compile_stir(device);
  const std::size_t threads = device.info().is_cpu ? 1 << 12 : 1 << 19;
  const auto small = device.buffer(Words(threads));
  const auto large = device.buffer(Words(128 * threads));
  const auto request = [&](kerf::Stream& on, Word rounds) {
    for (int i = 0; i < 3; ++i) on.launch(stir, kerf::threads(threads), inout(small), rounds, 0U);
  };
  const auto toil = [&](kerf::Stream& on, Word rounds) {
    on.launch(stir, kerf::threads(large.size()), inout(large), rounds, kerf::first_group());
  };
  std::array plain{device.stream(), device.stream()};
  std::array ranked{device.stream({.priority = kerf::Priority::urgent}),
                    device.stream({.priority = kerf::Priority::background})};
  const Word few = rounds_for(3e6, plain[0], [&](Word rounds) { request(plain[0], rounds); });
  const Word many = rounds_for(1e8, plain[1], [&](Word rounds) { toil(plain[1], rounds); });

  std::mt19937 random(1);
  const auto serve = [&](kerf::Stream& on, std::vector<double>& latencies) {
    const double share = job.which == "random" ? std::exponential_distribution<>()(random)
                                               : std::uniform_real_distribution<>(0.9, 1.1)(random);
    std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(9 * share));
    latencies.push_back(time_of([&] { request(on, few), on.finish(); }));
  };
  Words expected;
  const auto work = [&](kerf::Stream& on) {
    on.zero(large);
    on.finish();
    return time_of([&] {
      for (int i = 0; i < 5; ++i) toil(on, many), on.finish();
    });
  };
  const auto checked = [&](kerf::Stream& on, double time) {
    if (expected.empty()) expected = on.read(large);
    require(on.read(large) == expected, "the slices' results differ");
    return time;
  };

  std::map<std::string, std::vector<double>> found;
  const auto together = [&](std::array<kerf::Stream, 2>& streams, const std::string& name) {
    return [&, name] {
      auto other = std::async(std::launch::async, [&] { return work(streams[1]); });
      double count = 0;
      for (; other.wait_for(std::chrono::seconds(0)) != std::future_status::ready; ++count)
        serve(streams[0], found[name + "_latencies"]);
      found[name + "_requests"].push_back(count);
      return checked(streams[1], other.get());
    };
  };
  const auto alone = [&] {
    for (int i = 0; i < 40; ++i) serve(plain[0], found["alone_latencies"]);
    // A device may be slow to wake, which other work would spare it.
    for (int i = 0; i < 40; ++i)
      found["awake_latencies"].push_back(
          time_of([&] { request(plain[0], few), plain[0].finish(); }));
    return checked(plain[1], work(plain[1]));
  };
  interleave(job.rounds, {{"alone", alone},
                          {"first_come", together(plain, "first_come")},
                          {"ranked", together(ranked, "ranked")}});
  for (auto& [name, values] : found) {
    // The round that warmed up has no time to go with its count.
    if (name.ends_with("_requests")) values.erase(values.begin());
    print(name, values);
  }
}

}  // namespace figures
