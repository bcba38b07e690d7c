// Applies a rule to one instance, and compares the two graphs on several inputs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "patterns/check/subject.hpp"
#include "patterns/check/values.hpp"
#include "patterns/engine/matcher.hpp"

namespace rewrite::check {

struct Counterexample {
  Sketch sketch;
  Graph given;
  std::vector<Tensor> inputs;
  std::optional<Graph> rewritten;  ///< none if applying the rule is an error
  std::string fault;               ///< as "changes the result: ..."
  /// For each input, a short way to write its contents, as `{random 1 in 0..2}`, or else nothing.
  std::vector<std::string> spellings;
};

struct Trial {
  enum class Outcome : std::uint8_t {
    Invalid,  ///< the instance doesn't type-check, or runs on no input
    Missed,
    Opaque,  ///< the rule fired, but an op has no definition to run
    Agreed,
    Failed,
  };

  Outcome outcome = Outcome::Invalid;
  std::int64_t work = 0;  ///< about how many elements it handled, which unlike time is the same on every run
  std::optional<Counterexample> counterexample;
};

struct TrialOptions {
  std::int64_t most_elements;
  int input_sets = 0;  ///< the example's values or plain ones, and then unusual ones
  Miss* miss = nullptr;
  /// A further set of inputs in each of these. With no set at all, the outcome is `Opaque` if the rule fires.
  std::span<const Style> styles;
  bool repairs = false;  ///< whether leaves may be resized to make the sketch type-check
};

/// Fits the sketch's arguments to its shapes, as `build` does.
[[nodiscard]] Trial run_trial(const Subject& subject, const Library& library, Sketch& sketch,
                              const TrialOptions& options, Random& random);

}  // namespace rewrite::check
