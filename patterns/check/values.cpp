#include "patterns/check/values.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace rewrite::check {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double random_float(DType dtype, Flavor flavor, const std::vector<Attr>& numbers, Random& random) {
  // The product of two values stays far from the ends of the dtype, where any other order of operations overflows.
  const double decades = dtype == DType::F16 ? 2 : 6;
  switch (flavor) {
    case Flavor::Plain: return random.real(-2, 2);
    case Flavor::Positive: return random.real(0.05, 4);
    case Flavor::Index: return static_cast<double>(random.below(2));
    case Flavor::Wide: {
      const double magnitude = std::pow(10, random.real(-decades / 2, random.one_in(4) ? decades : 1.5));
      return random.one_in(2) ? magnitude : -magnitude;
    }
    case Flavor::Extreme:
      if (random.one_in(2)) break;
      return random.pick({kInfinity, -kInfinity, std::nan(""), 0.0, -0.0, std::pow(10, -decades), 1.0, -1.0});
    case Flavor::Special: {
      const double number = numbers.empty() ? 0 : std::fabs(random.pick(numbers).real());
      if (number > std::pow(10, decades) || number < std::pow(10, -decades)) break;
      return number * random.pick({1.0, 1.0, 1.0, -1.0, -1.0, 0.99, 1.01});
    }
    case Flavor::Small: break;
  }
  return static_cast<double>(random.between(-6, 6)) / 2;
}

std::int64_t random_integer(DType dtype, Flavor flavor, const std::vector<Attr>& numbers, Random& random) {
  const std::int64_t lowest = lowest_integer(dtype);
  const std::int64_t highest = highest_integer(dtype);
  switch (flavor) {
    case Flavor::Plain: return bit_width(dtype) > 16 ? random.between(-20, 20) : random.between(lowest, highest);
    case Flavor::Positive: return random.between(1, 9);
    case Flavor::Index: return random.between(0, 1);
    case Flavor::Wide: {
      const std::int64_t reach = highest >> random.between(1, bit_width(dtype) - 2);
      return random.between(std::max(-reach, lowest), reach);
    }
    case Flavor::Extreme:
      if (random.one_in(2)) break;
      return random.pick({lowest, lowest + 1, highest - 1, highest});
    case Flavor::Special: {
      const double number = numbers.empty() ? 0 : random.pick(numbers).real();
      if (!(std::fabs(number) < 0x1p62)) break;
      return std::clamp(static_cast<std::int64_t>(number) + random.between(-1, 1), lowest, highest);
    }
    case Flavor::Small: break;
  }
  return random.between(std::max<std::int64_t>(-3, lowest), 3);
}

}  // namespace

Tensor random_values(Type type, Flavor flavor, const std::vector<Attr>& numbers, Random& random) {
  Tensor tensor = Tensor::allocate(type);
  const DType dtype = type.dtype();
  for (std::int64_t i = 0; i < type.size(); ++i) {
    tensor.set(i, is_float(dtype)     ? Attr(random_float(dtype, flavor, numbers, random))
                  : is_integer(dtype) ? Attr(random_integer(dtype, flavor, numbers, random))
                                      : Attr(random.one_in(2)));
  }
  return tensor;
}

Tensor values_like(const Tensor& model, Type type, Random& random) {
  if (model.type() == type) return model;
  if (model.size() == 0) return random_values(type, Flavor::Plain, {}, random);
  Tensor tensor = Tensor::allocate(type);
  const auto any_element = [&] { return model.at(random.between(0, model.size() - 1)); };
  for (std::int64_t i = 0; i < type.size(); ++i) {
    if (i < model.size()) {
      tensor.set(i, model.at(i));
      continue;
    }
    const double a = any_element().real();
    const double b = any_element().real();
    tensor.set(i, std::isfinite(b - a) ? random.real(a, b) : a);
  }
  return tensor;
}

}  // namespace rewrite::check
