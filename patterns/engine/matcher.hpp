// Matching a pattern against a graph.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.hpp"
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

class Matcher {
 public:
  /// `order` says which commutative ops have their operands swapped. `miss` and `sight` may be null.
  Matcher(const Graph& graph, Frame frame, std::uint32_t order, Miss* miss, Sight* sight)
      : graph_(graph), frame_(frame), order_(order), miss_(miss), sight_(sight) {}

  /// Both bind the pattern's variables in the frame. `place` is that of the node, or of the one that makes the value.
  bool matches(const Pattern& pattern, const Attr& value, Place place = Place::Outside);
  bool matches_node(const Pattern& pattern, NodeId node, Place place);

 private:
  bool matches_each(const Pattern& pattern, const Attr& list);
  bool matches_parts(const Pattern& pattern, const Attr& value, Place place);
  bool matches_argument(const Pattern& pattern, NodeId node, std::size_t param, Place place);
  bool mismatch(const Pattern& pattern, const Attr& found, std::string_view wanted);
  void look_outside();

  const Graph& graph_;
  Frame frame_;
  std::uint32_t order_;
  Miss* miss_;
  Sight* sight_;
};

/// A value for a message: a tensor shows as its type, and a long list is cut short.
[[nodiscard]] std::string describe(const Graph& graph, const Attr& value);

}  // namespace rewrite
