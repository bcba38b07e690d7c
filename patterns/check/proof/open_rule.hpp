// A copy of a rule that can't see past its pattern. What it asks about the rest of the graph gets every answer in turn,
// so that what is proved of it holds wherever the pattern stands.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "patterns/check/proof/space.hpp"
#include "patterns/engine/builtins.hpp"

namespace rewrite::proof {

/// Thrown when the rule asks whether an op makes a free tensor, and the space has no instances in which it does.
struct NewProducer {
  std::uint64_t site;
  const OpDef* op;
};

/// Whether the definition of an op may refuse operands that aren't constant, as those of a proof never are.
[[nodiscard]] bool needs_constants(const Function& definition);

class OpenRule {
 public:
  /// If `guesses`, guards that look past the pattern are dropped, and other such conditions get both answers. That
  /// makes far fewer instances, but also some on which the rule would never fire.
  OpenRule(const Rule& rule, bool guesses);
  OpenRule(const OpenRule&) = delete;
  OpenRule& operator=(const OpenRule&) = delete;

  struct Setting {
    const Capabilities& target;
    const std::vector<FreeTensor>& free;
    const Producers& producers;
    Choices& choices;
  };

  /// The replacement, if the rule fires. Throws `NewProducer`, `Unproved`, or the rule's own `Error`.
  std::optional<Attr> apply(Graph& graph, NodeId root, const Setting& setting, std::int64_t& steps);

  [[nodiscard]] bool has_guesses() const { return has_guesses_; }
  /// Whether its pattern has sums or products, of which the space has one grouping.
  [[nodiscard]] bool has_terms() const { return has_terms_; }
  [[nodiscard]] Space space(const Bounds& bounds, const Producers& producers) const {
    return {plain_pattern_, slots_, bounds, producers, numbers_};
  }

 private:
  void open(Function& function);
  void open(Pattern& pattern);
  void open(Expr& expr);
  void open_condition(Expr& condition);
  const Function* opened(const Function& function);
  Expr intercepted(const Expr& original, std::vector<Expr> arguments);

  static Attr intercept(Builder& builder, Arguments arguments);
  Attr answer(const Expr& original, Builder& builder, Arguments arguments);
  Attr answer_builtin(const Builtin& builtin, Builder& builder, Arguments arguments);
  bool guess(const void* question, Arguments arguments);
  /// Throws unless the op that makes the value is the same in every graph that the instance stands for.
  void require_known_op(const Graph& graph, ValueId value) const;
  void look_into(const Graph& graph, const Pattern& pattern, const Attr& value) const;

  struct Guess {
    const void* question;
    std::vector<Attr> arguments;
    bool answer;
  };

  bool guesses_;
  bool has_guesses_ = false;
  bool has_terms_ = false;
  Rule rule_;
  Pattern plain_pattern_;
  std::uint32_t slots_;
  std::map<const Function*, Function> functions_;
  std::deque<Expr> originals_;  ///< of the expressions that are intercepted
  std::vector<Attr> numbers_;   ///< in the rule's own text
  const Setting* setting_ = nullptr;
  std::vector<Guess> guessed_;
};

}  // namespace rewrite::proof
