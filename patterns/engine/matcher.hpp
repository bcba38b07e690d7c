// Matching a pattern against a graph.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "patterns/engine/choices.hpp"
#include "patterns/engine/neighbourhood.hpp"
#include "patterns/syntax/syntax.hpp"

namespace rewrite {

/// Why a rule didn't apply at a node.
struct Miss {
  int progress = 0;  ///< how many parts of the pattern matched and clauses held; the closest miss has the most
  Span span;
  std::string text;
  bool is_reason = false;  ///< whether `text` is for the user, and not only for the rule's author
};

/// The values of a function's variables, by slot.
using Frame = std::span<Attr>;

/// What an attempt to apply a rule has looked at.
class Sight {
 public:
  /// Whether the outcome may depend on more than the root's `Neighbourhood`.
  bool went_outside = false;

  void note_match(const Graph& graph, NodeId node) {
    if (count_ < matched_.size() && !matched(graph, graph.op(node))) matched_[count_++] = node;
  }
  void forget_matches() { count_ = 0; }
  /// No id if no pattern has matched.
  [[nodiscard]] NodeId root() const { return count_ > 0 ? matched_.front() : NodeId(); }
  /// The first node of this op that the rule's pattern matched, if there is one.
  [[nodiscard]] NodeId matched(const Graph& graph, const OpDef& op) const {
    for (std::size_t i = 0; i < count_; ++i) {
      if (&graph.op(matched_[i]) == &op) return matched_[i];
    }
    return {};
  }

 private:
  std::array<NodeId, 16> matched_;  ///< they only lend their origins, so any further ops may go unnoted
  std::size_t count_ = 0;
};

class Interpreter;

/// Makes one attempt: where a pattern can match in several ways, it takes the one that `choices` says.
class Matcher {
 public:
  /// The interpreter runs the guards of named patterns. `miss` and `sight` may be null.
  Matcher(Interpreter& interpreter, Frame frame, Choices& choices, Miss* miss, Sight* sight);

  /// All bind the pattern's variables in the frame. `place` is that of the node, or of the one that makes the value.
  bool matches(const Pattern& pattern, const Attr& value, Place place = Place::Outside);
  /// For the pattern of a rule. If that has several roots, their values are put in `roots`.
  bool matches_rule(const Pattern& pattern, NodeId node, std::vector<ValueId>& roots);
  /// The values that match an `every`, whose anchor and shared names are bound.
  std::vector<ValueId> every_match(const Pattern& every);

 private:
  class Terms;

  [[nodiscard]] Matcher in(Frame frame) const { return {interpreter_, frame, choices_, miss_, sight_}; }
  bool matches_node(const Pattern& pattern, NodeId node, Place place);
  bool matches_each(const Pattern& pattern, const Attr& list);
  bool matches_parts(const Pattern& pattern, const Attr& value, Place place);
  bool matches_argument(const Pattern& pattern, NodeId node, std::size_t param, Place place);
  bool matches_through(const Pattern& pattern, const Attr& value);
  bool matches_named(const Pattern& pattern, const Attr& value, Place place);
  bool finish_named(const Pattern& pattern, Frame inner);
  const Pattern& choose_side(const Pattern& either);
  bool mismatch(const Pattern& pattern, const Attr& found, std::string_view wanted);
  void look_outside();

  // In match_terms.cpp.
  bool matches_terms(const Pattern& pattern, const Attr& value);
  bool matches_number(const Pattern& pattern, const Attr& value);
  [[nodiscard]] bool enlarges_reader(ValueId number) const;
  // In match_readers.cpp.
  bool matches_roots(const Pattern& pattern, ValueId first, std::vector<ValueId>& roots);

  Interpreter& interpreter_;
  const Graph& graph_;
  Frame frame_;
  Choices& choices_;
  Miss* miss_;
  Sight* sight_;
  NodeId reader_;  ///< the node whose argument is being matched
};

/// Whether the value holds the elements of its op's one operand, each once.
[[nodiscard]] bool only_rearranges(const Graph& graph, ValueId value);

/// A value for a message: a tensor shows as its type, and a long list is cut short.
[[nodiscard]] std::string describe(const Graph& graph, const Attr& value);

}  // namespace rewrite
