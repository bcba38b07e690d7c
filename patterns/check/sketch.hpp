// A small graph in a form that is easy to change, and that need not type-check until it is built.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"
#include "patterns/check/random.hpp"

namespace rewrite::check {

/// The most nodes that a rule's root may depend on in an example.
constexpr std::size_t kMostSteps = 256;

/// An op, or else a leaf: an input or a constant.
struct Step {
  const OpDef* op = nullptr;
  std::vector<Attr> arguments;  ///< one for each parameter; a tensor is a `reference`
  std::vector<Type> types;      ///< for an op, as of the last build
  Tensor contents;              ///< a model for a leaf's values, of any type; an input may have none
  Symbol name;
  bool is_constant = false;
  bool has_other_use = false;  ///< whether the graph returns its results; for the root, see `unused_results`

  [[nodiscard]] bool is_leaf() const { return op == nullptr; }
  /// Null if it has no such parameter.
  [[nodiscard]] Attr* argument(std::string_view param);
};

/// How an argument names one result of a step.
[[nodiscard]] ValueId reference(std::size_t step, std::size_t result = 0);
[[nodiscard]] std::size_t step_of(ValueId reference);

struct Sketch {
  std::vector<Step> steps;  ///< when tidy, each comes after its operands
  std::size_t root = 0;     ///< where the rule is applied
  /// A bit for each of the root's first results that the graph doesn't return. Other steps may read them.
  std::uint64_t unused_results = 0;
  /// Which of the sets of target features that the rule may meet is in force.
  std::size_t target = 0;

  [[nodiscard]] Type type(ValueId reference) const;
  ValueId add(Step step);
  ValueId add_input(Type type) { return add({.types = {type}}); }
  /// Drops the steps that neither the root nor an output needs, and sorts the others.
  void tidy();
  [[nodiscard]] std::uint64_t fingerprint() const;
};

/// The node and all that it depends on. Throws past `kMostSteps`.
[[nodiscard]] Sketch sketch_of(const Graph& graph, NodeId root);
/// The same with its siblings and readers: all that is connected to it, as far as `kMostSteps` allows.
[[nodiscard]] Sketch sketch_around(const Graph& graph, NodeId root);

/// A sketch that type-checks. The graph's first outputs are those of the root's results that it returns.
struct Instance {
  Graph graph;
  NodeId root;
  std::vector<Tensor> models;  ///< `Step::contents` for each input
};

/// Nothing if it doesn't type-check, or has a tensor of more than `most_elements`. Arguments that follow from the
/// shapes, such as a view's, are first made to fit, in the sketch too.
[[nodiscard]] std::optional<Instance> build(Sketch& sketch, std::int64_t most_elements, Random& random);
/// For a sketch that has been built before.
[[nodiscard]] Instance rebuilt(Sketch sketch);

}  // namespace rewrite::check
