#include "patterns/check/proof/meaning.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/eval/compute.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"
#include "patterns/check/random.hpp"

namespace rewrite::proof {
namespace {

/// No instance has a tensor this large, but a replacement may.
constexpr std::int64_t kMostElementsOfTensor = 1 << 16;

Tensor run_pointwise(const Site& site, ElementFunction function, Tensors operands, const Shape& shape) {
  for (Tensor& operand : operands) {
    if (operand.shape() != shape) operand = broadcast_to(operand, shape);
  }
  return tensor_of_terms(shape, [&](std::int64_t i) {
    const auto at = [&](std::size_t operand) {
      return operand < operands.size() ? term_at(operands[operand], i) : Term();
    };
    return function(site, at(0), at(1), at(2));
  });
}

Tensor run_conversion(const Site& site, const Tensor& x) {
  const bool is_rescale = site.op.vocabulary == Vocabulary::Tosa;
  const bool has_lists = !site.op.has(Trait::Pointwise);
  const std::vector<Attr> scales =
      has_lists ? site[is_rescale ? "multipliers" : "scales"].list() : std::vector{site["scale"]};
  const std::vector<Attr> zeros = has_lists ? site[is_rescale ? "shifts" : "zeros"].list() : std::vector{site["zero"]};
  const std::int64_t inner = has_lists && !is_rescale ? AroundAxis(x.shape(), site["axis"].integer()).inner : 1;
  return tensor_of_terms(x.shape(), [&](std::int64_t i) {
    const std::int64_t channel = i / inner % std::ssize(scales);
    return converted_code(site, term_at(x, i), scales[channel], zeros[channel]);
  });
}

Tensor run_movement(const Site& site, const Tensors& operands, const Shape& shape) {
  std::vector<Attr> arguments(site.arguments.begin(), site.arguments.end());
  if (const std::optional<std::size_t> value = site.op.find_param("value"))
    arguments[*value] = std::bit_cast<std::int64_t>(site.element(arguments[*value]));
  std::vector<Type> types;
  for (const Tensor& operand : operands) types.push_back(operand.type());
  const Type result(DType::I64, shape);
  return kernel_of(site.op)({{site.op, arguments, types}, operands, {&result, 1}}).front();
}

Term total_of(const Site& site, Term sum) {
  if (site.dtype == DType::Bool) return minimum(sum, site.number(1));
  return site.op.vocabulary == Vocabulary::Tosa ? site.conditions.checked(sum, site.dtype)
                                                : site.conditions.stored(sum, site.dtype);
}

Term reduced(const Site& site, std::span<const Term> row) {
  const std::string_view name = site.op.name;
  if (name.ends_with("argmax")) {
    Term position = site.number(0);
    for (std::size_t i = 1; i < row.size(); ++i)
      position = choose(at_most(row[i], extreme(Form::Maximum, row.first(i))), position, site.number(i));
    return position;
  }
  if (name.ends_with("max") || name.ends_with("any"))
    return row.empty() ? site.number(least_value(site.dtype)) : extreme(Form::Maximum, row);
  if (name.ends_with("min") || name.ends_with("all"))
    return row.empty() ? site.number(greatest_value(site.dtype)) : extreme(Form::Minimum, row);
  if (is_among(name, {"prod", "tosa.reduce_product"}))
    return total_of(site, std::accumulate(row.begin(), row.end(), site.number(1), std::multiplies()));
  const Term sum = std::accumulate(row.begin(), row.end(), site.number(0));
  if (name != "mean") return total_of(site, sum);
  return row.empty() ? site.number(std::nan("")) : sum * reciprocal(site.number(row.size()));
}

Tensor run_reduction(const Site& site, const Tensor& x, const Shape& shape) {
  const Shape axes = site.op.find_param("axes") ? site["axes"].integers() : Shape{site["axis"].integer()};
  Shape order = counting(x.type().rank());
  std::ranges::stable_partition(order, [&](std::int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  const Tensor rows = permute(x, order);
  std::vector<Term> row(product(permuted(x.shape(), axes)));
  std::int64_t next = 0;
  return tensor_of_terms(shape, [&](std::int64_t) {
    for (Term& element : row) element = term_at(rows, next++);
    return reduced(site, row);
  });
}

Tensor run_cumulative_sum(const Site& site, const Tensor& x) {
  const AroundAxis around(x.shape(), site["axis"].integer());
  std::vector<Term> sums;
  return tensor_of_terms(x.shape(), [&](std::int64_t i) {
    sums.push_back(i / around.inner % around.size == 0 ? term_at(x, i) : sums[i - around.inner] + term_at(x, i));
    return total_of(site, sums.back());
  });
}

Tensor run_matrix_product(const Site& site, const Tensors& operands, const Shape& shape) {
  const bool is_linear = site.op.name == "linear";
  const std::int64_t depth = operands[0].shape().back();
  const std::int64_t columns = shape.back();
  const auto zero = [&](std::string_view name) { return site.number(site.op.find_param(name) ? site[name] : 0); };
  const Term a_zero = -zero("a_zero");
  const Term b_zero = -zero("b_zero");
  return tensor_of_terms(shape, [&](std::int64_t i) {
    const std::int64_t row = i / columns;
    const std::int64_t column = i % columns;
    Term sum = operands.size() > 2 ? term_at(operands[2], column) : site.number(0);
    for (std::int64_t k = 0; k < depth; ++k) {
      const std::int64_t right = is_linear ? (column * depth) + k : (((row / shape[1] * depth) + k) * columns) + column;
      sum = sum + ((term_at(operands[0], (row * depth) + k) + a_zero) * (term_at(operands[1], right) + b_zero));
    }
    return total_of(site, sum);
  });
}

/// TOSA divides integers by way of a rounded reciprocal.
Term average(const Site& site, std::span<const Term> cells) {
  const auto count = std::max<std::int64_t>(std::ssize(cells), 1);
  const Term sum = std::accumulate(cells.begin(), cells.end(), site.number(0));
  if (is_float(site.dtype)) return sum * reciprocal(site.number(count));
  const auto bits = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(count - 1)));
  const Term centred = site.conditions.checked(sum - site.number(count * site["input_zero"].integer()), DType::I32);
  return scaled_code(site, centred, (((std::int64_t{1} << 30) + 1) << bits) / count, 30 + bits, false);
}

Tensor run_pool(const Site& site, const Tensor& x, const Shape& shape) {
  const int first_axis = site.op.vocabulary == Vocabulary::Tosa ? 1 : 2;
  const Shape kernel = site["kernel"].integers();
  const Shape stride = site["stride"].integers();
  const Shape before = site["before"].integers();
  const Shape dilation = site.op.find_param("dilation") ? site["dilation"].integers() : Shape(kernel.size(), 1);
  const Shape steps = row_major_strides(shape);
  const std::int64_t taps = product(kernel);
  const Shape tap_steps = row_major_strides(kernel);
  std::vector<Term> cells;
  return tensor_of_terms(shape, [&](std::int64_t i) {
    cells.clear();
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      std::int64_t cell = 0;
      for (int axis = 0; axis < x.type().rank() && cell >= 0; ++axis) {
        std::int64_t at = i / steps[axis] % shape[axis];
        if (const int k = axis - first_axis; k >= 0 && k < std::ssize(kernel))
          at = (at * stride[k]) + (tap / tap_steps[k] % kernel[k] * dilation[k]) - before[k];
        cell = at < 0 || at >= x.type().dim(axis) ? -1 : (cell * x.type().dim(axis)) + at;
      }
      if (cell >= 0) cells.push_back(term_at(x, cell));
    }
    if (!site.op.has(Trait::FindsExtreme)) return average(site, cells);
    return cells.empty() ? site.number(least_value(site.dtype)) : extreme(Form::Maximum, cells);
  });
}

/// `take` and `put`, and `tosa.gather` and `tosa.scatter`, which have other indices for each batch.
Tensor run_indexing(const Site& site, const Tensors& operands, const Shape& shape) {
  const bool is_batched = site.op.vocabulary == Vocabulary::Tosa;
  const bool writes = operands.size() > 2;
  const Tensor& indices = operands[1];
  const AroundAxis around(operands[0].shape(), is_batched ? 1 : site["axis"].integer());
  const std::int64_t count = is_batched ? indices.shape().back() : indices.size();
  for (std::int64_t i = 0; i < indices.size(); ++i) {
    site.conditions.require(at_most(site.number(0), term_at(indices, i)));
    site.conditions.require(at_most(term_at(indices, i), site.number(around.size - 1)));
    for (std::int64_t earlier = i - (i % count); is_batched && writes && earlier < i; ++earlier)
      site.conditions.require(logical_not(equal(term_at(indices, earlier), term_at(indices, i))));
  }
  if (around.size == 0 && indices.size() > 0) site.conditions.require(site.number(0));
  const bool accumulates = writes && !is_batched && site["accumulate"].boolean();
  const std::int64_t rows = writes ? around.size : count;
  const std::int64_t sources = writes ? count : around.size;
  return tensor_of_terms(shape, [&](std::int64_t i) {
    const std::int64_t outer = i / around.inner / rows;
    const std::int64_t row = i / around.inner % rows;
    Term result = writes ? term_at(operands[0], i) : site.number(0);
    for (std::int64_t from = 0; from < sources; ++from) {
      const Term index = term_at(indices, (is_batched ? outer * count : 0) + (writes ? from : row));
      const Term value =
          term_at(operands[writes ? 2 : 0], (((outer * sources) + from) * around.inner) + (i % around.inner));
      const Term is_it = !writes && from == 0 ? site.number(1) : equal(index, site.number(writes ? row : from));
      result = choose(is_it, accumulates ? result + value : value, result);
    }
    return accumulates ? total_of(site, result) : result;
  });
}

std::uint64_t hash_with(std::uint64_t hash, const Tensor& terms) {
  for (const std::int64_t size : terms.shape()) hash = check::mixed(hash + 1, size);
  for (std::int64_t i = 0; i < terms.size(); ++i) hash = check::mixed(hash, term_at(terms, i)->print);
  return hash;
}

Tensor run_lookup(const Site& site, const Tensor& x, const Tensor& table) {
  const std::uint64_t name = hash_with(site.name(), table);
  return tensor_of_terms(x.shape(), [&](std::int64_t i) {
    const Term code = term_at(x, i);
    // A table for i16 may be too steep.
    if (site.dtype != DType::I8) site.conditions.require(site.terms.unknown(~name, {&code, 1}, Range::of(DType::Bool)));
    return site.terms.unknown(name, {&code, 1}, Range::of(site.dtype));
  });
}

/// All that is known is that equal operands give equal results, or fail alike.
Tensors run_unknown(const Site& site, const Tensors& operands, const std::vector<Type>& types) {
  std::uint64_t name = std::accumulate(operands.begin(), operands.end(), site.name(), hash_with);
  site.conditions.require(site.terms.unknown(name, {}, Range::of(DType::Bool)));
  Tensors results;
  for (const Type type : types) {
    results.push_back(tensor_of_terms(
        type.shape(), [&](std::int64_t) { return site.terms.unknown(++name, {}, Range::of(type.dtype())); }));
  }
  return results;
}

Tensors run_builtin(const Site& site, const Tensors& operands, const std::vector<Type>& types) {
  const OpDef& op = site.op;
  const std::string_view name = op.name;
  const Shape& shape = types.front().shape();
  if (const ElementFunction function = element_function(op)) return {run_pointwise(site, function, operands, shape)};
  if (op.find_param("indices")) return {run_indexing(site, operands, shape)};
  if (op.has(Trait::Rearranges) || name.ends_with("concat") || name.ends_with("pad"))
    return {run_movement(site, operands, shape)};
  if (op.has(Trait::Quantizes) || op.has(Trait::Dequantizes) || name == "tosa.rescale")
    return {run_conversion(site, operands.front())};
  if (op.find_param("axes") || name.starts_with("tosa.reduce_") || name.ends_with("argmax"))
    return {run_reduction(site, operands.front(), shape)};
  if (op.find_param("kernel")) return {run_pool(site, operands.front(), shape)};
  if (name == "cumsum") return {run_cumulative_sum(site, operands.front())};
  if (name == "linear" || name.ends_with("matmul")) return {run_matrix_product(site, operands, shape)};
  if (name == "tosa.table") return {run_lookup(site, operands[0], operands[1])};
  return run_unknown(site, operands, types);
}

}  // namespace

