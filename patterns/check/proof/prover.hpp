// Compares the two sides of a rule exactly, one instance at a time.
#pragma once

#include <map>
#include <unordered_set>

#include "patterns/check/proof/meaning.hpp"
#include "patterns/check/proof/open_rule.hpp"
#include "patterns/check/proof/solver.hpp"
#include "patterns/check/trial.hpp"

namespace rewrite::proof {

/// Thrown with a counterexample that the evaluator has confirmed.
struct Refuted {
  check::Counterexample counterexample;
};

/// The rule, and what all attempts to prove it share.
struct Task {
  const check::Subject& subject;
  const Library& library;
  std::uint64_t seed;
  std::int64_t most_work;
  std::int64_t spare_work;    ///< up to which it does more than a proof needs
  std::int64_t solver_steps;  ///< for each question
  Producers producers;
  std::int64_t work = 0;  ///< so far; a unit takes some nanoseconds, but the count is the same on any machine
};

/// Its functions throw `Refuted`, `Unproved` and `NewProducer`.
class Prover {
 public:
  Prover(Task& task, OpenRule& rule) : task_(task), rule_(rule), terms_(task.seed) {}

  /// Tries the instance that the choices lead to, if there is one. If the rule fires, returns the lowest bit and a bit
  /// for each op that it builds, some of which share one; if it misses, 0.
  std::optional<std::uint64_t> examine(const Bounds& bounds, Choices& choices);
  /// Has the solver answer the questions that are still open: all, or as many as make whole batches.
  void settle(bool wholly);

  /// What the latest instance took, apart from the solver's questions, which later ones mostly share.
  [[nodiscard]] std::int64_t usual_work() const { return usual_work_; }
  [[nodiscard]] bool used_solver() const { return !asked_.empty(); }

 private:
  struct Built {
    NodeId root;
    std::size_t target = 0;
    std::vector<FreeTensor> free;
  };

  Built build(Graph& graph, const Bounds& bounds, Choices& choices);
  const Tensor& variables(std::uint64_t site, Type type);
  void compare(const Built& built, std::span<const Attr> replacement, const Bounds& bounds, const Choices& choices);
  void claim(Term a, Term b, const Conditions& conditions, const Bounds& bounds, const Choices& choices);
  /// Looks for a counterexample in an instance, with these values for some of its variables.
  [[noreturn]] void give_up(std::string_view reason, const Bounds& bounds, Choices choices,
                            const std::map<const TermData*, Attr>& values = {});

  Task& task_;
  OpenRule& rule_;
  std::int64_t usual_work_ = 0;
  Terms terms_;
  Graph graph_;  ///< many instances share it, and so its inferred types
  std::map<std::pair<std::uint64_t, std::size_t>, Tensor> variables_;
  /// For pairs of terms that are or will be shown equal, the assumptions that this took.
  std::map<std::pair<const TermData*, const TermData*>, std::vector<Term>> claimed_;
  std::unordered_set<std::string> asked_;
  std::vector<Question> open_;
  std::vector<std::pair<Bounds, Choices>> open_instances_;
  std::size_t settled_ = 0;
};

}  // namespace rewrite::proof
