// Redirects calls between the shared libraries of this process, by rewriting their import tables.
//
// Unlike LD_PRELOAD, it leaves every other program alone, reaches libraries that were opened
// privately, and can tell two copies of one library apart. Outside Linux it finds no library.
#pragma once

#include <string>
#include <vector>

namespace kerf::ggml {

// The program and each library that it has loaded. The program's own path is empty.
std::vector<std::string> loaded_objects();

// What the object or one of its dependencies exports, or null.
void* exported_by(const std::string& object, const char* name);
// The path of the object that holds the address, or nothing if none does.
std::string object_holding(const void* address);
// The function that the object reaches when it calls `name`, or null if it imports no such.
void* imported_by(const std::string& object, const char* name);
// Says whether it could.
bool redirect(const std::string& object, const char* name, void* to);

}  // namespace kerf::ggml