void Conditions::require(Term condition) {
  if (condition->print == 1 || assumes(condition)) return;
  (in_original ? assumed : required).push_back(condition);
  if (in_original) assumed_set_.insert(condition.data);
}

Term Conditions::checked(Term value, DType dtype) {
  if (is_float(dtype) || value->range.fits(dtype)) return value;
  require(at_most(value->owner->number(lowest_integer(dtype)), value));
  require(at_most(value, value->owner->number(highest_integer(dtype))));
  return value;
}

Term Conditions::stored(Term value, DType dtype) {
  if (is_float(dtype) || (in_original && may_assume_no_overflow && bit_width(dtype) >= 32))
    return checked(value, dtype);
  const auto is_assumed_to_fit = [&](Term term) {
    Conditions fitting;
    fitting.checked(term, dtype);
    return std::ranges::all_of(fitting.assumed, [&](Term condition) { return assumes(condition); });
  };
  const Term kept = wrapped(value, dtype);
  if (kept->form != Form::Wrap || bit_width(dtype) < 32 || kept->detail != Attr(dtype)) return kept;
  return is_assumed_to_fit(value) ? value : is_assumed_to_fit(kept->operands.front()) ? kept->operands.front() : kept;
}

Term Site::element(const Attr& value) const {
  const Term stored = number(Tensor::filled(Type(dtype, {}), value).at(0));
  return dtype == DType::I48 ? wrapped(stored, dtype) : stored;
}

