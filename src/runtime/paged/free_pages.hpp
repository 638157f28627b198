#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace kerf::detail {

using PageList = std::vector<std::uint32_t>;

// Hands out pages so that lists which grow by turns still lie in few runs.
class FreePages {
 public:
  explicit FreePages(std::size_t count);

  std::size_t count() const { return count_; }
  // There have to be enough.
  void grow(PageList& list, std::size_t size);
  void shrink(PageList& list, std::size_t size);

 private:
  // From the first page to the end. None touches another.
  std::map<std::size_t, std::size_t> runs_;
  std::size_t count_;
};

}  // namespace kerf::detail
