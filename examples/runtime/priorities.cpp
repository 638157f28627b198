// Short requests are answered while one long launch runs in the background. Run it in this folder.
#include <iostream>
#include <kerf/kerf.hpp>
#include <thread>

int main() try {
  using namespace std::chrono_literals;
  using kerf::Priority;
  const auto device = kerf::Device::open();
  const auto stir = device.load("stir");
  const auto small = device.buffer(std::vector<unsigned>(1 << 10));
  const auto large = device.buffer(std::vector<unsigned>(1 << 18));
  const auto over = device.event(kerf::EventKind::sync);

  auto urgent = device.stream({.priority = Priority::urgent});
  auto background = device.stream({.priority = Priority::background});
  background.launch(stir, kerf::threads(large.size()), inout(large), 1000U, kerf::first_group());
  background.record(over);

  unsigned answered = 0;
  for (; !over.done(); std::this_thread::sleep_for(2ms)) {
    urgent.launch(stir, kerf::threads(small.size()), inout(small), 100U, 0U);
    urgent.finish();
    ++answered;
  }
  std::cout << answered << " requests were answered during the long launch\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
