// Making up the arguments of ops that are not tensors, and changing them.
#pragma once

#include <vector>

#include "patterns/check/mentions.hpp"
#include "patterns/check/sketch.hpp"

namespace rewrite::check {

class AttributeSource {
 public:
  AttributeSource(const Mentions& mentions, Random& random) : mentions_(mentions), random_(random) {}

  /// An argument that may suit an op whose first operand is an `x`. Tensors become new inputs of the sketch.
  [[nodiscard]] Attr guess(const Param& param, Type x, Sketch& sketch);
  /// Another value: a neighbour, a usual special case, a literal of the rule, or one of the `others` in the graph.
  [[nodiscard]] Attr changed(const Attr& old, const Param& param, const std::vector<Attr>& others);
  [[nodiscard]] DType any_dtype();
  /// Mostly of the same kind, which more ops take.
  [[nodiscard]] DType dtype_other_than(DType old);
  [[nodiscard]] std::int64_t any_size();

 private:
  [[nodiscard]] Attr guess_item(const Param& param, Type x, Sketch& sketch);
  [[nodiscard]] Shape guess_integers(const Param& param, Type x);
  [[nodiscard]] Attr changed_list(const Attr& old, const Param& param, const std::vector<Attr>& others);
  [[nodiscard]] std::int64_t changed_integer(std::int64_t old, const Param& param, const std::vector<Attr>& others);
  [[nodiscard]] double changed_float(double old, const Param& param, const std::vector<Attr>& others);
  [[nodiscard]] Attr any_string();

  const Mentions& mentions_;
  Random& random_;
};

/// The numbers among the arguments of a sketch's ops.
[[nodiscard]] std::vector<Attr> numbers_in(const Sketch& sketch);
/// The items of a list of ints, or nothing for any other attribute.
[[nodiscard]] std::optional<Shape> integers_of(const Attr& attr);

}  // namespace rewrite::check
