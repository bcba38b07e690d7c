// Functions of lists and shapes.
#include <algorithm>
#include <cmath>

#include "patterns/engine/builtins.hpp"

namespace rewrite {
namespace {

using List = std::vector<Attr>;

/// Of a list, or of two numbers.
template <bool Largest>
Attr extreme(Builder& /*builder*/, Arguments in) {
  const Arguments items = in[1].is_none() ? Arguments(in[0].list()) : in;
  if (items.empty()) throw error("the list is empty");
  return Largest ? *std::max_element(items.begin(), items.end(), is_less)
                 : *std::min_element(items.begin(), items.end(), is_less);
}

/// Starts from the first item, so that a list of tensors gains no needless op.
Attr combined(Builder& builder, const List& items, std::string_view operation, const Attr& identity) {
  if (items.empty()) return identity;
  const Builtin& combine = *find_builtin(operation);
  Attr sum = items.front().is_bool() ? Attr(items.front().boolean() ? 1 : 0) : items.front();
  for (const Attr& item : Arguments(items).subspan(1)) sum = combine.call(builder, std::array{sum, item});
  return sum;
}

/// A copy of the list and the position in it that `in[1]` names, which may be its end if `or_end`.
std::pair<List, std::int64_t> opened_at(Arguments in, bool or_end) {
  const std::int64_t size = std::ssize(in[0].list());
  const std::int64_t index = in[1].integer() + (in[1].integer() < 0 ? size : 0);
  if (index < 0 || index >= size + (or_end ? 1 : 0))
    throw error("a list of {} has no position {}", size, in[1].integer());
  return {in[0].list(), index};
}

Attr insert(Builder& /*builder*/, Arguments in) {
  auto [items, index] = opened_at(in, true);
  items.insert(items.begin() + index, in[2]);
  return std::move(items);
}

Attr replace(Builder& /*builder*/, Arguments in) {
  auto [items, index] = opened_at(in, false);
  items[index] = in[2];
  return std::move(items);
}

Attr remove(Builder& /*builder*/, Arguments in) {
  auto [items, index] = opened_at(in, false);
  items.erase(items.begin() + index);
  return std::move(items);
}

Attr sorted(Builder& /*builder*/, Arguments in) {
  List items = in[0].list();
  if (std::any_of(items.begin(), items.end(), [](const Attr& item) { return std::isnan(item.real()); })) {
    throw error("NaN can't be sorted");
  }
  std::stable_sort(items.begin(), items.end(), is_less);
  return items;
}

Attr flatten(Builder& /*builder*/, Arguments in) {
  List items;
  for (const Attr& inner : in[0].list()) {
    check_list_size(std::ssize(items) + std::ssize(inner.list()));
    items.insert(items.end(), inner.list().begin(), inner.list().end());
  }
  return items;
}

Attr zip(Builder& /*builder*/, Arguments in) {
  List rows;
  for (std::size_t i = 0; i < in[0].list().size(); ++i) {
    List row;
    for (const Attr& column : in) {
      if (column.is_none()) continue;
      if (column.list().size() != in[0].list().size()) throw error("the lists differ in length");
      row.push_back(column.list()[i]);
    }
    rows.emplace_back(std::move(row));
  }
  return rows;
}

Attr index_of(Builder& /*builder*/, Arguments in) {
  const List& items = in[0].list();
  const auto found =
      std::find_if(items.begin(), items.end(), [&](const Attr& item) { return same_value(item, in[1]); });
  if (found == items.end()) throw error("{} is not in the list", abridged(in[1]));
  return found - items.begin();
}

Attr picked(Builder& builder, Arguments in) {
  static const Builtin& item_at = *find_builtin("[]");
  List items;
  items.reserve(in[1].list().size());
  for (const Attr& index : in[1].list()) items.push_back(item_at.call(builder, std::array{in[0], index}));
  return items;
}

Shape order_argument(const Attr& order) {
  Shape axes = order.integers();
  if (!is_permutation(axes)) throw error("{} is no order of axes", to_string(axes));
  return axes;
}

Attr keeps_order(Builder& /*builder*/, Arguments in) {
  if (in[0].list().size() != in[1].list().size()) throw error("the shape and the order differ in length");
  return keeps_element_order(in[0].integers(), order_argument(in[1]));
}

Attr characters(Builder& /*builder*/, Arguments in) {
  List codes;
  for (const char c : in[0].string()) codes.emplace_back(std::int64_t{static_cast<unsigned char>(c)});
  return codes;
}

template <typename Predicate>
bool holds_for_all(const Attr& list, Predicate predicate) {
  return std::all_of(list.list().begin(), list.list().end(), predicate);
}

}  // namespace

std::vector<BuiltinEntry> list_builtins() {
  return {
      {"len", "(xs: any[]) -> int", [](Builder&, Arguments in) -> Attr { return in[0].list().size(); }},
      {"min", "(a, b: number? = none)", extreme<false>, ResultType::Extreme},
      {"max", "(a, b: number? = none)", extreme<true>, ResultType::Extreme},
      {"total", "(xs: operand[])", [](Builder& b, Arguments in) { return combined(b, in[0].list(), "+", 0); },
       ResultType::Extreme},
      {"product", "(xs: operand[])", [](Builder& b, Arguments in) { return combined(b, in[0].list(), "*", 1); },
       ResultType::Extreme},
      {"all", "(xs: bool[]) -> bool",
       [](Builder&, Arguments in) -> Attr { return holds_for_all(in[0], [](const Attr& x) { return x.boolean(); }); }},
      {"any", "(xs: bool[]) -> bool",
       [](Builder&, Arguments in) -> Attr {
         return !holds_for_all(in[0], [](const Attr& x) { return !x.boolean(); });
       }},
      {"all_equal", "(xs: any[]) -> bool",
       [](Builder&, Arguments in) -> Attr {
         return holds_for_all(in[0], [&](const Attr& x) { return same_value(x, in[0].list().front()); });
       }},
      {"reversed", "(xs: any[])",
       [](Builder&, Arguments in) -> Attr { return List(in[0].list().rbegin(), in[0].list().rend()); },
       ResultType::OfFirst},
      {"sorted", "(xs: number[])", sorted, ResultType::OfFirst},
      {"flatten", "(xs: any[][])", flatten, ResultType::ItemOfFirst},
      {"zip", "(a: any[], b: any[], c: any[]? = none, d: any[]? = none, e: any[]? = none) -> any[][]", zip},
      {"index_of", "(xs: any[], x) -> int", index_of},
      {"insert", "(xs: any[], index: int, x) -> any[]", insert},
      {"replace", "(xs: any[], index: int, x) -> any[]", replace},
      {"remove", "(xs: any[], index: int)", remove, ResultType::OfFirst},
      {"permuted", "(xs: any[], order: int[])", picked, ResultType::OfFirst},
      {"characters", "(text: string) -> int[]", characters},
      {"inverse", "(order: int[]) -> int[]",
       [](Builder&, Arguments in) -> Attr { return inverse_permutation(order_argument(in[0])); }},
      {"keeps_order", "(shape: int[], order: int[]) -> bool", keeps_order},
      {"broadcast", "(a: int[], b: int[]) -> int[]",
       [](Builder&, Arguments in) -> Attr { return broadcast_shapes(in[0].integers(), in[1].integers()); }},
  };
}

}  // namespace rewrite
