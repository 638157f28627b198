#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace kerf::cli {

// Empty if it is no terminal. COLUMNS goes before what the terminal says.
std::optional<std::size_t> terminal_columns(int descriptor);

// The columns for text there: those of a narrow terminal, and otherwise always the same.
std::size_t output_width(const std::optional<std::string>& path);
std::size_t error_width();

// To standard output if there is no path. A file is replaced whole or not at all. Throws Error.
void write_output(const std::optional<std::string>& path, std::string_view text);

// These go to standard error, where a failure to write has nowhere to be reported.
void print_error_stream(std::string_view text);
void print_message(std::string_view text);
// A message that keeps its line breaks.
void print_lines(std::string_view text);
void print_warnings(std::span<const std::string> warnings);

}  // namespace kerf::cli
