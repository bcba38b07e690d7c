#include "ir/attr_type.hpp"

#include <algorithm>
#include <array>

namespace rewrite {
namespace {

using Base = AttrType::Base;

constexpr std::array<std::string_view, 10> kBaseNames{"any",   "bool",   "int",    "float",   "number",
                                                      "dtype", "string", "tensor", "operand", "graph"};

}  // namespace

std::optional<Base> parse_base_type(std::string_view name) {
  const auto* found = std::find(kBaseNames.begin(), kBaseNames.end(), name);
  if (found == kBaseNames.end()) return std::nullopt;
  return static_cast<Base>(found - kBaseNames.begin());
}

std::string to_string(AttrType type) {
  std::string text(kBaseNames[static_cast<std::size_t>(type.base)]);
  if (type.optional_items && type.depth > 0) text += "?";
  for (int i = 0; i < type.depth; ++i) text += "[]";
  return type.optional ? text + "?" : text;
}

bool is_list_of(const Attr& attr, AttrType item) {
  if (!attr.is_list()) return false;
  if (item.depth > 0) return std::ranges::all_of(attr.list(), [&](const Attr& each) { return conforms(each, item); });
  return (attr.item_kinds() & ~kinds_of(item.base) & ~(item.optional ? kind_bit(Attr::Kind::None) : 0)) == 0;
}

std::optional<Attr> converted(const Attr& attr, AttrType type) {
  if (conforms(attr, type)) return attr;
  if (type.is(Base::Float) && attr.is_number()) return attr.real();
  if (type.is(Base::Int) && attr.is_bool()) return attr.boolean() ? 1 : 0;
  if (type.is(Base::Bool) && (attr == Attr(0) || attr == Attr(1))) return attr == Attr(1);
  if (type.depth == 1 && type.base == Base::Int && attr.is_int()) return std::vector<Attr>{attr};
  if (type.depth == 0 || !attr.is_list()) return std::nullopt;
  std::vector<Attr> items;
  for (const Attr& item : attr.list()) {
    std::optional<Attr> each = converted(item, type.item());
    if (!each) return std::nullopt;
    items.push_back(std::move(*each));
  }
  return items;
}

}  // namespace rewrite
