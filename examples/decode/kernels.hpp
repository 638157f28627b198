#pragma once

#include <vector>

#include "decode/model.hpp"
#include "support/gpu.hpp"

namespace decode {

class Kernels {
 public:
  explicit Kernels(example::Gpu& gpu);

  void dispatch(VkCommandBuffer commands, const Operation& op) const;

 private:
  const example::Gpu& gpu_;
  std::vector<VkPipeline> pipelines_;
};

}  // namespace decode
