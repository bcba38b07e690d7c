// The instances of a pattern within some bounds. space.cpp says what they are.
#pragma once

#include <map>
#include <vector>

#include "ir/graph.hpp"
#include "patterns/check/proof/choices.hpp"
#include "patterns/syntax/rule.hpp"

namespace rewrite::proof {

/// On the shapes of free variables. No other tensor of the pattern has a higher rank, unless its op demands one.
struct Bounds {
  std::int64_t rank;
  std::int64_t least_size;
  std::int64_t most_size;
};

/// A tensor about which the pattern says nothing, or only that it is constant. It is an input of the graph, named by
/// its position among these.
struct FreeTensor {
  ValueId value;
  std::uint64_t site;
  std::string_view name;
  bool is_constant;
};

/// The ops that a rule has asked about, for the site of each free tensor.
using Producers = std::map<std::uint64_t, std::vector<const OpDef*>>;

struct Space {
  const Pattern& pattern;  ///< without named patterns, sums or products
  std::uint32_t slots;
  Bounds bounds;
  const Producers& producers;
  std::span<const Attr> numbers;  ///< the rule's own
};

/// Adds the instance that the choices lead to, and returns its root. Gives no id, or throws an `Error`, if they lead to
/// none. Throws `Unproved` if the pattern's instances can't be listed.
[[nodiscard]] NodeId add_instance(Graph& graph, const Space& space, Choices& choices, std::vector<FreeTensor>& free);

/// An op whose arguments are being chosen.
struct Draft {
  const OpDef& op;
  std::uint64_t site;
  std::vector<Attr> arguments;
  std::vector<Type> operands;  ///< those chosen so far
  Type first;                  ///< of its first tensor parameter, once that is chosen
  std::optional<DType> dtype;  ///< of the operands so far, apart from conditions and indices

  [[nodiscard]] const Attr& operator[](std::string_view name) const { return arguments[*op.find_param(name)]; }
  [[nodiscard]] std::uint64_t site_of(std::uint64_t part) const { return check::mixed(site, part); }
  [[nodiscard]] bool is_tosa() const { return op.vocabulary == Vocabulary::Tosa; }
};

/// A few of their own, and the rule's.
[[nodiscard]] std::vector<Attr> numbers_for(std::string_view name, const Space& space);
[[nodiscard]] Shape choose_shape(const Bounds& bounds, Choices& choices);
/// Of the dtypes for which `is_allowed` holds.
[[nodiscard]] DType choose_dtype(std::uint64_t site, std::string_view name, bool (*is_allowed)(DType),
                                 Choices& choices);
/// For a parameter that is no tensor, given all tensors, dtypes and earlier attributes. Leaves out values that type
/// inference would refuse, where that is easy. Gives nothing if there is no value left.
[[nodiscard]] std::optional<Attr> choose_attribute(const Draft& draft, std::size_t param, const Space& space,
                                                   Choices& choices);

}  // namespace rewrite::proof
