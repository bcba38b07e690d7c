#include "patterns/check/values.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/eval/tensor_ops.hpp"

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
    default: break;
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
    default: break;
  }
  return random.between(std::max<std::int64_t>(-3, lowest), 3);
}

struct Interval {
  double from;
  double to;
};

/// Where the floats of a `Tiny`, `Offset`, `Large` or `Ramp` style lie. Only f16 is pushed to its ends: a product of
/// three others stays in range.
Interval floats_of(DType dtype, Style style) {
  const auto power = [&](double least, double most) {
    return std::copysign(std::pow(10, std::lerp(least, most, std::fabs(style.strength))), style.strength);
  };
  if (style.flavor == Flavor::Tiny) {
    const double size = power(-1, dtype == DType::F16 ? -4 : -9);
    return {size < 0 ? -size : size / 4, size};
  }
  if (style.flavor == Flavor::Offset) {
    const double middle = power(1, bit_width(dtype) == 16 ? 2.5 : dtype == DType::F32 ? 5 : 9);
    return {middle - 1, middle + 1};
  }
  if (style.flavor == Flavor::Ramp) return {0, std::copysign(2, style.strength)};
  const double size = power(1, dtype == DType::F16 ? 4.8 : 6);
  return {size / 2, size};
}

/// The same for integers, short of those that a double can't tell apart.
Interval whole_numbers_of(DType dtype, Style style, std::int64_t count) {
  const double most = std::min(static_cast<double>(highest_integer(dtype)), 0x1p52);
  const double sign = style.strength < 0 && lowest_integer(dtype) < 0 ? -1 : 1;
  const double size = std::pow(most, std::lerp(0.25, 1.0, std::fabs(style.strength)));
  if (style.flavor == Flavor::Offset && std::fabs(style.strength) == 1) {
    const double end = sign < 0 ? -most - 1 : most;
    return {end, end};
  }
  if (style.flavor == Flavor::Tiny) return {0, sign * 3};
  if (style.flavor == Flavor::Ramp) return {0, sign * std::min(static_cast<double>(count), most)};
  return {sign * (style.flavor == Flavor::Offset ? std::max(size - 4, 0.0) : size / 2), sign * size};
}

/// `element` gives a `double` or an `int64_t` for each position in turn.
template <typename Element>
Tensor generated(Type type, const Element& element) {
  using T = decltype(element());
  Tensor wide = Tensor::allocate(type.with_dtype(std::is_integral_v<T> ? DType::I64 : DType::F64));
  std::ranges::generate(wide.mutable_data<T>(), element);
  return cast(wide, type.dtype());
}

}  // namespace

Tensor random_values(Type type, Style style, const std::vector<Attr>& numbers, Random& random) {
  const DType dtype = type.dtype();
  const Flavor flavor = style.flavor;
  if (dtype == DType::Bool) {
    if (flavor == Flavor::Large) return Tensor::filled(type, style.strength > 0);
    const std::size_t odds = flavor == Flavor::Offset ? 16 : 2;
    return generated(type, [&] { return std::int64_t{random.one_in(odds) ? 0 : 1}; });
  }
  if (flavor < Flavor::Tiny && is_float(dtype))
    return generated(type, [&] { return random_float(dtype, flavor, numbers, random); });
  if (flavor < Flavor::Tiny) return generated(type, [&] { return random_integer(dtype, flavor, numbers, random); });
  const Interval range = is_float(dtype) ? floats_of(dtype, style) : whole_numbers_of(dtype, style, type.size());
  double count = 0;
  return generated(type, [&] {
    const double share = flavor == Flavor::Ramp ? ++count / static_cast<double>(type.size()) : random.real(0, 1);
    return range.from + (share * (range.to - range.from));
  });
}

Tensor random_indices(Type type, std::int64_t length, Random& random) {
  const std::int64_t last = std::max<std::int64_t>(length - 1, 0);
  const std::int64_t first =
      std::max<std::int64_t>(last - random.pick({last, last, std::int64_t{1}, std::int64_t{0}}), 0);
  return generated(type, [&] { return random.between(first, last); });
}

Tensor values_like(const Tensor& model, Type type, Random& random) {
  if (model.type() == type) return model;
  if (model.size() == 0) return random_values(type, Flavor::Plain, {}, random);
  const Tensor reals = cast(model, DType::F64);
  const std::span<const double> known = reals.data<double>();
  Tensor tensor = generated(type, [&] {
    const double a = known[random.below(known.size())];
    const double b = known[random.below(known.size())];
    return std::isfinite(b - a) ? random.real(a, b) : a;
  });
  for (std::int64_t i = 0; i < std::min(model.size(), type.size()); ++i) tensor.set(i, model.at(i));
  return tensor;
}

}  // namespace rewrite::check
