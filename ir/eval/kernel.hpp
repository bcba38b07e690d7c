// What a kernel is given, and the tables of kernels.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ir/op.hpp"
#include "ir/tensor.hpp"

namespace rewrite {

/// Type inference has already accepted the arguments.
struct KernelCall : Call {
  std::span<const Tensor> operands;
  std::span<const Type> result_types;

  [[nodiscard]] const Tensor& tensor(std::string_view name) const { return operands[(*this)[name].value().index]; }
  [[nodiscard]] Type result_type() const { return result_types.front(); }
};

using Tensors = std::vector<Tensor>;
using Kernel = Tensors (*)(const KernelCall&);

struct NamedKernel {
  std::string_view op;
  Kernel kernel;
};

std::vector<NamedKernel> core_kernels();
std::vector<NamedKernel> tosa_kernels();

/// Null unless the op is built in.
[[nodiscard]] Kernel kernel_of(const OpDef& op);

}  // namespace rewrite
