#include "serialize/pt2/symbols.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <range/v3/view/zip.hpp>

#include "serialize/pt2/arguments.hpp"
#include "serialize/pt2/expression.hpp"

namespace rewrite::pt2 {

void Symbols::learn(Json number, std::int64_t value) {
  const std::optional<Json> expression = number.find("as_expr");
  if (expression && (*expression)["expr_str"].string().starts_with("Symbol("))
    values_.try_emplace(only_symbol_in(number), value);
}

void Symbols::learn_sizes(Json meta, const Shape& sizes) {
  const std::vector<Json> numbers = meta["sizes"].items();
  for (const auto& [number, size] : ranges::views::zip(numbers, sizes)) learn(number, size);
}

Attr Symbols::value_of(Json number) const {
  const auto [kind, details] = number.choice();
  if (kind != "as_expr") return read_literal(number);
  Attr value = evaluate_expression(details["expr_str"].string(), [&](const std::string& symbol) {
    const auto found = values_.find(symbol);
    return found == values_.end() ? Attr() : Attr(found->second);
  });
  const std::optional<Json> in_example = value.is_none() && is_at_example_ ? details.find("hint") : std::nullopt;
  return in_example ? read_literal(*in_example) : value;
}

std::optional<std::int64_t> Symbols::size_of(Json number) const {
  const Attr value = value_of(number);
  if (value.is_int()) return value.integer();
  // SymPy writes half of an even size as a product with a fraction.
  const bool is_whole = value.is_float() && std::abs(value.real()) < 0x1p53 && value.real() == std::rint(value.real());
  return is_whole ? std::optional(static_cast<std::int64_t>(value.real())) : std::nullopt;
}

std::optional<TensorMeta> Symbols::tensor_meta(Json meta) const {
  bool knows_all = true;
  TensorMeta tensor = read_tensor_meta(meta, [&](Json number) {
    const std::optional<std::int64_t> size = size_of(number);
    knows_all = knows_all && size;
    return size.value_or(0);
  });
  if (knows_all) return tensor;
  const auto are_known = [&](Json numbers) {
    return std::ranges::all_of(numbers.items(), [&](Json number) { return size_of(number).has_value(); });
  };
  if (!are_known(meta["sizes"])) return std::nullopt;
  if (!are_known(meta["strides"])) tensor.strides = row_major_strides(tensor.type.shape());
  return tensor;
}

std::string only_symbol_in(Json number) {
  std::set<std::string> symbols;
  if (const std::optional<Json> expression = number.find("as_expr")) {
    (void)evaluate_expression((*expression)["expr_str"].string(), [&](const std::string& symbol) {
      symbols.insert(symbol);
      return Attr();
    });
  }
  return symbols.size() == 1 ? *symbols.begin() : std::string();
}

}  // namespace rewrite::pt2
