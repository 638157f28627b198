#include <algorithm>
#include <random>

#include "figures.hpp"
#include "runtime/kernels.hpp"

namespace figures {

// The example's convolution. WHICH is its radius. Until the variant has been judged, it notes the
// longest call of `launch`, and the longest time from such a call to the kernel's end.
void variants(const Job& job) {
  const int width = job.device.info().is_cpu ? 512 : 4096;
  const int radius = std::stoi(job.which);
  std::mt19937 random(1);
  const auto square = [&](int side) {
    std::vector<float> values(static_cast<std::size_t>(side) * static_cast<std::size_t>(side));
    for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
    return job.device.buffer(values);
  };
  const kerf::Kernel convolve = compile_convolve(job.device);
  const auto image = square(width + 2 * radius);
  const auto weights = square(2 * radius + 1);
  const auto result = square(width);
  kerf::Stream stream = job.device.stream();
  const auto side = static_cast<std::uint64_t>(width);
  const auto launch = [&](const kerf::Argument& given) {
    stream.launch(convolve, kerf::threads(side, side), in(image), in(weights), out(result), width,
                  given);
  };
  launch(kerf::value(radius));
  const std::vector<float> expected = stream.read(result);

  double longest_call = 0;
  double longest_trip = 0;
  const double settling = time_of([&] {
    while (convolve.variants().empty() ||
           convolve.variants()[0].state == kerf::Variant::State::pending) {
      const double call = time_of([&] { launch(kerf::constant(radius)); });
      longest_call = std::max(longest_call, call);
      longest_trip = std::max(longest_trip, call + time_of([&] { stream.finish(); }));
    }
  });
  const kerf::Variant variant = convolve.variants()[0];
  if (!variant.reason.empty()) std::fprintf(stderr, "dropped: %s\n", variant.reason.c_str());
  print("in_use", {variant.state == kerf::Variant::State::in_use ? 1.0 : 0.0});
  print("settling", {settling});
  print("longest_call", {longest_call});
  print("longest_trip", {longest_trip});

  const auto way = [&](kerf::Argument given) {
    return [&, given] {
      stream.zero(result);
      stream.finish();
      const double time = time_of([&] {
        for (int i = 0; i < 5; ++i) launch(given);
        stream.finish();
      });
      require(stream.read(result) == expected, "the variant's results differ");
      return time / 5;
    };
  };
  interleave(job.rounds,
             {{"generic", way(kerf::value(radius))}, {"variant", way(kerf::constant(radius))}});
}

}  // namespace figures
