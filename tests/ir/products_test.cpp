// Sums of products: right at the edges of tiles and planes, and the same bits on every path.
#include <cmath>
#include <random>

#include "ir/eval/summary.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/eval/vectors.hpp"
#include "ir/support/os/parallel.hpp"
#include "tests/ir/kernel_checks.hpp"

namespace rewrite::testing {
namespace {

void for_each_instruction_set(const std::function<void()>& check) {
  for (const InstructionSet set : available_instruction_sets()) {
    CAPTURE(static_cast<int>(set));
    use_instruction_set(set);
    check();
  }
}

Tensor small_integers(const Shape& shape, std::uint64_t seed) { return random_tensor(Type(DType::I64, shape), seed); }

struct Convolution {
  Tensor x;
  Tensor weight;
  Tensor bias;
  Shape stride;
  Shape before;
  Shape after;
  Shape dilation;
  std::int64_t groups = 1;

  [[nodiscard]] Tensor run(DType dtype) const {
    return run_op("conv", {cast(x, dtype), cast(weight, dtype), cast(bias, dtype)},
                  {stride, before, after, dilation, groups});
  }

  /// By the definition.
  [[nodiscard]] std::int64_t element(const Shape& position) const {
    const std::int64_t channel = position[1];
    const std::int64_t inputs = weight.shape()[1];
    const std::int64_t products = weight.size() / weight.shape()[0];
    const Shape steps = row_major_strides(x.shape());
    std::int64_t sum = bias.data<std::int64_t>()[channel];
    for (std::int64_t i = 0; i < products; ++i) {
      std::int64_t rest = i;
      std::int64_t at = 0;
      bool is_inside = true;
      for (std::size_t axis = position.size(); axis-- > 2; rest /= weight.shape()[axis]) {
        const std::int64_t cell =
            (position[axis] * stride[axis - 2]) + (rest % weight.shape()[axis] * dilation[axis - 2]) - before[axis - 2];
        is_inside = is_inside && cell >= 0 && cell < x.shape()[axis];
        at += cell * steps[axis];
      }
      at += (position[0] * steps[0]) + (((channel / (weight.shape()[0] / groups) * inputs) + rest) * steps[1]);
      if (is_inside) sum += x.data<std::int64_t>()[at] * weight.data<std::int64_t>()[(channel * products) + i];
    }
    return sum;
  }

  [[nodiscard]] Tensor expected(Type type) const {
    Tensor result = Tensor::allocate(type);
    Shape position(type.rank());
    for (std::int64_t i = 0; i < type.size(); ++i) {
      std::int64_t rest = i;
      for (int axis = type.rank(); axis-- > 0; rest /= type.dim(axis)) position[axis] = rest % type.dim(axis);
      result.mutable_data<std::int64_t>()[i] = element(position);
    }
    return result;
  }
};

Convolution random_convolution(std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  const auto up_to = [&](std::int64_t most) { return 1 + static_cast<std::int64_t>(engine() % most); };
  Convolution made{.groups = up_to(2)};
  const std::int64_t axes = up_to(3);
  const std::int64_t inputs = up_to(3);
  Shape x{up_to(2), made.groups * inputs};
  Shape weight{made.groups * up_to(8), inputs};
  for (std::int64_t axis = 0; axis < axes; ++axis) {
    weight.push_back(up_to(axes == 1 ? 7 : 3));
    made.stride.push_back(up_to(3));
    made.dilation.push_back(up_to(4));
    made.before.push_back(up_to(3) - 1);
    made.after.push_back(up_to(3) - 1);
    const std::int64_t least = ((weight.back() - 1) * made.dilation.back()) - made.before.back() - made.after.back();
    x.push_back(std::max<std::int64_t>(least, 0) + up_to(Shape{90, 18, 4}[axes - 1]));
  }
  made.x = small_integers(x, seed);
  made.weight = small_integers(weight, seed + 1);
  made.bias = small_integers({weight[0]}, seed + 2);
  return made;
}

TEST_CASE("products: convolutions follow their definition") {
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    const Convolution convolution = random_convolution(seed);
    const Tensor integers = convolution.run(DType::I64);
    const Tensor expected = convolution.expected(integers.type());
    CHECK(integers == expected);
    for_each_instruction_set([&] {
      for (const DType dtype : {DType::F32, DType::F64}) CHECK(convolution.run(dtype) == cast(expected, dtype));
    });
  }
}

TEST_CASE("products: sums are fused, and taken in blocks of 256") {
  constexpr std::int64_t kDepth = 600;
  const Tensor x = random_tensor(Type(DType::F32, {67, kDepth}), 1);
  const Tensor weight = random_tensor(Type(DType::F32, {13, kDepth}), 2);
  const Tensor bias = random_tensor(Type(DType::F32, {13}), 3);
  Tensor expected = Tensor::allocate(Type(DType::F32, {67, 13}));
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const float* a = &x.data<float>()[i / 13 * kDepth];
    const float* b = &weight.data<float>()[i % 13 * kDepth];
    float total = bias.data<float>()[i % 13];
    for (std::int64_t block = 0; block < kDepth; block += 256) {
      float sum = 0;
      for (std::int64_t k = block; k < std::min(kDepth, block + 256); ++k) sum = std::fma(a[k], b[k], sum);
      total += sum;
    }
    expected.mutable_data<float>()[i] = total;
  }
  for_each_instruction_set([&] { CHECK(run_op("linear", {x, weight, bias}) == expected); });
}

