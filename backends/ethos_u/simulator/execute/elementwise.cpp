// Operations on one or two inputs, element by element.
#include <bit>

#include "backends/ethos_u/simulator/execute/feature_maps.hpp"
#include "backends/ethos_u/simulator/execute/output.hpp"
#include "backends/ethos_u/simulator/execute/scaling.hpp"
#include "backends/ethos_u/simulator/faults.hpp"
#include "ir/eval/vectors.hpp"

namespace rewrite::ethos_u::npu {
namespace {

/// Before it is scaled or broadcast.
Values operand_values(const Operand& operand, Machine& machine) {
  if (const auto* map = std::get_if<FeatureMap>(&operand.source)) return load(machine, *map);
  Values scalar(Extent{});
  scalar.elements.front() = std::get<std::int64_t>(operand.source);
  return scalar;
}

Values broadcast(Values values, Extent shape) {
  if (values.shape == shape) return values;
  Values full(shape);
  for (std::int64_t row = 0; row < shape.height; ++row) {
    for (std::int64_t column = 0; column < shape.width; ++column) {
      const std::int64_t* const from =
          values.at(values.shape.height == 1 ? 0 : row, values.shape.width == 1 ? 0 : column);
      if (values.shape.depth == 1) {
        std::fill_n(full.at(row, column), shape.depth, *from);
      } else {
        std::copy_n(from, shape.depth, full.at(row, column));
      }
    }
  }
  return full;
}

/// The U85 takes the low bits of an amount. What the other chips do with one that is out of range isn't known.
int shift_amount(std::int64_t amount, const Elementwise& op) {
  if (op.shifter_bits < 64 && (amount < 0 || amount >= op.shifter_bits)) throw unknown("a shift by {}", amount);
  return static_cast<int>(amount & 63);
}

std::int64_t quotient(std::int64_t dividend, std::int64_t divisor) {
  if (divisor == 0) return 0;
  return divisor == -1 ? wrapping_difference(0, dividend) : dividend / divisor;
}

/// The results replace the first terms. A unary operation gets its operand as both.
void combine_terms(const Elementwise& op, std::span<std::int64_t> firsts, std::span<const std::int64_t> seconds) {
  using enum Elementwise::Kind;
  using Signed = std::int64_t;
  using Unsigned = std::uint64_t;
  const auto each = [&](const auto& function) {
    vectorized([&] { std::ranges::transform(firsts, seconds, firsts.begin(), function); });
  };
  const auto truth = [](bool holds) { return -static_cast<Signed>(holds); };
  switch (op.kind) {
    case Multiply: return each([](Unsigned a, Unsigned b) { return static_cast<Signed>(a * b); });
    case Add: return each([](Signed a, Signed b) { return wrapping_sum(a, b); });
    case Subtract: return each([](Signed a, Signed b) { return wrapping_difference(a, b); });
    case Divide: return each([](Signed a, Signed b) { return quotient(a, b); });
    case Min: return each([](Signed a, Signed b) { return std::min(a, b); });
    case Max: return each([](Signed a, Signed b) { return std::max(a, b); });
    case Abs: return each([](Signed a, Signed) { return a < 0 ? wrapping_difference(0, a) : a; });
    case LeakyRelu:
      return each([&](Signed a, Signed) { return rescaled(a, a < 0 ? op.negative_scale : op.operands[0].scale); });
    case LeadingZeros: return each([](Signed a, Signed) { return std::countl_zero(static_cast<std::uint32_t>(a)); });
    case ShiftRight:
      return each([&](Signed a, Signed b) { return rescaled(a, {1, shift_amount(b, op), op.scale.rounding}); });
    case ShiftLeft:
      return each([&](Unsigned a, Signed b) { return sign_extended(a << shift_amount(b, op), op.shifter_bits); });
    case LogicalShiftRight:
      return each([&](Unsigned a, Signed b) {
        return static_cast<Signed>((a & ~0ULL >> (64 - op.input_bits)) >> shift_amount(b, op));
      });
    case Equal: return each([&](Signed a, Signed b) { return truth(a == b); });
    case NotEqual: return each([&](Signed a, Signed b) { return truth(a != b); });
    case GreaterOrEqual: return each([&](Signed a, Signed b) { return truth(a >= b); });
    case Greater: return each([&](Signed a, Signed b) { return truth(a > b); });
    case And: return each(std::bit_and());
    case Or: return each(std::bit_or());
    case Xor: return each(std::bit_xor());
    case Not: return each([](Signed a, Signed) { return ~a; });
    case AndNot: return each([](Signed a, Signed b) { return a & ~b; });
  }
}

}  // namespace

void execute(const Elementwise& op, Machine& machine) {
  const Extent shape = op.output.shape;
  std::vector<Values> terms;
  for (const Operand& operand : op.operands) {
    Values values = operand_values(operand, machine);
    if (op.kind != Elementwise::Kind::LeakyRelu && !operand.scale.is_identity()) {
      for_ranges(values.shape.pixels(), values.shape.depth,
                 [&](IndexRange pixels) { rescale(values.of(pixels), operand.scale); });
    }
    terms.push_back(broadcast(std::move(values), shape));
  }
  OutputStage stage(op.output, machine);
  for_ranges(shape.pixels(), shape.depth, [&](IndexRange pixels) {
    const std::span<std::int64_t> results = terms.front().of(pixels);
    combine_terms(op, results, terms.back().of(pixels));
    rescale(results, op.scale);
    stage.activate(results);
  });
  stage.write(std::move(terms.front()));
}

}  // namespace rewrite::ethos_u::npu
