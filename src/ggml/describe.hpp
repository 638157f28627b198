// What a report calls ggml's ops, and the least work that each has to do.
#pragma once

#include <span>

#include "ggml/abi.hpp"
#include "trace/records.hpp"

namespace kerf::ggml {

// A node, and those after it that the back end fused with it.
using Group = std::span<const Tensor* const>;

// Tells apart any two groups that `describe` does, with no string work.
std::uint64_t fingerprint(Group group);
// All but the id. The name is empty if the group holds only views.
trace::Scope describe(const Library& ggml, Group group);

// How many columns the graph's first matrix product takes, which in llama.cpp are tokens. Else 0.
std::int64_t columns_of(const Library& ggml, Group graph);

}  // namespace kerf::ggml
