#pragma once

#include <string>

namespace kerf {

// A C++ symbol as it was written; any other name as it is.
std::string demangle(const std::string& name);

}  // namespace kerf
