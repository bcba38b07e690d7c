// The values that each attribute takes in a proof.
#include <array>

#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"
#include "patterns/check/proof/space.hpp"
#include "patterns/check/proof/terms.hpp"

namespace rewrite::proof {
namespace {

/// A proof that must leave some out keeps the first.
constexpr std::array kDTypesByUse{DType::F32, DType::I32, DType::I8,   DType::I16, DType::Bool, DType::I64,
                                  DType::F16, DType::U8,  DType::BF16, DType::F64, DType::I48};

template <typename Item>
Shape listed(std::int64_t count, const Item& item) {
  Shape items;
  for (std::int64_t i = 0; i < count; ++i) items.push_back(item(i));
  return items;
}

Shape choose_order(int rank, Choices& choices) {
  Shape order = counting(rank);
  for (int i = 0; i < rank; ++i) std::swap(order[i], order[choices.between(i, rank - 1)]);
  return order;
}

std::optional<Attr> choose_view(std::int64_t size, const Bounds& bounds, Choices& choices) {
  if (size == 0) {
    const Shape shape = choose_shape(bounds, choices);
    return product(shape) == 0 ? std::optional<Attr>(shape) : std::nullopt;
  }
  const std::int64_t rank = choices.between(size == 1 ? 0 : 1, bounds.rank);
  return listed(rank, [&](std::int64_t axis) {
    Shape divisors;
    for (std::int64_t n = axis + 1 == rank ? size : 1; n <= size; ++n) {
      if (size % n == 0) divisors.push_back(n);
    }
    const std::int64_t length = divisors[choices.below(divisors.size())];
    size /= length;
    return length;
  });
}

/// The attributes of built-in ops that say where elements go. Gives none for any other.
std::optional<Attr> choose_geometry(const Draft& draft, std::string_view name, const Bounds& bounds, Choices& choices) {
  const Type x = draft.first;
  const std::string_view op = draft.op.name;
  const auto per_axis = [&](const auto& item) { return Attr(listed(x.rank(), item)); };
  if (op == "fill" && name == "shape") return choose_shape(bounds, choices);
  if (name == "count")
    return choices.between(0, op == "iota" ? bounds.most_size : std::ranges::max(x.rank() > 0 ? x.shape() : Shape{0}));
  if (name == "shape") return choose_view(x.size(), bounds, choices);
  if (name == "order") return choose_order(x.rank(), choices);
  if (name == "axis") return x.rank() == 0 ? std::nullopt : std::optional<Attr>(choices.below(x.rank()));
  if (name == "axes") {
    Shape axes = counting(x.rank());
    std::erase_if(axes, [&](std::int64_t) { return choices.either(); });
    return axes;
  }
  if (name == "times")
    return per_axis([&](auto) { return choices.between(draft.is_tosa() ? 1 : bounds.least_size, 2); });
  if (op.ends_with("pad") && name != "value") return per_axis([&](auto) { return choices.between(0, 1); });
  if (op == "tosa.slice") {
    if (x.size() == 0) return std::nullopt;
    if (name == "start") return per_axis([&](auto axis) { return choices.between(0, x.dim(axis) - 1); });
    const Shape start = draft["start"].integers();
    if (std::ssize(start) != x.rank()) return std::nullopt;
    return per_axis(
        [&](auto axis) { return choices.between(1, std::max<std::int64_t>(x.dim(axis) - start[axis], 1)); });
  }
  if (op != "slice") return Attr();
  const std::int64_t axis = draft["axis"].integer();
  if (axis < 0 || axis >= x.rank()) return std::nullopt;
  if (name == "step") return choices.between(1, bounds.most_size);
  return choices.between(name == "stop" ? std::clamp<std::int64_t>(draft["start"].integer(), 0, x.dim(axis)) : 0,
                         x.dim(axis));
}

/// One of the lists of a pool. The last of them leaves out the values for which a window doesn't fit.
std::optional<Attr> choose_window(const Draft& draft, std::string_view name, Choices& choices) {
  const int axes = draft.first.rank() - 2;
  const bool is_last = name == (draft.op.find_param("dilation") ? "dilation" : "after");
  Shape items;
  for (int axis = 0; axis < axes; ++axis) {
    Shape values = is_among(name, {"before", "after"}) ? Shape{0, 1} : Shape{1, 2};
    std::erase_if(values, [&](std::int64_t value) {
      const auto of = [&](std::string_view list) {
        if (list == name || !draft.op.find_param(list)) return list == name ? value : 1;
        return axis < std::ssize(draft[list].list()) ? draft[list].list()[axis].integer() : 1;
      };
      if (!is_last) return false;
      const std::int64_t length = draft.first.dim(axis + (draft.is_tosa() ? 1 : 2)) + of("before") + of("after");
      const std::int64_t room = length - (of("dilation") * (of("kernel") - 1)) - 1;
      return room < 0 || (draft.is_tosa() && (room % std::max<std::int64_t>(of("stride"), 1) != 0 ||
                                              std::max(of("before"), of("after")) >= of("kernel")));
    });
    if (values.empty()) return std::nullopt;
    items.push_back(values[choices.below(values.size())]);
  }
  return items;
}

/// The numbers that turn codes into others, or into reals and back. Gives none for any other attribute.
Attr choose_code_number(const Draft& draft, std::size_t param, Choices& choices) {
  const std::string_view name = draft.op.params[param].name;
  const auto one_of = [&](std::initializer_list<Attr> values) {
    return choices.variant(draft.site_of(param), name, values);
  };
  const Type x = draft.first;
  const auto channels = [&](std::int64_t axis) { return axis >= 0 && axis < x.rank() ? x.dim(axis) : 1; };
  if (name == "scale") return one_of({0.25, 2.0});
  if (name == "zero") return one_of({3, 0});
  if (name.ends_with("_zero")) {
    const DType codes = name == "output_zero" && draft.op.find_param("dtype") ? draft["dtype"].dtype() : x.dtype();
    return bit_width(codes) != 8 || codes == DType::Bool ? Attr(0) : one_of({name == "input_zero" ? 3 : 5, 0});
  }
  if (draft.op.has(Trait::Quantizes) && name == "min") return one_of({lowest_integer(draft["dtype"].dtype()), 1});
  if (draft.op.has(Trait::Quantizes) && name == "max")
    return draft["min"] == Attr(1) ? 5 : highest_integer(draft["dtype"].dtype());
  if (name == "shift") return x.dtype() == DType::I32 ? one_of({0, 1, 31}) : 0;
  if (name == "multipliers") {
    const std::int64_t first = one_of({1518500250, 1 << 30}).integer() >> (x.dtype() == DType::I48 ? 16 : 0);
    return listed(channels(x.rank() - 1) > 1 && choices.either() ? x.shape().back() : 1,
                  [&](auto i) { return first + i; });
  }
  if (name == "shifts") {
    const std::int64_t first = one_of({33, 30}).integer();
    return listed(std::ssize(draft["multipliers"].list()), [&](auto i) { return first + i; });
  }
  if (name == "zeros") {
    const std::int64_t rise = one_of({1, 0}).integer();
    return listed(channels(draft["axis"].integer()), [&](auto i) { return rise * (i + 1); });
  }
  if (name != "scales") return {};
  std::vector<double> scales(channels(draft["axis"].integer()));
  std::ranges::generate(scales, [scale = 0.125]() mutable { return scale *= 2; });
  return scales;
}

}  // namespace

std::vector<Attr> numbers_for(std::string_view name, const Space& space) {
  std::vector<Attr> values = name == "min" ? std::vector<Attr>{-1, 0, 2.5} : std::vector<Attr>{3, 0, -1.5};
  for (const Attr& number : space.numbers) {
    if (std::ranges::none_of(values, [&](const Attr& value) { return same_value(value, number); }))
      values.push_back(number);
  }
  return values;
}

Shape choose_shape(const Bounds& bounds, Choices& choices) {
  return listed(choices.between(0, bounds.rank),
                [&](auto) { return choices.between(bounds.least_size, bounds.most_size); });
}

DType choose_dtype(std::uint64_t site, std::string_view name, bool (*is_allowed)(DType), Choices& choices) {
  std::array<Attr, kDTypesByUse.size()> dtypes;
  const auto end = std::ranges::copy_if(kDTypesByUse, dtypes.begin(), is_allowed).out;
  return choices.variant(site, name, {dtypes.begin(), end}).dtype();
}

std::optional<Attr> choose_attribute(const Draft& draft, std::size_t param, const Space& space, Choices& choices) {
  using Base = AttrType::Base;
  const auto& [name, type, default_value, layout] = draft.op.params[param];
  const std::uint64_t site = draft.site_of(param);
  if (type.is(Base::DType) && !type.optional) {
    const auto any = +[](DType) { return true; };
    const auto index = +[](DType dtype) { return dtype == DType::I32 || dtype == DType::I64; };
    return choose_dtype(site, name,
                        draft.op.has(Trait::Quantizes)     ? is_integer
                        : draft.op.has(Trait::Dequantizes) ? is_float
                        : draft.op.name == "argmax"        ? index
                                                           : any,
                        choices);
  }
  if (draft.op.infer != nullptr && !type.is(Base::Bool) && !type.is(Base::Number)) {
    if (draft.op.find_param("kernel") && type.depth > 0) return choose_window(draft, name, choices);
    if (draft.op.find_param("weight") || draft.op.find_param("mode"))
      throw Unproved{fmt::format("`{}` has too many combinations of attributes", draft.op.name)};
    std::optional<Attr> geometry = choose_geometry(draft, name, space.bounds, choices);
    if (!geometry || !geometry->is_none()) return geometry;
    if (Attr number = choose_code_number(draft, param, choices); !number.is_none()) return number;
  }
  if (type.is(Base::Int) && !type.optional) return choices.between(-1, space.bounds.rank);
  std::vector<Attr> values;
  if (type.is(Base::Bool)) values = {false, true};
  if (type.is(Base::Float) || type.is(Base::Number)) values = numbers_for(name, space);
  if (values.empty()) throw Unproved{fmt::format("the values of `{}` of `{}` can't be listed", name, draft.op.name)};
  if (type.optional) values.emplace_back();
  return choices.variant(site, name, values);
}

}  // namespace rewrite::proof
