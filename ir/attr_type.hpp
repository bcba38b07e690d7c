// The types of op parameters and of expressions in rules, such as `int[]` and `tensor?`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/attr.hpp"

namespace rewrite {

struct AttrType {
  /// A `Number` is a bool, an int or a float, and keeps its kind. An `Operand` is a tensor or a number.
  enum class Base : std::uint8_t { Any, Bool, Int, Float, Number, DType, String, Tensor, Operand, Graph };

  Base base = Base::Any;
  std::uint8_t depth = 0;  ///< how many lists enclose the base
  bool optional = false;
  bool optional_items = false;  ///< as in `tensor?[]`

  [[nodiscard]] bool is(Base wanted) const { return base == wanted && depth == 0; }
  [[nodiscard]] AttrType list() const { return {base, static_cast<std::uint8_t>(depth + 1), false, optional}; }
  [[nodiscard]] AttrType item() const {
    return {base, static_cast<std::uint8_t>(depth > 0 ? depth - 1 : 0), depth == 1 && optional_items, optional_items};
  }
  friend bool operator==(AttrType, AttrType) = default;
};

[[nodiscard]] std::optional<AttrType::Base> parse_base_type(std::string_view name);
[[nodiscard]] std::string to_string(AttrType type);

[[nodiscard]] constexpr unsigned kind_bit(Attr::Kind kind) { return 1U << static_cast<unsigned>(kind); }

/// A bit for each kind of attribute that is of this type.
[[nodiscard]] constexpr unsigned kinds_of(AttrType::Base base) {
  using enum Attr::Kind;
  constexpr unsigned kNumbers = kind_bit(Bool) | kind_bit(Int) | kind_bit(Float);
  switch (base) {
    case AttrType::Base::Bool: return kind_bit(Bool);
    case AttrType::Base::Int: return kind_bit(Int);
    case AttrType::Base::Float: return kind_bit(Float);
    case AttrType::Base::Number: return kNumbers;
    case AttrType::Base::DType: return kind_bit(DType);
    case AttrType::Base::String: return kind_bit(String);
    case AttrType::Base::Tensor: return kind_bit(Value);
    case AttrType::Base::Operand: return kNumbers | kind_bit(Value);
    case AttrType::Base::Graph: return kind_bit(Region);
    case AttrType::Base::Any: break;
  }
  return ~0U;
}

[[nodiscard]] bool is_list_of(const Attr& attr, AttrType item);

/// Whether `attr` is of this type exactly.
[[nodiscard]] inline bool conforms(const Attr& attr, AttrType type) {
  if (attr.is_none() && type.optional) return true;
  if (type.depth > 0) return is_list_of(attr, type.item());
  return (kinds_of(type.base) & kind_bit(attr.kind())) != 0;
}

/// `attr` as this type, if there is a harmless way: an int serves as a float, 0 and 1 as bools and the reverse, and a
/// lone int as a list of one, as in PyTorch.
[[nodiscard]] std::optional<Attr> converted(const Attr& attr, AttrType type);

}  // namespace rewrite
