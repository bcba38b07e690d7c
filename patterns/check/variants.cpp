#include "patterns/check/variants.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <range/v3/view/enumerate.hpp>

#include "ir/support/words.hpp"
#include "patterns/check/shapes.hpp"
#include "patterns/check/values.hpp"

namespace rewrite::check {
namespace {

/// A list with more items than this is data, such as a zero point for each channel.
constexpr std::size_t kLongestListOfKnobs = 8;
constexpr std::size_t kMostSlots = 64;

Sketch with_dtype_replaced(Sketch sketch, DType old, DType dtype) {
  for (Step& step : sketch.steps) {
    if (step.is_leaf() && step.types.front().dtype() == old) step.types.front() = step.types.front().with_dtype(dtype);
    std::ranges::replace(step.arguments, Attr(old), Attr(dtype));
  }
  return sketch;
}

/// Guards compare a number, or its distance from another, with a literal.
std::vector<double> numbers_to_try(double old, const Mentions& mentions) {
  std::vector<double> numbers{1e-5, 1e-9, 300, -old};
  for (const Attr& literal : mentions.numbers) {
    const double number = literal.real();
    if (!literal.is_float() && std::fabs(number) < 10) continue;
    numbers.insert(numbers.end(), {number * 0.95, number, -number});
    if (std::fabs(number) < 0.1) numbers.push_back(old + (number * 0.95));
  }
  std::erase_if(numbers, [](double number) { return !(std::fabs(number) <= 1e9 && std::fabs(number) >= 1e-24); });
  return numbers;
}

/// One integer in a sketch.
struct Slot {
  Knob::Place place;
  std::int64_t value;
  std::string_view name;        ///< of the parameter; empty for a tensor's size
  std::size_t items_after = 0;  ///< in its list
  bool is_size = false;
};

void add_slots(std::vector<Slot>& slots, const Shape& items, Slot slot) {
  if (items.size() > kLongestListOfKnobs) return;
  for (const auto& [i, item] : ranges::views::enumerate(items)) {
    slot.place.item = i;
    slot.value = item;
    slot.items_after = items.size() - 1 - i;
    slots.push_back(slot);
  }
}

/// Codes, multipliers and orders have changes of their own in `mutate`.
bool counts_cells(const Param& param) {
  return param.type.base == AttrType::Base::Int && param.name.find("zero") == std::string::npos &&
         !is_among(param.name, {"min", "max", "multipliers", "shifts", "order", "dims"});
}

std::vector<Slot> slots_of(Sketch& sketch) {
  std::vector<Slot> slots;
  for (auto&& [index, step] : ranges::views::enumerate(sketch.steps)) {
    if (step.is_leaf()) add_slots(slots, step.types.front().shape(), {.place = {index}, .is_size = true});
    for (const auto& [i, argument] : ranges::views::enumerate(step.arguments)) {
      const Param& param = step.op->params[i];
      const bool is_size = is_among(param.name, {"shape", "size", "count", "stop", "kernel"});
      if (const std::optional<Shape> items = argument.is_int() ? Shape{argument.integer()} : integers_of(argument);
          items && counts_cells(param))
        add_slots(slots, *items, {.place = {index, i}, .name = param.name, .is_size = is_size});
    }
  }
  slots.resize(std::min(slots.size(), kMostSlots));
  return slots;
}

std::vector<Knob::Follower> followers_of(const Sketch& sketch, std::int64_t size) {
  std::vector<Knob::Follower> followers;
  for (const auto& [index, step] : ranges::views::enumerate(sketch.steps)) {
    if (!step.is_constant || !step.contents.is_splat() || size < 2) continue;
    for (const double power : {1.0, -1.0, 0.5, -0.5}) {
      if (std::fabs((step.contents.at(0).real() / std::pow(static_cast<double>(size), power)) - 1) < 1e-3)
        followers.push_back({index, power});
    }
  }
  return followers;
}

}  // namespace

std::vector<Sketch> in_other_dtypes(const Sketch& sketch) {
  using enum DType;
  std::vector<Sketch> variants;
  std::vector<DType> seen{Bool};
  for (const Step& step : sketch.steps) {
    const DType old = step.types.front().dtype();
    if (std::ranges::find(seen, old) != seen.end()) continue;
    seen.push_back(old);
    for (const DType dtype : is_float(old) ? std::vector{F16, BF16, F32, F64} : std::vector{I8, U8, I16, I32, I64}) {
      if (dtype != old) variants.push_back(with_dtype_replaced(sketch, old, dtype));
    }
  }
  return variants;
}

std::vector<Sketch> with_other_numbers(const Sketch& sketch, const Mentions& mentions, Random& random) {
  std::vector<Sketch> variants;
  for (const auto& [index, step] : ranges::views::enumerate(sketch.steps)) {
    const Type type = step.types.front();
    if (step.is_constant && is_float(type.dtype()) && type.size() > 0) {
      const auto add = [&, at = index](Tensor contents) {
        variants.emplace_back(sketch).steps[at].contents = std::move(contents);
      };
      for (const double number : numbers_to_try(step.contents.at(0).real(), mentions))
        add(Tensor::filled(type, number));
      for (const Flavor flavor : {Flavor::Tiny, Flavor::Offset}) add(random_values(type, flavor, {}, random));
    }
    for (const auto& [i, argument] : ranges::views::enumerate(step.arguments)) {
      if (!argument.is_float() || step.op->params[i].name == "scale") continue;
      for (const double number : numbers_to_try(argument.real(), mentions))
        variants.emplace_back(sketch).steps[index].arguments[i] = number;
    }
  }
  random.shuffle(variants);
  return variants;
}

void Knob::turn(Sketch& sketch, std::int64_t to) const {
  for (const auto& [step, power] : followers)
    sketch.steps[step].contents = Tensor::filled(Type(DType::F64, {}), std::pow(static_cast<double>(to), power));
  for (const Place& place : places) {
    Step& step = sketch.steps[place.step];
    if (step.is_leaf()) {
      // Past this the sketch is too large to build anyway, and soon too large to have a type.
      double size = 1;
      for (const std::int64_t length : step.types.front().shape())
        size *= static_cast<double>(std::max<std::int64_t>(length, 1));
      if (size * static_cast<double>(to) < static_cast<double>(kMaxElements)) set_size(&step, place.item, to);
    } else if (Attr& argument = step.arguments[place.param]; argument.is_int()) {
      argument = to;
    } else if (Shape items = argument.integers(); place.item < items.size()) {
      items[place.item] = to;
      argument = items;
    }
  }
}

std::vector<Knob> knobs_of(Sketch sketch) {
  using Tie = bool (*)(const Slot&, const Slot&);
  constexpr std::array<Tie, 6> kTies{
      // Among siblings: the groups of two convolutions, or the last axis of two operands.
      [](const Slot& a, const Slot& b) { return a.name == b.name && a.items_after == b.items_after; },
      [](const Slot& a, const Slot& b) { return a.place == b.place; },
      [](const Slot& a, const Slot& b) { return !a.name.empty() && a.name == b.name; },
      // Within an op: a window and its stride, or the padding at both ends.
      [](const Slot& a, const Slot& b) { return !a.name.empty() && a.place.step == b.place.step; },
      [](const Slot& a, const Slot& b) { return a.is_size && b.is_size && a.value > 1; },
      [](const Slot& a, const Slot& b) { return !a.is_size && !b.is_size; },
  };
  const std::vector<Slot> slots = slots_of(sketch);
  std::vector<Knob> knobs;
  for (const Tie is_tied : kTies) {
    for (const Slot& slot : slots) {
      const bool is_positive = slot.is_size || is_among(slot.name, {"stride", "dilation", "groups", "step", "times"});
      Knob knob{.value = slot.value, .least = is_positive ? 1 : 0, .is_size = slot.is_size};
      for (const Slot& other : slots) {
        if (other.value == slot.value && is_tied(slot, other)) knob.places.push_back(other.place);
      }
      const auto is_same = [&](const Knob& other) { return other.places == knob.places; };
      if (knob.places.empty() || std::ranges::any_of(knobs, is_same)) continue;
      knobs.push_back(knob);
      if (knob.is_size) knob.followers = followers_of(sketch, knob.value);
      if (!knob.followers.empty()) knobs.push_back(std::move(knob));
    }
  }
  return knobs;
}

}  // namespace rewrite::check
