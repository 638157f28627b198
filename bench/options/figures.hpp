// Each job prints lines of a name and its figures. Times are in nanoseconds.
#pragma once

#include <functional>
#include <kerf/kerf.hpp>
#include <map>
#include <string>
#include <vector>

namespace figures {

using Clock = std::chrono::steady_clock;
using Word = std::uint32_t;
using Words = std::vector<Word>;

struct Job {
  kerf::Device device;
  unsigned rounds = 0;
  std::string which;
};

void overlap(const Job& job);
void scheduling(const Job& job);
void variants(const Job& job);
void arena(const Job& job);
void priorities(const Job& job);
void paging(const Job& job);

void print(const std::string& name, const std::vector<double>& values);
void require(bool condition, const std::string& otherwise);
double time_of(const std::function<void()>& work);
double median(std::vector<double> values);
// After a round to warm up, each runs once a round in an order of chance, and gives one figure.
void interleave(unsigned rounds, const std::map<std::string, std::function<double()>>& ways);
// For which `launch` takes about so long.
Word rounds_for(double nanoseconds, kerf::Stream& stream, const std::function<void(Word)>& launch);

}  // namespace figures
