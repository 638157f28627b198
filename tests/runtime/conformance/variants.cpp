#include <numeric>
#include <thread>

#include "runtime/conformance/fixture.hpp"

namespace conformance {
namespace {

CONFORMANCE_SUITE(Variants, false);

// Calls `launch` until that many have been judged.
std::vector<Variant> settle(const Kernel& kernel, std::size_t count,
                            const std::function<void()>& launch) {
  while (true) {
    launch();
    std::vector<Variant> all = kernel.variants();
    if (all.size() == count && std::none_of(all.begin(), all.end(), [](const Variant& one) {
          return one.state == Variant::State::pending;
        }))
      return all;
    std::this_thread::sleep_for(1ms);
  }
}

// Which of the two is faster is not for a test to say.
void expect_timed(const Variant& variant) {
  EXPECT_GT(variant.speedup, 0) << variant.reason;
  EXPECT_EQ(variant.state == Variant::State::in_use, variant.speedup >= 1);
}

TEST_P(Variants, EachValueGetsItsOwnAndResultsStayTheSame) {
  NEEDS(timing_events);
  const Kernel convolve = compile_convolve(device);
  std::vector<float> values(700);
  std::iota(values.begin(), values.end(), 0.1F);
  const auto image = device.buffer(values);
  const auto result = device.buffer<float>(256);
  const auto run = [&](const Argument& radius) {
    stream.zero(result);
    stream.launch(convolve, threads(64, 4), in(image), in(image.view(0, 25)), out(result), 64,
                  radius);
    return stream.read(result);
  };
  const std::array radii{1, 2};
  const std::array expected{run(value(radii[0])), run(value(radii[1]))};
  const auto both = [&] {
    for (const std::size_t which : {0U, 1U})
      ASSERT_EQ(run(constant(radii[which])), expected[which]);
  };
  const std::vector<Variant> all = settle(convolve, 2, both);
  both();
  EXPECT_TRUE(all[0].constants.ends_with(" = 1")) << all[0].constants;
  expect_timed(all[0]);
  expect_timed(all[1]);
}

TEST_P(Variants, AKernelThatUpdatesInPlaceRunsOnceALaunch) {
  NEEDS(timing_events);
  const auto data = device.buffer(counting(128));
  Stream loose = device.stream({.out_of_order = true});
  std::uint32_t launches = 0;
  Words wanted = counting(128);
  const std::vector<Variant> all = settle(kernel, 1, [&] {
    // The last argument changes each time, and so is left out.
    loose.launch(kernel, threads(128), inout(data), constant(128U), constant(3U),
                 constant(launches));
    wanted = churned(wanted, 3, launches++);
    loose.finish();
  });
  EXPECT_EQ(loose.read(data), wanted);
  EXPECT_EQ(std::count(all[0].constants.begin(), all[0].constants.end(), '='), 2);
  expect_timed(all[0]);
}

TEST_P(Variants, OneWhoseResultsDifferIsNeverUsed) {
  if (api() != Api::opencl) GTEST_SKIP() << "only OpenCL C can ask whether a value was folded";
  const Kernel tells = device.compile(
      "kernel void tells(global int* seen, int n) { *seen |= 1 << __builtin_constant_p(n + 1); }");
  const auto seen = device.buffer(std::vector{0, 7});
  const std::vector<Variant> all = settle(tells, 1, [&] {
    stream.launch(tells, groups(1), inout(seen), constant(-5));
    stream.finish();
  });
  EXPECT_EQ(all[0].constants, "n = -5");
  EXPECT_EQ(all[0].reason, "its results differ from the generic kernel's");
  EXPECT_EQ(stream.read(seen)[0], 1);
}

TEST_P(Variants, BlankDataIsNoCheck) {
  NEEDS(timing_events);
  const Kernel saxpy = compile_saxpy(device);
  const auto x = device.buffer(std::vector<float>(64, 0));
  const auto y = device.buffer<float>(64);
  const auto launch = [&] {
    stream.zero(y);
    stream.launch(saxpy, threads(64), in(x), inout(y), 2.0F, constant(64U));
    stream.finish();
  };
  while (saxpy.variants().empty() || saxpy.variants()[0].reason.empty()) launch();
  EXPECT_EQ(saxpy.variants()[0].state, Variant::State::pending);
  EXPECT_EQ(saxpy.variants()[0].reason, "the results so far were too uniform to check it by");
  std::vector<float> varied(64);
  std::iota(varied.begin(), varied.end(), 1.0F);
  stream.write(x, varied);
  expect_timed(settle(saxpy, 1, launch)[0]);
}

TEST_P(Variants, EverythingMayEndWhileOneIsMade) {
  const auto data = device.buffer(counting(64));
  for (int i = 0; i < 4; ++i)
    stream.launch(kernel, threads(64), inout(data), 64U, constant(1U), 1U);
  EXPECT_EQ(kernel.variants().size(), 1U);
  kernel = {};
  device = {};
  EXPECT_EQ(stream.read(data), churned(counting(64), 4, 1));
}

}  // namespace
}  // namespace conformance
