#include "ir/ops/tosa_checks.hpp"

#include <algorithm>
#include <cmath>

namespace rewrite::tosa_checks {

void require_dtype(DType dtype, DTypes allowed, std::string_view what) {
  if ((bit(dtype) & allowed) != 0) return;
  std::string names;
  for (unsigned i = 0; allowed != 0; ++i, allowed >>= 1) {
    if ((allowed & 1) == 0) continue;
    if (!names.empty()) names += allowed == 1 ? " or " : ", ";
    names += to_string(static_cast<DType>(i));
  }
  throw error("it {} {}, not {}", what, names, to_string(dtype));
}

void require_operand(const Call& call, std::string_view name, Type wanted) {
  const Type type = call.type(name);
  if (type != wanted) throw error("`{}` must be {}, but is {}", name, to_string(wanted), to_string(type));
}

Shape bounded_list(const Call& call, std::string_view name, std::int64_t count, std::int64_t least, std::int64_t most) {
  Shape items = call[name].integers();
  if (std::ssize(items) != count) throw error("`{}` needs {} entries, but has {}", name, count, items.size());
  for (const std::int64_t item : items) {
    if (item < least || item > most) throw error("`{}` holds {}, which is outside {}..{}", name, item, least, most);
  }
  return items;
}

void require_representable(const Call& call, std::string_view name, DType dtype) {
  if (is_float(dtype) || call[name].is_none()) return;
  const double value = call[name].real();
  if (value != std::trunc(value) || value < static_cast<double>(lowest_integer(dtype)) ||
      value > static_cast<double>(highest_integer(dtype))) {
    throw error("`{}` is {}, which is no {}", name, to_string(call[name]), to_string(dtype));
  }
}

void require_zero_point(const Call& call, std::string_view name, DType dtype) {
  if (dtype != DType::I8 && dtype != DType::U8 && call[name].integer() != 0) {
    throw error("`{}` is {}, but only 8-bit tensors have a zero point, not {}", name, call[name].integer(),
                to_string(dtype));
  }
  require_representable(call, name, dtype);
}

void require_sizes(std::span<const Type> types) {
  for (const Type type : types) {
    if (type.size() == 0) throw error("TOSA has no empty tensors such as {}", to_string(type));
    if (std::ranges::any_of(type.shape(), [](std::int64_t size) { return size > kMaxInt32; })) {
      throw error("an axis of {} is too long for 32 bits", to_string(type));
    }
  }
}

}  // namespace rewrite::tosa_checks