std::uint64_t Site::name() const {
  std::uint64_t hash = check::mixed(op.id, static_cast<std::uint64_t>(dtype));
  for (const Attr& argument : arguments) {
    for (const char letter : to_string(argument) + ",") hash = check::mixed(hash, static_cast<unsigned char>(letter));
  }
  return hash;
}

Tensor Meaning::of(ValueId value) {
  const auto is_known = [&](ValueId each) { return known_.contains(each.index); };
  if (is_known(value)) return known_.at(value.index);
  for (const NodeId node : cone_of(graph_, {&value, 1}, is_known)) {
    std::size_t position = 0;
    for (Tensor& result : run(node)) known_[graph_.result(node, position++).index] = std::move(result);
  }
  return known_.at(value.index);
}

std::vector<Tensor> Meaning::run(NodeId node) {
  const OpDef& op = graph_.op(node);
  const std::vector<Type>& types = graph_.result_types(node);
  if (!can_evaluate(op) && !graph_.operands(node).empty())
    throw Unproved{fmt::format("`{}` has no definition", op.name)};
  if (std::ranges::any_of(types, [](Type type) { return type.size() > kMostElementsOfTensor; }))
    throw Unproved{"its results are too large to compare exactly"};
  Tensors tensors;
  if (op.expand) {
    for (const ValueId result : op.expand(graph_, graph_.arguments(node), false)) tensors.push_back(of(result));
    return tensors;
  }
  if (graph_.operands(node).empty()) {
    const Tensor constant = evaluate_node(graph_, node, {}).front();
    return {tensor_of_terms(constant.shape(), [&](std::int64_t i) { return terms_.number(constant.at(i)); })};
  }
  for (const ValueId operand : graph_.operands(node)) tensors.push_back(known_.at(operand.index));
  const Call call{op, graph_.stored_arguments(node), graph_.operand_types(node)};
  return run_builtin({call, terms_, conditions, types.front().dtype()}, tensors, types);
}

}  // namespace rewrite::proof
