// Kernels for quantize and dequantize, per tensor and per channel. They round at the same steps as PyTorch's.
#include "ir/eval/elementwise.hpp"
#include "ir/eval/scalar_math.hpp"

namespace rewrite {
namespace {

/// `x`, then its scales (or their inverses) and its zero points, as tensors that broadcast against it.
std::array<Tensor, 3> operands_of(const KernelCall& call, bool invert_scales) {
  const Tensor& x = call.tensor("x");
  const bool per_channel = call.op.find_param("axis").has_value();
  std::vector<double> scales = per_channel ? call["scales"].reals() : std::vector{call["scale"].real()};
  const Shape zeros = per_channel ? call["zeros"].integers() : Shape{call["zero"].integer()};
  if (invert_scales) {
    for (double& scale : scales) scale = 1 / scale;
  }
  const auto placed = [&](const Tensor& values) {
    const Tensor reals = cast(values, call.result_type().dtype() == DType::F64 ? DType::F64 : DType::F32);
    return per_channel ? along_axis(reals, x.type(), call["axis"].integer()) : reals.reshaped({});
  };
  return {x, placed(tensor_from(scales)), placed(tensor_from(zeros))};
}

Tensors run_quantize(const KernelCall& call) {
  const auto min = static_cast<float>(call["min"].integer());
  const auto max = static_cast<float>(call["max"].integer());
  const Tensor codes =
      map_elements<float, 3>(call.result_type(), operands_of(call, true), [=](float x, float inverse, float zero) {
        const float code = round_half_even(x * inverse) + zero;
        const float raised = code < min ? min : code;
        return raised > max ? max : raised;
      });
  // The bounds of a wide dtype may have moved on their way to f32.
  return {bit_width(codes.dtype()) > 16 ? run_op("clamp", {codes}, {call["min"], call["max"]}) : codes};
}

Tensors run_dequantize(const KernelCall& call) {
  return {visit_float(call.result_type().dtype(), [&]<typename T>(T) {
    return map_elements<T, 3>(call.result_type(), operands_of(call, false),
                              [](T code, T scale, T zero) { return (code - zero) * scale; });
  })};
}

}  // namespace

std::vector<NamedKernel> quantization_kernels() {
  return {
      {"quantize", run_quantize},
      {"quantize_channels", run_quantize},
      {"dequantize", run_dequantize},
      {"dequantize_channels", run_dequantize},
  };
}

}  // namespace rewrite
