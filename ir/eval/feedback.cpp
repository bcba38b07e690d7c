#include "ir/eval/feedback.hpp"

#include <algorithm>
#include <cmath>

#include "ir/eval/compute.hpp"
#include "ir/support/checked.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/support/os/parallel.hpp"

namespace rewrite {
namespace {

/// An input that was nearly constant in the samples may not stay so. It counts as this share of a typical one.
constexpr double kLeastVariance = 0.05;

/// How the inputs of one block stand in for each other.
struct Substitutes {
  Shape order;  ///< the largest variance first, since its error matters most and has most others to go to
  /// Row i has, for each later input, how far its weight moves for each unit that weight i lost.
  std::vector<float> shares;
};

/// Factors the covariance as U D U', with ones on the diagonal of U and zeros below it. The shares are U.
Substitutes substitutes_in(std::span<const float> covariance, std::int64_t stride, std::int64_t size, double doubt) {
  Substitutes found{counting(size), std::vector<float>(size * size)};
  if (!std::ranges::all_of(covariance, [](float each) { return std::isfinite(each); })) return found;
  const auto variance = [&](std::int64_t i) -> double { return std::max(covariance[i * (stride + 1)], 0.0F); };
  std::ranges::stable_sort(found.order, std::greater(), variance);
  const double least = kLeastVariance * variance(found.order[size / 2]);

  std::vector<double> left(size * size);
  for (std::int64_t i = 0; i < size; ++i) {
    for (std::int64_t j = 0; j < i; ++j) left[(i * size) + j] = covariance[(found.order[i] * stride) + found.order[j]];
    left[i * (size + 1)] = (variance(found.order[i]) * (1 + doubt)) + least;
  }
  for (std::int64_t last = size - 1; last > 0; --last) {
    const double pivot = left[last * (size + 1)];
    // Only the rounding of the covariance can take a pivot this far below what was added to it.
    if (pivot <= doubt * variance(found.order[last]) / 2) continue;
    for (std::int64_t i = 0; i < last; ++i) {
      const double share = left[(last * size) + i] / pivot;
      found.shares[(i * size) + last] = static_cast<float>(share);
      for (std::int64_t j = 0; j <= i; ++j) left[(i * size) + j] -= share * left[(last * size) + j];
    }
  }
  return found;
}

/// Of the block that starts at this position among the weights. `wanted` is room for a number for each of its inputs.
void round_block(const Tensor& rows, std::int64_t first, float largest, const Substitutes& substitutes,
                 const Thrift& thrift, std::span<float> wanted, float* codes) {
  const float* exact = &rows.data<float>()[first];
  const bool* dropped = thrift.dropped ? &thrift.dropped.data<bool>()[first] : nullptr;
  const std::int64_t size = std::ssize(substitutes.order);
  const float most = std::min(std::rint(largest), thrift.most);
  for (std::int64_t i = 0; i < size; ++i) wanted[i] = exact[substitutes.order[i]];
  for (std::int64_t i = 0; i < size; ++i) {
    const float weight = exact[substitutes.order[i]];
    const float aim = std::abs(weight) == largest ? weight : wanted[i] - std::copysign(thrift.pull, wanted[i]);
    const float code =
        dropped != nullptr && dropped[substitutes.order[i]] ? 0 : std::clamp(std::rint(aim), -most, most);
    codes[substitutes.order[i]] = code;
    const float* shares = &substitutes.shares[i * size];
    for (std::int64_t j = i + 1; j < size; ++j) wanted[j] += (weight - code) * shares[j];
  }
}

}  // namespace

Tensor round_with_feedback(const Tensor& rows, const Tensor& covariance, double doubt, const Thrift& thrift) {
  const Shape& given = covariance.shape();
  if (rows.dtype() != DType::F32 || rows.type().rank() != 3 || covariance.dtype() != DType::F32 || given.size() != 4 ||
      covariance.size() == 0 ||
      given != Shape{rows.shape()[0], ceil_div(rows.shape()[2], given[2]), given[2], given[2]}) {
    throw error("{} is no covariance for the weights {}", to_string(covariance.type()), to_string(rows.type()));
  }
  const std::int64_t outputs = rows.shape()[1];
  const std::int64_t inputs = rows.shape()[2];
  const std::int64_t blocks = given[1];
  const std::int64_t size = given[2];

  std::vector<Substitutes> substitutes(given[0] * blocks);
  parallel_for(std::ssize(substitutes), [&](std::int64_t i) {
    substitutes[i] = substitutes_in(covariance.data<float>().subspan(i * size * size, size * size), size,
                                    std::min(size, inputs - (i % blocks * size)), doubt);
  });
  Tensor codes = Tensor::allocate(rows.type());
  parallel_ranges(given[0] * outputs, inputs * size, [&](std::int64_t first, std::int64_t last) {
    std::vector<float> wanted(size);
    for (std::int64_t row = first; row < last; ++row) {
      const std::span<const float> exact = rows.data<float>().subspan(row * inputs, inputs);
      float largest = 0;
      for (const float weight : exact) largest = std::max(largest, std::abs(weight));
      for (std::int64_t block = 0; block < blocks; ++block) {
        round_block(rows, (row * inputs) + (block * size), largest, substitutes[(row / outputs * blocks) + block],
                    thrift, wanted, &codes.mutable_data<float>()[(row * inputs) + (block * size)]);
      }
    }
  });
  return codes;
}

}  // namespace rewrite
