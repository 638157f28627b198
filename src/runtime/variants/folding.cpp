#include "runtime/variants/folding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "runtime/source.hpp"

namespace kerf::detail {
namespace {

using Tokens = std::span<const std::string_view>;

std::size_t past(std::string_view text, std::size_t at, std::string_view end, bool escapes) {
  while (at < text.size() && !text.substr(at).starts_with(end))
    at += escapes && text[at] == '\\' ? 2U : 1U;
  return std::min(at + end.size(), text.size());
}

// A string or a whole directive is one token, and a comment none.
std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
    const std::string_view next = text.substr(at, 2);
    end = at + 1;
    if (next == "//" || next == "/*") {
      end = next == "//" ? past(text, at, "\n", true) : past(text, at + 2, "*/", false);
      continue;
    }
    if (std::isspace(static_cast<unsigned char>(next[0])) != 0) continue;
    if (next[0] == '#') end = past(text, end, "\n", true);
    if (next[0] == '"' || next[0] == '\'') end = past(text, end, next.substr(0, 1), true);
    if (next == "::") ++end;
    const bool is_number = std::isdigit(static_cast<unsigned char>(next[0])) != 0;
    while (in_name(next[0]) && end < text.size() &&
           (in_name(text[end]) || (is_number && text[end] == '\'')))
      ++end;
    tokens.push_back(text.substr(at, end - at));
  }
  return tokens;
}

bool has(Tokens tokens, std::string_view token) {
  return std::find(tokens.begin(), tokens.end(), token) != tokens.end();
}

// For the function whose name follows these. A helper may have the kernel's name.
bool is_kernel(Tokens before) {
  const auto start = std::find_if(before.rbegin(), before.rend(), [](std::string_view token) {
    return token == ";" || token == "{" || token == "}";
  });
  const Tokens head(start.base(), before.end());
  return has(head, "kernel") || has(head, "__kernel") || has(head, "__global__");
}

// Leaves `rest` after the bracket that ends the list.
std::vector<Tokens> split_parameters(Tokens& rest) {
  std::vector<Tokens> all;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t at = 0; at < rest.size(); ++at) {
    const char sign = rest[at][0];
    if (depth == 0 && (sign == ',' || sign == ')')) {
      all.push_back(rest.subspan(start, at - start));
      start = at + 1;
      if (sign == ')') break;
    }
    depth += sign == '(' || sign == '[' || sign == '<'   ? 1
             : sign == ')' || sign == ']' || sign == '>' ? -1
                                                         : 0;
  }
  rest = rest.subspan(start);
  return all;
}

// Metal's [[attribute]] with all after it, or nothing.
Tokens attribute_of(Tokens parameter) {
  return {std::adjacent_find(parameter.begin(), parameter.end(),
                             [](auto a, auto b) { return a == "[" && b == "["; }),
          parameter.end()};
}

// Those that a launch gives, by their place. Empty where a macro or a directive may hide some.
std::map<std::size_t, Tokens> places_of(const std::vector<Tokens>& parameters) {
  std::map<std::size_t, Tokens> places;
  for (const Tokens& parameter : parameters) {
    const Tokens attribute = attribute_of(parameter);
    if (parameter.size() < 2 ||
        std::any_of(parameter.begin(), parameter.end(), [](auto token) { return token[0] == '#'; }))
      return {};
    if (has(parameter, "threadgroup") || (!attribute.empty() && !has(attribute, "buffer")))
      continue;
    std::size_t place = places.size();
    if (!attribute.empty()) {
      if (attribute.size() != 8 || std::isdigit(static_cast<unsigned char>(attribute[4][0])) == 0)
        return {};
      place = std::strtoul(std::string(attribute[4]).c_str(), nullptr, 0);
    }
    places[place] = parameter.first(parameter.size() - attribute.size());
  }
  return places;
}

// Through a union, since the parameter's type may be any of that size.
std::string variable_for(Tokens declaration, const backend::Constant& constant) {
  std::string type;
  for (const std::string_view token : declaration.first(declaration.size() - 1)) {
    if (token != "&" && token != "constant" && token != "__grid_constant__")
      type.append(token) += ' ';
  }
  const char* const word = constant.bytes == 1   ? "char"
                           : constant.bytes == 2 ? "short"
                           : constant.bytes == 4 ? "int"
                                                 : "long";
  return fmt::format(
      " union {{ unsigned {0} kerf_bits; {1}kerf_value; }} kerf_constant_{2} = {{{3:#x}U}};"
      " {1}{4} = kerf_constant_{2}.kerf_value;",
      word, type, constant.parameter, constant.bits, declaration.back());
}

}  // namespace

std::string fold_source(std::string_view text, std::string_view kernel,
                        std::span<const backend::Constant> constants, std::size_t parameters) {
  kernel = kernel.substr(0, kernel.find('<'));
  if (const std::size_t scope = kernel.rfind(':'); scope != std::string_view::npos)
    kernel.remove_prefix(scope + 1);
  const std::vector<std::string_view> tokens = tokens_of(text);
  std::map<const char*, std::string> insertions;
  // Every definition, since a condition may choose among several.
  for (std::size_t at = 1; at + 1 < tokens.size(); ++at) {
    if (tokens[at] != kernel || tokens[at + 1] != "(" || !is_kernel(Tokens(tokens).first(at)))
      continue;
    Tokens rest = Tokens(tokens).subspan(at + 2);
    const std::map<std::size_t, Tokens> places = places_of(split_parameters(rest));
    if (rest.empty() || rest[0] != "{" || places.size() != parameters) continue;
    for (const backend::Constant& constant : constants) {
      const auto found = places.find(constant.parameter);
      if (found == places.end()) continue;
      const Tokens declaration = found->second;
      if (has(declaration, "*") || !in_name(declaration.back()[0])) continue;
      insertions[declaration.back().data()] = "kerf_given_";
      insertions[rest[0].data() + 1] += variable_for(declaration, constant);
    }
  }
  if (insertions.empty()) {
    throw Error(
        Cause::unsupported,
        "the kernel's head is not written out in the source, free of macros and directives");
  }
  std::string made;
  const char* copied = text.data();
  for (const auto& [place, inserted] : insertions) {
    made.append(copied, place) += inserted;
    copied = place;
  }
  return made.append(copied, text.data() + text.size());
}

}  // namespace kerf::detail
