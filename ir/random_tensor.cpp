// Tensors of made-up values, for tests and examples.
#include <cmath>
#include <random>

#include "ir/tensor.hpp"

namespace rewrite {

Tensor random_tensor(Type type, std::uint64_t seed) {
  const DType dtype = type.dtype();
  if (is_float(dtype)) return random_tensor(type, seed, -2, 2);
  if (bit_width(dtype) > 16) return random_tensor(type, seed, -20, 20);
  return random_tensor(type, seed, static_cast<double>(lowest_integer(dtype)),
                       static_cast<double>(highest_integer(dtype)));
}

Tensor random_tensor(Type type, std::uint64_t seed, double low, double high) {
  // The standard fixes the engine's output but not the distributions', so the bits are scaled here.
  std::mt19937_64 engine(seed);
  Tensor tensor = Tensor::allocate(type);
  for (std::int64_t i = 0; i < type.size(); ++i) {
    const double share = static_cast<double>(engine() >> 11) * 0x1p-53;
    tensor.set(i, is_float(type.dtype()) ? low + (share * (high - low)) : std::floor(low + (share * (high - low + 1))));
  }
  return tensor;
}

}  // namespace rewrite
