#include <vector>

#include "workload.hpp"

namespace bench {
namespace {

// The probe's calls around no device work.
class Host {
 public:
  unsigned count() const { return count_; }

  void untimed() {
    for (unsigned i = 0; i < batch; ++i) work();
  }

  void scope() {
    for (unsigned i = 0; i < batch; ++i) {
      const kerf::timing::Scope scope(stream_, key_);
      work();
    }
  }

  void key() {
    for (unsigned i = 0; i < batch; ++i, work()) kerf_probe_key(&op);
  }

  void record() {
    for (unsigned i = 0; i < batch; ++i, work()) kerf_probe_record(key_, 1000);
  }

 private:
  [[gnu::noinline]] void work() { count_ = count_ + 1; }

  volatile unsigned count_ = 0;
  kerf::timing::Stream stream_;
  kerf_key key_ = kerf_probe_key(&op);
};

void run_host(const Request& request) {
  Host host;
  run(request, host,
      {{"untimed", &Host::untimed},
       {"scope", &Host::scope},
       {"key", &Host::key},
       {"record", &Host::record}});
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  try {
    if (words.size() != 3) {
      throw std::runtime_error(
          "usage: dispatches vulkan|vulkan_barriers|opencl|host METHOD BATCHES");
    }
    const bench::Request request{words[1], static_cast<unsigned>(std::stoul(words[2]))};
    if (words[0] == "host") {
      bench::run_host(request);
    } else if (words[0] == "opencl") {
      bench::run_opencl(request);
    } else {
      bench::run_vulkan(request, words[0] == "vulkan_barriers");
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "dispatches: %s\n", error.what());
    return 1;
  }
}
