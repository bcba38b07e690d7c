// Kernels for the TOSA ops that reduce or move elements, nearly all by way of a core op.
#include "ir/eval/tosa_kernels.hpp"

#include <numeric>

#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

Tensor reduced(const KernelCall& call, std::string_view core_op, const Tensor& x) {
  return run_op(core_op, {x}, {Shape{call["axis"].integer()}});
}

Tensors run_amax(const KernelCall& call) { return {reduced(call, "amax", call.tensor("x"))}; }
Tensors run_amin(const KernelCall& call) { return {reduced(call, "amin", call.tensor("x"))}; }
Tensors run_product(const KernelCall& call) { return {reduced(call, "prod", call.tensor("x"))}; }

Tensors run_sum(const KernelCall& call) {
  return {narrowed(reduced(call, "sum", widened(call.tensor("x"))), call.result_type().dtype())};
}

Tensors run_tosa_argmax(const KernelCall& call) {
  return {run_op("argmax", {call.tensor("x")}, {call["axis"], DType::I32}).reshaped(call.result_type().shape())};
}

Tensors run_reshape(const KernelCall& call) { return {call.tensor("x").reshaped(call.result_type().shape())}; }

Tensors run_slice(const KernelCall& call) {
  const Tensor& x = call.tensor("x");
  const Shape strides = row_major_strides(x.shape());
  const Shape start = call["start"].integers();
  const std::int64_t offset = std::inner_product(start.begin(), start.end(), strides.begin(), std::int64_t{0});
  return {strided_tensor(call.result_type(), x.bytes(), strides, offset)};
}

/// The rows that the indices name, counted through all batches.
Shape indexed_rows(const KernelCall& call) {
  const Tensor& indices = call.tensor("indices");
  const std::int64_t per_batch = call.type("x").dim(1);
  Shape rows;
  for (const std::int32_t index : indices.data<std::int32_t>()) {
    if (index < 0 || index >= per_batch) throw error("the index {} is outside 0..{}", index, per_batch - 1);
    rows.push_back((std::ssize(rows) / indices.type().dim(1) * per_batch) + index);
  }
  return rows;
}

Tensor without_batches(const Tensor& x) { return x.reshaped({x.type().dim(0) * x.type().dim(1), x.type().dim(2)}); }

Tensors run_gather(const KernelCall& call) {
  return {
      take(without_batches(call.tensor("x")), tensor_from(indexed_rows(call)), 0).reshaped(call.result_type().shape())};
}

Tensors run_scatter(const KernelCall& call) {
  const Tensor x = without_batches(call.tensor("x"));
  const Shape rows = indexed_rows(call);
  std::vector<bool> written(x.type().dim(0));
  for (const std::int64_t row : rows) {
    if (written[row]) throw error("the index {} comes twice, which TOSA leaves undefined", row % call.type("x").dim(1));
    written[row] = true;
  }
  return {run_op("put", {x, tensor_from(rows), without_batches(call.tensor("values"))}, {0})
              .reshaped(call.result_type().shape())};
}

}  // namespace

void IntegerRange::throw_overflow(std::int64_t value) const {
  throw error("{} overflows {}, which TOSA leaves undefined", value, to_string(dtype_));
}

Tensor narrowed(const Tensor& wide, DType dtype) {
  if (is_float(dtype)) return cast(wide, dtype);
  return map_elements<std::int64_t, 1>(wide.type().with_dtype(dtype), {&wide, 1},
                                       [range = IntegerRange(dtype)](std::int64_t x) { return range.checked(x); });
}

std::vector<NamedKernel> tosa_kernels() {
  std::vector<NamedKernel> kernels{
      {"tosa.argmax", run_tosa_argmax},
      {"tosa.reduce_all", run_amin},
      {"tosa.reduce_any", run_amax},
      {"tosa.reduce_max", run_amax},
      {"tosa.reduce_min", run_amin},
      {"tosa.reduce_product", run_product},
      {"tosa.reduce_sum", run_sum},
      {"tosa.identity", run_reshape},
      {"tosa.reshape", run_reshape},
      {"tosa.slice", run_slice},
      {"tosa.gather", run_gather},
      {"tosa.scatter", run_scatter},
      {"tosa.transpose",
       [](const KernelCall& call) { return Tensors{permute(call.tensor("x"), call["order"].integers())}; }},
      {"tosa.concat", [](const KernelCall& call) { return Tensors{concat(call.operands, call["axis"].integer())}; }},
      {"tosa.reverse",
       [](const KernelCall& call) { return Tensors{reverse(call.tensor("x"), call["axis"].integer())}; }},
      {"tosa.tile", [](const KernelCall& call) { return Tensors{repeat(call.tensor("x"), call["times"].integers())}; }},
      {"tosa.pad",
       [](const KernelCall& call) {
         return Tensors{pad(call.tensor("x"), call["before"].integers(), call["after"].integers(), call["value"])};
       }},
  };
  for (const auto family : {tosa_elementwise_kernels, tosa_window_kernels}) {
    for (const NamedKernel& kernel : family()) kernels.push_back(kernel);
  }
  return kernels;
}

}  // namespace rewrite
