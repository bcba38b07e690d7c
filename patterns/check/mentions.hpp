// What a rule and the functions that it calls mention, which tells where its special cases lie.
#pragma once

#include <string_view>
#include <vector>

#include "patterns/syntax/rule.hpp"

namespace rewrite::check {

/// Each list is in order of appearance, without repeats.
struct Mentions {
  std::vector<Attr> numbers;
  std::vector<Attr> strings;
  std::vector<DType> dtypes;
  std::vector<std::string_view> features;  ///< asked about with `has`, in the `phase` line too
  std::vector<std::string_view> sizes;     ///< the settings that it reads, if they default to an int
  std::vector<const OpDef*> matched;       ///< in the pattern, or after an `is`
  std::vector<const OpDef*> built;
  bool builds_any_op = false;  ///< through `expand` or `substitute`
  bool looks_around = false;   ///< at the readers of a value, or at whether it is an output
};

[[nodiscard]] Mentions mentions_of(const Rule& rule);
[[nodiscard]] Mentions mentions_of(const Function& function);

}  // namespace rewrite::check
