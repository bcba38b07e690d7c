// Matching a pattern against a graph.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "patterns/syntax.hpp"

namespace rewrite {

/// Why a rule didn't apply at a node.
struct Miss {
  int progress = 0;  ///< how many parts of the pattern matched and clauses held; the closest miss has the most
  Span span;
  std::string text;
  bool is_reason = false;  ///< whether the rule's author wrote `text` for the user
};

/// The values of a function's variables, by slot.
using Frame = std::span<Attr>;

class Matcher {
 public:
  /// `order` says which commutative ops have their operands swapped. `miss` and `matched` may be null.
  Matcher(const Graph& graph, Frame frame, std::uint32_t order, Miss* miss, std::vector<NodeId>* matched)
      : graph_(graph), frame_(frame), order_(order), miss_(miss), matched_(matched) {}

  /// Both bind the pattern's variables in the frame.
  bool matches(const Pattern& pattern, const Attr& value);
  bool matches_node(const Pattern& pattern, NodeId node);

 private:
  bool matches_each(const Pattern& pattern, const Attr& list);
  bool matches_parts(const Pattern& pattern, const Attr& value);
  bool mismatch(const Pattern& pattern, const Attr& found, std::string_view wanted);

  const Graph& graph_;
  Frame frame_;
  std::uint32_t order_;
  Miss* miss_;
  std::vector<NodeId>* matched_;
};

/// A value for a message: a tensor shows as its type, and a long list is cut short.
[[nodiscard]] std::string describe(const Graph& graph, const Attr& value);

}  // namespace rewrite
