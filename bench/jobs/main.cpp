#include <mpi.h>

#include <cstdio>

#include "jobs/figures.hpp"

double figures::time_on_all(const std::function<void()>& work) {
  MPI_Barrier(MPI_COMM_WORLD);
  double time = time_of(work);
  MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return time;
}

int main(int argc, char** argv) try {
  using namespace figures;
  require(argc == 4,
          "usage: job_figures real|played|simulated ITEMS_EACH ROUNDS\n"
          "       job_figures reduce_scatter|all_gather all|compute|whole|chunks|flags ROUNDS");
  const std::string what = argv[1];
  const auto rounds = static_cast<unsigned>(std::stoul(argv[3]));
  if (what == "simulated") return simulated(1000, std::stoul(argv[2]), rounds), 0;
  const kerf::Job job = kerf::Job::world();
  require(job.rank() == 0 || std::freopen("/dev/null", "w", stdout) != nullptr, "no /dev/null");
  if (what == "real" || what == "played") {
    stealing(job, what == "played", std::stoul(argv[2]), rounds);
  } else {
    products(job, what == "all_gather", argv[2], rounds);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "job_figures: %s\n", error.what());
  return 1;
}
