// Asks Z3 about terms whose prints differ.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "patterns/check/proof/terms.hpp"

namespace rewrite::proof {

/// Whether two terms can differ while some assumptions hold. Questions that differ only in their variables mostly have
/// the same text.
struct Question {
  std::string text;             ///< in SMT-LIB; empty if it can't be put there
  std::vector<Term> variables;  ///< in the order of `readings`
  std::string readings;         ///< commands that print their values
  std::vector<Term> assumed;    ///< those of the assumptions that it holds
};

/// Keeps only the assumptions that are about the variables of `a` and `b` alone.
[[nodiscard]] Question question_about(Term a, Term b, std::span<const Term> assumptions);

struct Answers {
  bool has_solver = true;
  std::size_t settled = 0;  ///< how many of the questions, from the first, are about equal terms
  /// If the terms of the next one can differ, values of its variables for which they do.
  std::optional<std::vector<Attr>> values;
  std::int64_t steps = 0;  ///< as Z3 counts its own work
};

/// Runs `z3` from `PATH`, and gives it `most_steps` for each question.
[[nodiscard]] Answers ask_solver(std::span<const Question> questions, std::int64_t most_steps);

}  // namespace rewrite::proof
