// Runs a graph on terms in place of numbers.
#pragma once

#include <bit>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/graph.hpp"
#include "patterns/check/proof/terms.hpp"

namespace rewrite::proof {

/// A tensor of terms is an i64 tensor of their addresses, so that the evaluator's own kernels can move them.
[[nodiscard]] inline Term term_at(const Tensor& terms, std::int64_t i) {
  return std::bit_cast<Term>(terms.data<std::int64_t>()[i]);
}

template <typename TermAt>
[[nodiscard]] Tensor tensor_of_terms(const Shape& shape, const TermAt& term_of) {
  Tensor terms = Tensor::allocate(Type(DType::I64, shape));
  std::int64_t i = 0;
  for (std::int64_t& element : terms.mutable_data<std::int64_t>()) element = std::bit_cast<std::int64_t>(term_of(i++));
  return terms;
}

/// When two graphs have results. The original's conditions are assumed, and the replacement's must follow from them.
class Conditions {
 public:
  bool in_original = true;
  bool has_elements = true;
  /// Not where the original stands for other groupings too, which overflow on other inputs.
  bool may_assume_no_overflow = true;
  std::vector<Term> assumed;
  std::vector<Term> required;

  void require(Term condition);
  /// Returns the value, which must lie within the dtype.
  Term checked(Term value, DType dtype);
  /// A core op's result. Integers wrap, but an original that overflows 32 bits or more has no one answer.
  Term stored(Term value, DType dtype);
  [[nodiscard]] bool assumes(Term condition) const { return assumed_set_.contains(condition.data); }

 private:
  std::unordered_set<const TermData*> assumed_set_;
};

/// One node that is being run.
struct Site : Call {
  Terms& terms;
  Conditions& conditions;
  DType dtype;  ///< of its first result

  /// For a float to be finite. That is no failure, so it doesn't matter where the results have no elements.
  void require_domain(Term condition) const {
    if (conditions.has_elements) conditions.require(condition);
  }
  [[nodiscard]] Term number(const Attr& value) const { return terms.number(value); }
  /// As an element of the result.
  [[nodiscard]] Term element(const Attr& value) const;
  /// A hash of the op, its attributes and its dtype.
  [[nodiscard]] std::uint64_t name() const;
};

using ElementFunction = Term (*)(const Site&, Term a, Term b, Term c);

/// Null unless the op computes each element by itself. Operands that it doesn't have are no terms.
[[nodiscard]] ElementFunction element_function(const OpDef& op);
/// One element of `quantize`, `dequantize` or `tosa.rescale`, given what may differ between channels.
[[nodiscard]] Term converted_code(const Site& site, Term x, const Attr& scale, const Attr& zero_or_shift);

/// TOSA's `apply_scale`, followed by the op's output zero point and saturation.
[[nodiscard]] Term scaled_code(const Site& site, Term value, std::int64_t multiplier, std::int64_t shift,
                               bool rounds_twice);

class Meaning {
 public:
  Meaning(Graph& graph, Terms& terms) : graph_(graph), terms_(terms) {}

  void bind(ValueId input, Tensor terms) { known_[input.index] = std::move(terms); }
  /// Adds the definitions of ops to the graph. An op that has no exact meaning here is an unknown function.
  Tensor of(ValueId value);

  Conditions conditions;

 private:
  std::vector<Tensor> run(NodeId node);

  Graph& graph_;
  Terms& terms_;
  std::unordered_map<std::uint32_t, Tensor> known_;
};

}  // namespace rewrite::proof
