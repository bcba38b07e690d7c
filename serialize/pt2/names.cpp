#include "serialize/pt2/names.hpp"

#include <algorithm>

#include "ir/support/words.hpp"

namespace rewrite::pt2 {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

/// Python's keywords, and the names that the generated code needs itself.
bool is_reserved(std::string_view name) {
  return is_among(name, {"False", "None",     "True",      "and",    "as",   "assert", "async",  "await",    "break",
                         "class", "continue", "def",       "del",    "elif", "else",   "except", "finally",  "for",
                         "from",  "global",   "if",        "import", "in",   "is",     "lambda", "nonlocal", "not",
                         "or",    "pass",     "raise",     "return", "try",  "while",  "with",   "yield",    "self",
                         "torch", "pytree",   "fx_pytree", "inf",    "nan"});
}

}  // namespace

std::string Names::fresh(const std::string& wish) {
  std::string name = wish;
  while (!claim(name)) name = wish + "_" + std::to_string(++repeats_[wish]);
  return name;
}

std::string python_name(std::string_view text) {
  std::string name(text);
  std::ranges::replace_if(name, [](char c) { return !is_word_character(c); }, '_');
  if (name.empty() || is_digit(name.front())) name.insert(0, "x");
  return is_reserved(name) ? name + "_" : name;
}

bool is_module_path(std::string_view text) {
  return !text.empty() && !text.starts_with('.') && !text.ends_with('.') && text.find("..") == std::string_view::npos &&
         std::ranges::all_of(text, [](char c) { return is_word_character(c) || c == '.'; });
}

}  // namespace rewrite::pt2
