// The kernels of ExecuTorch's runtime, as the host's descriptor lists them.
#pragma once

#include <string>
#include <vector>

#include "ir/op.hpp"

namespace rewrite {

/// A kernel takes the arguments of `op` in order, less `omitted`, and then the tensors to write its results to.
struct HostKernel {
  const OpDef* op = nullptr;
  std::string name;      ///< as `aten::add`
  std::string overload;  ///< as `out`
  /// Parameters of `op` that the kernel lacks, such as a `dtype` that the result tensor already tells.
  std::vector<std::string> omitted;
  /// A kernel that takes the same arguments and no result, and overwrites the first, as `aten::index_put_`; or empty.
  std::string in_place;
};

}  // namespace rewrite
