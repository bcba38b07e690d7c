// Mechanical mistakes in a rule: a dropped guard, another literal or operator, swapped arguments, another op.
#pragma once

#include <cstddef>
#include <deque>
#include <string>

#include "patterns/library.hpp"

namespace rewrite::bench {

/// A copy of a rule and of the functions that it calls, with one edit.
class Mutant {
 public:
  /// Edits are numbered from 0. With a number that is too large, the copy is left as it is.
  Mutant(const Rule& original, std::size_t edit, const OpTable& ops);
  Mutant(const Mutant&) = delete;
  Mutant& operator=(const Mutant&) = delete;

  Rule rule;
  std::deque<Function> helpers;
  std::size_t own_edits = 0;  ///< how many edits its own text has room for; they come first
  std::size_t edits = 0;
  std::string description;  ///< with the place
};

}  // namespace rewrite::bench