TEST_CASE("products: neither the instruction set nor the threads change a bit") {
  for (const std::string_view text : {
           "conv(f32[1,33,15,13]{random 1}, f32[110,33,3,3]{random 2}, f32[110]{random 3}, [1,1], [1,1], [1,1], [1,1])",
           "conv(f32[2,24,45,37]{random 1}, f32[48,1,3,3]{random 2}, none, [2,1], [1,1], [0,1], [1,1], 24)",
           "conv(f32[1,2,400]{random 1}, f32[2,1,300]{random 2}, none, [1], [0], [0], [1], 2)",
           "conv_transpose(f32[1,9,17,19]{random 1}, f32[30,9,3,3]{random 2}, none, [2,2], [1,1], [0,0], [1,1])",
           "matmul(f64[2,101,270]{random 1}, f64[2,270,35]{random 2})",
           "max_pool(f32[1,20,50,51]{random 1}, [3,3], [2,2], [1,1], [1,1], [1,1])",
           "quantize(mul(f32[70,999]{random 1}, f32[70,1]{random 2}), 0.02, 3, -128, 127, i8)",
       }) {
    CAPTURE(text);
    use_instruction_set(InstructionSet::Portable);
    std::vector<Tensor> on_one_thread;
    parallel_for(2, [&](std::int64_t i) {
      if (i == 0) on_one_thread = results_of(text);
    });
    for_each_instruction_set([&] { CHECK(results_of(text) == on_one_thread); });
  }
}

TEST_CASE("summaries leave out NaN and what is past the limit") {
  std::vector<float> values;
  for (int i = 0; i < 500; ++i) values.insert(values.end(), {-1.5F, 0, 0.25F, 1, -0.0F});
  for_each_instruction_set([&] {
    for (const bool is_spoiled : {false, true}) {
      std::vector<float> given = values;
      if (is_spoiled) given.insert(given.begin() + 7, {NAN, -INFINITY, -NAN});
      const ValueRange range = range_of(given, 100);
      CHECK((range.low == -1.5F && range.high == 1 && range.exceeds_below == is_spoiled && !range.exceeds_above));
      std::vector<std::uint64_t> counts(8);
      count_magnitudes(given, 100, 2, counts);
      CHECK(counts == std::vector<std::uint64_t>{0, 0, 0, 500, 500, 0, 500, 0});
    }
  });
}

}  // namespace
}  // namespace rewrite::testing
