#include "figures.hpp"

#include <algorithm>
#include <cstdio>
#include <random>

namespace figures {

void print(const std::string& name, const std::vector<double>& values) {
  std::printf("%s", name.c_str());
  for (const double value : values) std::printf(" %.12g", value);
  std::puts("");
}

void require(bool condition, const std::string& otherwise) {
  if (!condition) throw std::runtime_error(otherwise);
}

double time_of(const std::function<void()>& work) {
  const Clock::time_point start = Clock::now();
  work();
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values.at(values.size() / 2);
}

void interleave(unsigned rounds, const std::map<std::string, std::function<double()>>& ways) {
  std::vector<std::string> order;
  for (const auto& [name, way] : ways) {
    way();
    order.push_back(name);
  }
  std::map<std::string, std::vector<double>> found;
  std::mt19937 random(1);
  for (unsigned round = 0; round < rounds; ++round) {
    std::shuffle(order.begin(), order.end(), random);
    for (const std::string& name : order) found[name].push_back(ways.at(name)());
  }
  for (const auto& [name, values] : found) print(name, values);
}

Word rounds_for(double nanoseconds, kerf::Stream& stream, const std::function<void(Word)>& launch) {
  double rounds = 16;
  for (int attempt = 0; attempt < 5; ++attempt) {
    std::vector<double> times(3);
    for (double& time : times)
      time = time_of([&] { launch(static_cast<Word>(rounds)), stream.finish(); });
    rounds = std::max(rounds * nanoseconds / median(times), 1.0);
  }
  return static_cast<Word>(rounds);
}

}  // namespace figures
