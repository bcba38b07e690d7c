#include "ir/eval/kernel.hpp"

namespace rewrite {

std::vector<NamedKernel> tosa_kernels() { return {}; }

}  // namespace rewrite
