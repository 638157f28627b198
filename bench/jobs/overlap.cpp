#include <mpi.h>

#include <random>

#include "jobs/figures.hpp"
#include "runtime/kernels.hpp"

namespace figures {
namespace {

using Floats = std::vector<float>;

Floats noise(std::size_t count, int seed) {
  std::mt19937 random(static_cast<unsigned>(seed));
  Floats made(count);
  for (float& value : made) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return made;
}

// c = a b. Either a is gathered before, or c is reduced and scattered after.
class Product {
 public:
  Product(const kerf::Job& job, bool gathers)
      : job_(job), gathers_(gathers), k_(gathers ? 1024 : 64), n_(gathers ? 64 : 1024) {
    require(device_.info().mapped, "the baseline needs mapped memory");
  }

  void compute() {
    stream_.launch(plain_, kerf::threads(n_, rows_), in(a_), in(b_), out(c_), k_, n_, 0U);
    stream_.finish();
  }

  // As one would write it without kerf. Open MPI's own reduce-scatter sends twice as much.
  void whole() {
    const int count = static_cast<int>(part_);
    if (gathers_) {
      MPI_Allgather(MPI_IN_PLACE, 0, MPI_FLOAT, a_.mapped().data(), count, MPI_FLOAT,
                    MPI_COMM_WORLD);
      return compute();
    }
    compute();
    MPI_Alltoall(c_.mapped().data(), count, MPI_FLOAT, terms_.data(), count, MPI_FLOAT,
                 MPI_COMM_WORLD);
    const std::span sum = sum_.mapped();
    std::copy_n(terms_.begin(), part_, sum.begin());
    for (std::size_t at = part_; at < terms_.size(); at += part_)
      std::transform(sum.begin(), sum.end(), &terms_[at], sum.begin(), std::plus());
  }

  void chunked(bool flags) {
    stream_.launch_chunked(transfer(flags), flags ? signalling_ : plain_, kerf::threads(n_, rows_),
                           in(a_), in(b_), out(c_), k_, n_, kerf::first_group(kerf::Axis::y));
  }

  const kerf::Transfer& transfer(bool flags) const { return flags ? flagged_ : cut_; }
  double part_bytes() const { return static_cast<double>(part_ * sizeof(float)); }

  // With nothing left of an earlier run.
  Floats result_of(const std::function<void()>& way) {
    stream_.zero(c_);
    stream_.zero(sum_);
    for (std::size_t at = 0; gathers_ && at < a_.size(); at += part_) {
      if (at / part_ != static_cast<std::size_t>(job_.rank())) stream_.zero(a_.view(at, part_));
    }
    stream_.finish();
    way();
    return stream_.read(gathers_ ? c_ : sum_);
  }

 private:
  kerf::Transfer make_transfer() const {
    return gathers_ ? kerf::Transfer::all_gather(job_, a_)
                    : kerf::Transfer::reduce_scatter(job_, c_, sum_);
  }

  kerf::Job job_;
  bool gathers_;
  Word k_;
  Word n_;
  kerf::Device device_ = kerf::Device::open();
  // lavapipe takes longer over a row.
  std::size_t rows_ = device_.info().api == kerf::Api::vulkan ? 512 : 2048;
  std::size_t part_ = rows_ * std::max(k_, n_) / static_cast<std::size_t>(job_.ranks());
  kerf::Kernel plain_ = compile_product(device_);
  kerf::Kernel signalling_ = compile_product(device_, true);
  kerf::Buffer<float> a_ = device_.buffer(noise(rows_ * k_, job_.rank()));
  kerf::Buffer<float> b_ = device_.buffer(noise(std::size_t{k_} * n_, 100 + job_.rank()));
  kerf::Buffer<float> c_ = device_.buffer<float>(rows_ * n_);
  kerf::Buffer<float> sum_ = device_.buffer<float>(part_);
  Floats terms_ = Floats(c_.size());
  kerf::Transfer cut_ = make_transfer();
  kerf::Transfer flagged_ = make_transfer();
  kerf::Stream stream_ = device_.stream();
};

}  // namespace

void products(const kerf::Job& job, bool gathers, const std::string& way, unsigned rounds) {
  Product product(job, gathers);
  std::map<std::string, std::function<void()>> ways{{"compute", [&] { product.compute(); }},
                                                    {"whole", [&] { product.whole(); }},
                                                    {"chunks", [&] { product.chunked(false); }},
                                                    {"flags", [&] { product.chunked(true); }}};
  if (way != "all") {
    require(ways.contains(way), "there is no way called " + way);
    std::vector<double> times(rounds);
    for (double& time : times) time = time_of(ways[way]);
    print(way, times);
    return print("bytes", {product.part_bytes()});
  }
  if (gathers) ways.erase("flags");
  const Floats wanted = product.result_of(ways["whole"]);
  std::map<std::string, std::function<double()>> timed;
  for (const auto& [name, run] : ways) {
    timed[name] = [&work = run] { return time_on_all(work); };
    if (name == "compute" || name == "whole") continue;
    const kerf::Transfer& transfer = product.transfer(name == "flags");
    double runs = 0;
    for (int tuning = 1; tuning != 0; ++runs) {
      require(product.result_of(run) == wanted, name + " gave other results");
      tuning = transfer.statistics().tuning ? 1 : 0;
      MPI_Allreduce(MPI_IN_PLACE, &tuning, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    run();
    const kerf::TransferStatistics last = transfer.statistics();
    print(name + "_tuned",
          {runs, static_cast<double>(last.chunk), static_cast<double>(last.launches)});
  }
  interleave(rounds, timed);
}

}  // namespace figures
