// Every rank runs these, and the first prints lines of a name and its figures.
#pragma once

#include "options/figures.hpp"

namespace figures {

// `played` workers sleep on the device for as long as their speed says.
void stealing(const kerf::Job& job, bool played, std::size_t items_each, unsigned rounds);
void simulated(std::size_t workers, std::size_t items_each, unsigned rounds);
// With a way, it runs only that, for `kerf run` to watch.
void products(const kerf::Job& job, bool gathers, const std::string& way, unsigned rounds);

// From when all ranks are there until the last has done it.
double time_on_all(const std::function<void()>& work);

}  // namespace figures
