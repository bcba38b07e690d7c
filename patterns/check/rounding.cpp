#include "patterns/check/rounding.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "patterns/check/open_results.hpp"
#include "patterns/check/random.hpp"

namespace rewrite::check {
namespace {

struct Precision {
  double noise;     ///< a little more than the last place
  double smallest;  ///< the gap between subnormal numbers
};

Precision precision_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return {0x1p-10, 0x1p-24};
    case DType::BF16: return {0x1p-7, 0x1p-133};
    case DType::F32: return {0x1p-22, 0x1p-149};
    default: return {0x1p-51, 0x1p-1074};
  }
}

/// The elements of a float tensor, each put through `change`.
template <typename Change>
Tensor with_floats_changed(const Tensor& tensor, const Change& change) {
  if (!is_float(tensor.dtype())) return tensor;
  Tensor reals = cast(tensor, DType::F64).clone();
  for (double& value : reals.mutable_data<double>()) value = change(value);
  return cast(reals, tensor.dtype());
}

/// The nearest point of a grid that is a few last places wide, and is moved by `phase` of that.
double snapped(double x, double noise, double phase) {
  const double width = std::ldexp(2 * noise, std::ilogb(x));
  return width > 0 ? (std::floor((x / width) + phase) + 0.5 - phase) * width : x;
}

bool holds_zero(const Tensor& tensor) {
  const Tensor reals = cast(tensor, DType::F64);
  return std::ranges::count(reals.data<double>(), 0.0) > 0;
}

/// Terms may be added up one by one, in f32 or wider, and each addition rounds.
double noise_of_summing(const Graph& graph, NodeId node) {
  const OpDef& op = graph.op(node);
  if (op.has(Trait::Pointwise) || op.has(Trait::Exact) || op.has(Trait::Idle) || op.expand) return 0;
  const Type x = graph.operand_types(node).front();
  std::int64_t terms = x.size() / std::max<std::int64_t>(graph.result_types(node).front().size(), 1);
  for (const std::int64_t length : x.shape()) terms = std::max(terms, length);
  return static_cast<double>(terms) * (x.dtype() == DType::F64 ? 0x1p-55 : 0x1p-26);
}

class Disturber {
 public:
  explicit Disturber(const Disturbance& disturbance) : disturbance_(disturbance), random_(disturbance.run) {}

  std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs) {
    return evaluate_with(graph, inputs, [&](NodeId node, std::vector<Tensor> operands) {
      const OpDef& op = graph.op(node);
      if (operands.empty() || (op.has(Trait::Exact) && !disturbance_.is_quantizing))
        return evaluate_node(graph, node, operands);
      if (!joins_neighbours()) disturb_operands(graph, node, operands);
      std::vector<Tensor> results =
          op.expand ? evaluate(definition_of(graph, node, operands), {}) : evaluate_node(graph, node, operands);
      disturb_results(graph, node, results, std::ranges::none_of(operands, holds_zero));
      return results;
    });
  }

 private:
  static Graph definition_of(const Graph& graph, NodeId node, std::span<const Tensor> operands) {
    Graph definition;
    std::vector<Attr> arguments = graph.stored_arguments(node);
    for (Attr& argument : arguments)
      argument = argument.map_values([&](ValueId at) { return definition.add_constant(operands[at.index]); });
    for (const ValueId result : graph.op(node).expand(definition, arguments, false)) definition.add_output(result);
    return definition;
  }

  /// Noise parts equal values. These runs do the reverse, for results that only rounding has kept from a tie.
  [[nodiscard]] bool joins_neighbours() const { return disturbance_.run % 4 == 3; }

  [[nodiscard]] double direction(std::uint64_t chance) const {
    return ((disturbance_.run < 2 ? disturbance_.run : chance) & 1) == 0 ? 1 : -1;
  }

  void disturb_operands(const Graph& graph, NodeId node, std::vector<Tensor>& operands) {
    if (disturbance_.moves_codes && graph.op(node).name == "dequantize" && operands.front().dtype() == DType::I16) {
      operands.front() = operands.front().clone();
      for (std::int16_t& code : operands.front().mutable_data<std::int16_t>())
        code = static_cast<std::int16_t>(std::clamp<std::int64_t>(code + random_.between(-1, 1), INT16_MIN, INT16_MAX));
    }
    if (graph.op(node).has(Trait::Dequantizes) && bit_width(operands.front().dtype()) >= 32) {
      // Wide codes are rounded on their way to the float.
      const double noise =
          precision_of(graph.result_types(node).front().dtype() == DType::F64 ? DType::F64 : DType::F32).noise;
      const Tensor moved = with_floats_changed(cast(operands.front(), DType::F64), [&](double code) {
        return code + std::trunc(code * noise * direction(random_.bits()));
      });
      operands.front() = cast(moved, operands.front().dtype());
    }
    for (Tensor& operand : operands) {
      const double noise = std::max(precision_of(operand.dtype()).noise, noise_of_summing(graph, node));
      operand = with_floats_changed(operand, [&](double x) { return x * (1 + (noise * direction(random_.bits()))); });
    }
  }

  /// A zero that no operand explains may be a number that was too small for the dtype.
  void disturb_results(const Graph& graph, NodeId node, std::vector<Tensor>& results, bool may_underflow) const {
    std::uint64_t salt = disturbance_.run;
    for (const Attr& argument : graph.stored_arguments(node)) {
      if (argument.is_number()) salt = mixed(salt, std::bit_cast<std::uint64_t>(argument.real()));
    }
    for (Tensor& result : results) {
      const Precision precision = precision_of(result.dtype());
      result = with_floats_changed(result, [&](double x) {
        const double way = direction(Random(salt ^ std::bit_cast<std::uint64_t>(x)).bits());
        if (x == 0)
          return may_underflow && way > 0 && !graph.op(node).has(Trait::Idle) ? std::copysign(precision.smallest, x)
                                                                              : x;
        if (!std::isfinite(x)) return x;
        if (joins_neighbours()) return snapped(x, precision.noise, Random(disturbance_.run).real(0, 1));
        return x + (way * std::copysign(std::max(std::fabs(x) * precision.noise, precision.smallest), x));
      });
    }
  }

  const Disturbance& disturbance_;
  Random random_;
};

}  // namespace

std::vector<Tensor> evaluate_disturbed(const Graph& graph, std::span<const Tensor> inputs,
                                       const Disturbance& disturbance) {
  return Disturber(disturbance).evaluate(graph, inputs);
}

}  // namespace rewrite::check
