#include "patterns/check/attributes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/support/words.hpp"

namespace rewrite::check {
namespace {

using Base = AttrType::Base;

/// A count of cells stays below this, so that no rule is made to build something huge.
constexpr std::int64_t kLargestCount = 40;

/// Whether the parameter is compared with elements, and doesn't count cells.
bool holds_element(const Param& param) {
  return param.type.base != Base::Int || is_among(param.name, {"min", "max"}) ||
         param.name.find("zero") != std::string::npos;
}

bool is_step_size(const Param& param) {
  return param.type.base == Base::Float && is_among(param.name, {"scale", "scales"});
}

}  // namespace

std::vector<Attr> numbers_in(const Sketch& sketch) {
  std::vector<Attr> numbers;
  for (const Step& step : sketch.steps) {
    for (const Attr& argument : step.arguments) {
      for (const Attr& item : argument.is_list() ? std::span(argument.list()) : std::span(&argument, 1)) {
        if (item.is_int() || item.is_float()) numbers.push_back(item);
      }
    }
  }
  return numbers;
}

std::optional<Shape> integers_of(const Attr& attr) {
  const auto is_int = [](const Attr& item) { return item.is_int(); };
  if (!attr.is_list() || !std::all_of(attr.list().begin(), attr.list().end(), is_int)) return std::nullopt;
  return attr.integers();
}

DType AttributeSource::any_dtype() {
  using enum DType;
  if (!mentions_.dtypes.empty() && random_.one_in(3)) return random_.pick(mentions_.dtypes);
  return random_.pick({Bool, U8, I8, I8, I16, I32, I32, I64, F16, BF16, F32, F32, F64});
}

DType AttributeSource::dtype_other_than(DType old) {
  const bool keeps_kind = old != DType::Bool && random_.one_in(2);
  DType dtype = old;
  while (dtype == old || (keeps_kind && (is_float(dtype) != is_float(old) || dtype == DType::Bool)))
    dtype = any_dtype();
  return dtype;
}

std::int64_t AttributeSource::any_size() {
  if (!mentions_.numbers.empty() && random_.one_in(6)) {
    const Attr& literal = random_.pick(mentions_.numbers);
    if (literal.is_int() && literal.integer() > 1 && literal.integer() <= 512)
      return literal.integer() + random_.between(-1, 1);
  }
  return random_.one_in(14) ? 0 : random_.pick<std::int64_t>({1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12});
}

Attr AttributeSource::any_string() {
  if (!mentions_.strings.empty() && !random_.one_in(3)) return random_.pick(mentions_.strings);
  return Symbol(random_.pick({"nearest", "linear", "bilinear", "floor", "trunc", "tanh", "none"}));
}

Shape AttributeSource::guess_integers(const Param& param, Type x) {
  Shape items = counting(x.rank());
  if (param.name == "shape" || (param.name == "size" && random_.one_in(2))) return x.shape();
  if (is_among(param.name, {"order", "dims"})) {
    random_.shuffle(items);
  } else if (is_among(param.name, {"axes", "dim"})) {
    std::erase_if(items, [&](std::int64_t) { return random_.one_in(2); });
  } else {
    if (param.layout != LayoutRole::PerAxis && x.rank() > 2) items.resize(x.rank() - 2);
    const std::int64_t least = is_among(param.name, {"before", "after", "padding", "start", "offset", "zeros"}) ? 0 : 1;
    for (std::int64_t& item : items) item = least + random_.pick({0, 0, 1, 2});
  }
  return items;
}

Attr AttributeSource::guess_item(const Param& param, Type x, Sketch& sketch) {
  switch (param.type.base) {
    case Base::Tensor:
    case Base::Operand:
      if (is_among(param.name, {"indices", "index"})) return sketch.add_input(Type(DType::I64, {2}));
      if (param.name == "bias" && x.rank() > 0) return sketch.add_input(x.with_shape({x.dim(0)}));
      return sketch.add_input(param.name == "condition" ? x.with_dtype(DType::Bool) : x);
    case Base::Bool: return random_.one_in(2);
    case Base::DType: return random_.one_in(2) ? x.dtype() : any_dtype();
    case Base::String: return any_string();
    case Base::Float: return is_step_size(param) ? random_.real(0.01, 0.05) : random_.real(0, 2);
    case Base::Int:
      if (is_among(param.name, {"min", "max"})) return param.name == "min" ? -128 : 127;
      return is_among(param.name, {"axis", "dim"}) ? random_.between(0, std::max(x.rank() - 1, 0))
                                                   : random_.between(0, 3);
    default: return random_.between(-2, 2);
  }
}

Attr AttributeSource::guess(const Param& param, Type x, Sketch& sketch) {
  if (param.default_value && !random_.one_in(3)) return *param.default_value;
  if (param.type.optional && random_.one_in(3)) return {};
  if (param.type.depth == 0) return guess_item(param, x, sketch);
  if (param.type.base == Base::Int) return guess_integers(param, x);
  return std::vector<Attr>{guess_item(param, x, sketch), guess_item(param, x, sketch)};
}

std::int64_t AttributeSource::changed_integer(std::int64_t old, const Param& param, const std::vector<Attr>& others) {
  old = std::clamp<std::int64_t>(old, -(std::int64_t{1} << 61), std::int64_t{1} << 61);
  const auto borrowed = [&](const std::vector<Attr>& numbers, std::int64_t offset) {
    const double number = numbers.empty() ? 0 : random_.pick(numbers).real();
    const double reach = holds_element(param) ? 0x1p61 : static_cast<double>(std::max(kLargestCount, std::abs(old)));
    return std::fabs(number) <= reach ? static_cast<std::int64_t>(number) + offset : old + 1;
  };
  switch (random_.below(holds_element(param) ? 12 : 10)) {
    case 0:
    case 1: return old + 1;
    case 2: return old - 1;
    case 3: return random_.between(0, 1);
    case 4: return random_.one_in(2) ? -old : random_.between(-3, -1);
    case 5: return borrowed(mentions_.numbers, random_.between(-1, 1));
    case 6: return borrowed(others, 0);
    case 7: return old > kLargestCount || random_.one_in(2) ? old / 2 : old * 2;
    case 8: return random_.between(-2, 3);
    case 9: return random_.between(0, 5);
    case 10: return random_.between(-128, 127);
    default:
      return random_.pick<std::int64_t>({-128, 127, 255, -300, 300, -32768, 32767, 70000, -(1LL << 32), 1LL << 32});
  }
}

double AttributeSource::changed_float(double old, const Param& param, const std::vector<Attr>& others) {
  if (is_step_size(param)) {
    // Calibration gives neighbouring tensors scales of like size, and often the same one.
    const Attr other = others.empty() ? Attr() : random_.pick(others);
    if (other.is_float() && other.real() > old / 30 && other.real() < old * 30 && other.real() != old)
      return other.real();
    return old * random_.pick({0.125, 0.5, 0.7, 1.3, 2.0, 8.0});
  }
  switch (random_.below(7)) {
    case 0: return -old;
    case 1: return old * random_.pick({0.5, 2.0});
    case 2: {
      if (mentions_.numbers.empty()) return 0;
      const double mentioned = random_.pick(mentions_.numbers).real();
      return mentioned * random_.pick({1.0, 1.0, 1.1});
    }
    case 3: return others.empty() ? 1 : random_.pick(others).real();
    case 4: return random_.pick({0.0, 0.0, 1.0, 1.0, -1.0, 1e9, -1e9, std::numeric_limits<double>::infinity()});
    default: return static_cast<double>(random_.between(-12, 12)) / 4;
  }
}

Attr AttributeSource::changed_list(const Attr& old, const Param& param, const std::vector<Attr>& others) {
  std::vector<Attr> items = old.list();
  Param item_param{param.name, param.type.item()};
  if (items.empty()) return param.type.base == Base::Int ? Attr(Shape{random_.between(0, 2)}) : old;
  const auto position = static_cast<std::ptrdiff_t>(random_.below(items.size()));
  const std::optional<Shape> integers = integers_of(old);
  const bool is_order =
      integers && items.size() > 1 && is_permutation(*integers) && is_among(param.name, {"order", "dims"});
  // In PyTorch a negative count of padding crops, which is easily forgotten.
  if (integers && param.name == "pad" && random_.one_in(3)) {
    Shape cropping = *integers;
    for (std::int64_t& count : cropping) count = count > 0 ? -count : count;
    return cropping;
  }
  // Equal items, such as the padding at both ends, often have to stay equal.
  const bool is_uniform =
      std::all_of(items.begin(), items.end(), [&](const Attr& item) { return item == items.front(); });
  const std::size_t choice = is_order ? 0 : is_uniform && random_.one_in(3) ? 1 : random_.below(10);
  if (choice == 0) {
    random_.shuffle(items);
  } else if (choice == 1) {
    items.assign(items.size(), changed(items[position], item_param, others));
  } else if (choice == 2) {
    for (Attr& item : items) item = random_.one_in(2) ? item : changed(item, item_param, others);
  } else if (choice <= 6 && is_among(param.name, {"shape", "size", "axes", "dim"}) && random_.one_in(2)) {
    if (random_.one_in(2)) {
      items.erase(items.begin() + position);
    } else {
      // One draw to a statement: compilers evaluate arguments in different orders, and a seed must mean one thing.
      const std::int64_t added = random_.between(1, 3);
      items.insert(items.begin() + position + random_.between(0, 1), added);
    }
  } else {
    items[position] = changed(items[position], item_param, others);
  }
  return items;
}

Attr AttributeSource::changed(const Attr& old, const Param& param, const std::vector<Attr>& others) {
  if (param.default_value && old != *param.default_value && random_.one_in(5)) return *param.default_value;
  if (param.type.optional && random_.one_in(5)) return {};
  const bool takes_any_number = param.type.base == Base::Number || param.type.base == Base::Operand;
  switch (old.kind()) {
    case Attr::Kind::Bool: return !old.boolean();
    case Attr::Kind::DType: return any_dtype();
    case Attr::Kind::String: return any_string();
    case Attr::Kind::List: return changed_list(old, param, others);
    case Attr::Kind::Float: return changed_float(old.real(), param, others);
    case Attr::Kind::Int:
      if (takes_any_number && random_.one_in(4)) return changed_float(old.real(), param, others);
      return changed_integer(old.integer(), param, others);
    default: return old;
  }
}

}  // namespace rewrite::check
