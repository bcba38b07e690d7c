#include "ir/eval/kernel.hpp"

namespace rewrite {

std::vector<NamedKernel> core_kernels() { return {}; }

}  // namespace rewrite
