#include "ir/compare.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <range/v3/view/zip.hpp>

#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

/// What a few operations in another order may add up to.
double rounding_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return 4e-3;
    case DType::BF16: return 3e-2;
    case DType::F32: return 2e-5;
    default: return 1e-10;
  }
}

bool is_close(const Attr& got, const Attr& wanted, Tolerance tolerance) {
  if (wanted.is_int()) {
    const std::int64_t low = std::min(got.integer(), wanted.integer());
    const std::int64_t high = std::max(got.integer(), wanted.integer());
    return static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) <=
           static_cast<std::uint64_t>(tolerance.steps);
  }
  if (!wanted.is_float()) return got == wanted;
  if (std::isnan(wanted.real())) return std::isnan(got.real());
  if (std::isinf(wanted.real())) return got.real() == wanted.real();
  return std::fabs(got.real() - wanted.real()) <= tolerance.floats * (1 + std::fabs(wanted.real()));
}

bool is_alike(const Attr& a, const Attr& b) {
  if (a.is_list() && b.is_list()) return std::ranges::equal(a.list(), b.list(), is_alike);
  if (a.is_region() && b.is_region()) return same_structure(a.region(), b.region());
  if (a.is_float() && b.is_float() && std::fabs(a.real() - b.real()) < 1e-6 * std::fabs(b.real())) return true;
  return a == b || same_value(a, b);
}

}  // namespace

std::optional<std::string> difference(const Tensor& got, const Tensor& wanted, Tolerance tolerance) {
  if (got.type() != wanted.type())
    return fmt::format("it is {}, not {}", to_string(got.type()), to_string(wanted.type()));
  if (got == wanted) return std::nullopt;
  tolerance.floats = std::max(tolerance.floats, rounding_of(wanted.dtype()));
  for (std::int64_t i = 0; i < wanted.size(); ++i) {
    if (is_close(got.at(i), wanted.at(i), tolerance)) continue;
    Shape position = row_major_strides(wanted.shape());
    for (auto&& [at, size] : ranges::views::zip(position, wanted.shape())) at = i / at % size;
    return fmt::format("element {} is {}, not {}", to_string(position), to_string(got.at(i)), to_string(wanted.at(i)));
  }
  return std::nullopt;
}

bool same_structure(const Graph& a, const Graph& b) {
  if (a.inputs().size() != b.inputs().size() || a.outputs().size() != b.outputs().size()) return false;
  std::set<std::pair<ValueId, ValueId>> seen;
  std::vector<std::pair<ValueId, ValueId>> pending;
  for (const auto& [left, right] : ranges::views::zip(a.inputs(), b.inputs())) {
    if (a.type(left.value) != b.type(right.value)) return false;
    seen.emplace(left.value, right.value);
  }
  for (const auto& [left, right] : ranges::views::zip(a.outputs(), b.outputs())) {
    if (left.updates != right.updates) return false;
    pending.emplace_back(a.value_of(left), b.value_of(right));
  }
  while (!pending.empty()) {
    const auto [left, right] = pending.back();
    pending.pop_back();
    if (!seen.emplace(left, right).second) continue;
    const NodeId m = a.producer(left);
    const NodeId n = b.producer(right);
    if (a.is_input(left) || a.op(m).name != b.op(n).name || a.type(left) != b.type(right) ||
        a.result_position(left) != b.result_position(right) ||
        !is_alike(a.stored_arguments(m), b.stored_arguments(n))) {
      return false;
    }
    if (a.constant(left) != nullptr && difference(*a.constant(left), *b.constant(right))) return false;
    for (const auto& [x, y] : ranges::views::zip(a.operands(m), b.operands(n))) pending.emplace_back(x, y);
  }
  return true;
}

}  // namespace rewrite
