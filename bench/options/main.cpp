#include <cstdio>

#include "figures.hpp"

int main(int argc, char** argv) try {
  using namespace figures;
  const std::map<std::string, void (*)(const Job&)> jobs{
      {"overlap", overlap}, {"scheduling", scheduling}, {"variants", variants},
      {"arena", arena},     {"priorities", priorities}, {"paging", paging}};
  require(argc == 5 && jobs.contains(argv[2]),
          "usage: option_figures DEVICE overlap|scheduling|variants|arena|priorities|paging WHICH "
          "ROUNDS");
  jobs.at(argv[2])(
      {kerf::Device::open(argv[1]), static_cast<unsigned>(std::stoul(argv[4])), argv[3]});
} catch (const std::exception& error) {
  std::fprintf(stderr, "option_figures: %s\n", error.what());
  return 1;
}
