// What differs between operating systems.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "trace/records.hpp"

namespace kerf::probe {

inline trace::Time now() noexcept { return std::chrono::steady_clock::now(); }

// How much processor time the calling thread has had.
trace::Duration thread_time() noexcept;

// Makes a system call; `this_thread` remembers the answer.
trace::ThreadId system_thread_id() noexcept;
bool is_main_thread() noexcept;
// After `pthread_exit` in main, a process lives for as long as any of its threads.
bool is_last_thread() noexcept;
std::string process_name();
// It may be a link.
std::string own_executable();

// Starts a detached thread that takes none of the program's signals.
void start_background_thread(std::function<void()> work);

// Prints "kerf: <text>" past the program's own buffers.
void say(std::string_view text) noexcept;

}  // namespace kerf::probe
