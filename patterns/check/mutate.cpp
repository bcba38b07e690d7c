#include "patterns/check/mutate.hpp"

#include <algorithm>

#include "ir/op_table.hpp"
#include "ir/support/diagnostic.hpp"
#include "patterns/check/shapes.hpp"
#include "patterns/check/values.hpp"

namespace rewrite::check {
namespace {

/// An earlier change may have made a shape huge, which only building the sketch would refuse.
constexpr std::int64_t kMostElementsToChange = 1 << 20;

bool takes_tensors(const Param& param) {
  return param.type.base == AttrType::Base::Tensor || param.type.base == AttrType::Base::Operand;
}

class Mutator {
 public:
  Mutator(Sketch& sketch, const Mentions& mentions, Random& random)
      : sketch_(sketch), mentions_(mentions), random_(random), source_(mentions, random) {}

  /// False if the change that it drew has no place in this sketch.
  bool change(std::size_t targets) {
    if (mentions_.looks_around && random_.one_in(4)) return change_readers();
    const std::size_t draw = random_.below(targets > 1 ? 110 : 100);
    if (draw < 32) {
      random_.pick({replace_size, replace_size, resize_axis, resize_axis, change_rank, change_rank, change_broadcast,
                    change_broadcast, regroup})(sketch_, source_, random_);
      return true;
    }
    if (draw < 64) return change_attribute();
    if (draw < 76) return change_dtype();
    if (draw < 85) return change_leaf();
    if (draw < 95) return change_operand();
    if (draw < 97) return change_inner_op();
    return change_surroundings(targets);
  }

 private:
  struct Place {
    std::size_t step;
    std::size_t param;
  };

  Attr& at(Place place) { return sketch_.steps[place.step].arguments[place.param]; }
  [[nodiscard]] const Param& param_at(Place place) const { return sketch_.steps[place.step].op->params[place.param]; }

  template <typename Predicate>
  std::vector<Place> places_where(const Predicate& holds) {
    std::vector<Place> places;
    for (std::size_t step = 0; step < sketch_.steps.size(); ++step) {
      for (std::size_t param = 0; param < sketch_.steps[step].arguments.size(); ++param) {
        if (holds(Place{step, param})) places.push_back({step, param});
      }
    }
    return places;
  }

  [[nodiscard]] Type first_operand_type(std::size_t index) const {
    const Step& step = sketch_.steps[index];
    return step.arguments.front().is_value() ? sketch_.type(step.arguments.front().value()) : step.types.front();
  }

  Step* any_leaf() {
    std::vector<Step*> leaves;
    for (Step& step : sketch_.steps) {
      // Rules look into constants, so those come up more often.
      if (step.is_leaf()) leaves.insert(leaves.end(), step.is_constant ? 3 : 1, &step);
    }
    return leaves.empty() ? nullptr : random_.pick(leaves);
  }

  /// Of any step, or only of this one.
  bool change_attribute(std::optional<std::size_t> step = std::nullopt) {
    const std::vector<Place> places = places_where([&](Place place) {
      return place.step == step.value_or(place.step) && !at(place).holds_values() &&
             param_at(place).type.base != AttrType::Base::Tensor && at(place).kind() != Attr::Kind::DType;
    });
    if (places.empty()) return false;
    const Place chosen = random_.pick(places);
    const Attr old = at(chosen);
    const Attr value = old.is_none() || random_.one_in(8)
                           ? source_.guess(param_at(chosen), first_operand_type(chosen.step), sketch_)
                           : source_.changed(old, param_at(chosen), numbers_in(sketch_));
    // A rule often needs two ops to agree, on an axis or on a scale.
    if (random_.one_in(2)) {
      for (const Place place : places) {
        const bool is_related = param_at(place).name == param_at(chosen).name || random_.one_in(2);
        if (at(place) == old && param_at(place).type == param_at(chosen).type && is_related) at(place) = value;
      }
    }
    at(chosen) = value;
    return value != old;
  }

  bool change_dtype() {
    const std::vector<Place> places = places_where([&](Place place) { return at(place).kind() == Attr::Kind::DType; });
    Step* leaf = any_leaf();
    const bool is_attribute = leaf == nullptr || (!places.empty() && random_.one_in(2));
    if (is_attribute && places.empty()) return false;
    Attr* attribute = is_attribute ? &at(random_.pick(places)) : nullptr;
    const DType old = is_attribute ? attribute->dtype() : leaf->types.front().dtype();
    const DType dtype = source_.dtype_other_than(old);
    const auto convert = [&](Step& step) { step.types.front() = step.types.front().with_dtype(dtype); };
    if (is_attribute) {
      *attribute = dtype;
    } else {
      convert(*leaf);
    }
    if (random_.one_in(3)) return true;
    for (Step& step : sketch_.steps) {
      if (step.is_leaf() && step.types.front().dtype() == old) convert(step);
    }
    for (const Place place : places) {
      if (at(place) == Attr(old)) at(place) = dtype;
    }
    return true;
  }

  Tensor new_contents(const Step& leaf) {
    const Type type = leaf.types.front();
    std::vector<Attr> numbers = numbers_in(sketch_);
    numbers.insert(numbers.end(), mentions_.numbers.begin(), mentions_.numbers.end());
    const Flavor flavor = random_.pick({Flavor::Plain, Flavor::Small, Flavor::Small, Flavor::Special, Flavor::Special,
                                        Flavor::Positive, Flavor::Index, Flavor::Wide, Flavor::Extreme,
                                        random_.pick({Flavor::Tiny, Flavor::Offset, Flavor::Large})});
    const auto one_value = [&] { return random_values(type.with_shape({}), flavor, numbers, random_).at(0); };
    const std::size_t draw = random_.below(6);
    if (draw < 2 || type.size() == 0) return random_values(type, flavor, numbers, random_);
    if (draw == 2) return Tensor::filled(type, one_value());
    Tensor tensor = Tensor::allocate(type);
    const Tensor old = leaf.contents ? values_like(leaf.contents, type, random_) : Tensor::filled(type, 1);
    const std::int64_t first = random_.between(0, 2);
    const std::int64_t step = random_.pick({1, 1, 2, 0});
    for (std::int64_t i = 0; i < type.size(); ++i) tensor.set(i, draw == 3 ? Attr(first + (i * step)) : old.at(i));
    if (draw > 3) {
      const Attr odd = one_value();
      tensor.set(random_.between(0, type.size() - 1), odd);
    }
    return tensor;
  }

  bool change_leaf() {
    Step* leaf = any_leaf();
    if (leaf == nullptr) return false;
    const Type type = leaf->types.front();
    if (leaf->is_constant && random_.one_in(10)) {
      leaf->is_constant = false;
    } else if (random_.one_in(8) && type.size() > 0) {
      const Tensor model = leaf->contents ? values_like(leaf->contents, type, random_) : new_contents(*leaf);
      *leaf = {.op = &builtin_op("fill"), .arguments = {type.shape(), model.at(0), type.dtype()}, .types = {type}};
    } else {
      if (leaf->is_constant || !leaf->contents || random_.one_in(2)) leaf->contents = new_contents(*leaf);
      if (const std::optional<std::int64_t> length = length_indexed_by(sketch_, *leaf); length && random_.one_in(2))
        leaf->contents = random_indices(type, *length, random_);
      leaf->is_constant = true;
    }
    return true;
  }

  /// A call of an op that the rule looks for, on `operand` or on a new input.
  ValueId wrapped(ValueId operand) {
    if (mentions_.matched.empty()) return operand;
    const Type type = sketch_.type(operand);
    const OpDef& op = *random_.pick(mentions_.matched);
    const bool converts = op.find_param("dtype").has_value();
    if (converts && !random_.one_in(3))
      operand = sketch_.add_input(type.with_dtype(random_.one_in(2) ? DType::I8 : source_.any_dtype()));
    Step call{.op = &op, .types = {type}};
    for (const Param& param : op.params) {
      const bool is_first = call.arguments.empty() && param.type.is(AttrType::Base::Tensor);
      call.arguments.push_back(is_first ? Attr(operand) : source_.guess(param, type, sketch_));
    }
    if (converts && call.argument("dtype")->kind() == Attr::Kind::DType) *call.argument("dtype") = type.dtype();
    return sketch_.add(std::move(call));
  }

  /// Another tensor for step `user` to read in place of `operand`.
  ValueId other_tensor(ValueId operand, std::size_t user) {
    const Step& producer = sketch_.steps[step_of(operand)];
    switch (random_.below(7)) {
      case 0: return sketch_.add_input(sketch_.type(operand));
      case 1: return sketch_.add(Step(producer));
      case 2:
        return !producer.is_leaf() && !producer.arguments.empty() && producer.arguments.front().is_value()
                   ? producer.arguments.front().value()
                   : operand;
      case 3:
      case 4: return wrapped(operand);
      default: return reference(random_.below(user));
    }
  }

  Attr changed_tensors(std::vector<Attr> items, std::size_t user) {
    if (items.empty()) return items;
    const auto position = static_cast<std::ptrdiff_t>(random_.below(items.size()));
    const std::size_t draw = random_.below(4);
    if (draw == 0) {
      items.erase(items.begin() + position);
    } else if (draw == 1) {
      random_.shuffle(items);
    } else if (items[position].is_value()) {
      const ValueId other = other_tensor(items[position].value(), user);
      if (draw == 2) items.push_back(items[position]);
      items[position] = other;
    }
    return items;
  }

  /// For an optional operand, which is mostly a bias.
  ValueId new_optional(Place place) {
    const Type result = sketch_.steps[place.step].types.front();
    const Shape shape = result.rank() == 0
                            ? Shape()
                            : Shape{result.dim(random_.one_in(2) && result.rank() > 1 ? 1 : result.rank() - 1)};
    Step leaf{.types = {result.with_shape(shape)}, .is_constant = !random_.one_in(3)};
    leaf.contents = random_values(leaf.types.front(), Flavor::Plain, {}, random_);
    return sketch_.add(std::move(leaf));
  }

  bool change_operand() {
    const std::vector<Place> places = places_where([&](Place place) { return takes_tensors(param_at(place)); });
    if (places.empty()) return false;
    const Place chosen = random_.pick(places);
    const Attr old = at(chosen);
    Attr value;
    if (old.is_list()) {
      value = changed_tensors(old.list(), chosen.step);
    } else if (!old.is_value()) {
      value = new_optional(chosen);
    } else if (chosen.param == 1 && at({chosen.step, 0}).is_value() && random_.one_in(4)) {
      value = std::exchange(at({chosen.step, 0}), old);
    } else if (!param_at(chosen).type.optional || random_.one_in(2)) {
      value = other_tensor(old.value(), chosen.step);
    }
    at(chosen) = value;
    return value != old;
  }

  bool change_inner_op() {
    const std::size_t step = random_.below(sketch_.steps.size());
    if (step == sketch_.root || sketch_.steps[step].is_leaf() || mentions_.matched.empty()) return false;
    const OpDef& op = random_.one_in(3) ? builtin_op(random_.pick({"neg", "abs", "exp", "floor", "add", "mul"}))
                                        : *random_.pick(mentions_.matched);
    exchange_op(sketch_, step, op, mentions_, random_);
    return true;
  }

  /// Returns a value or stops doing so, or gives it one more reader: a twin of one that it has, or another op.
  bool change_readers() {
    const std::size_t chosen = random_.one_in(3) ? sketch_.root : random_.below(sketch_.steps.size());
    const Step step = sketch_.steps[chosen];
    if (step.is_constant) return false;
    const std::size_t draw = random_.below(6);
    if (draw < 2) {
      if (chosen == sketch_.root) sketch_.unused_results ^= 1;
      if (chosen != sketch_.root) sketch_.steps[chosen].has_other_use = !step.has_other_use;
      return true;
    }
    const ValueId reader = draw < 4 && !step.is_leaf() ? sketch_.add(step)
                           : draw == 4
                               ? wrapped(reference(chosen))
                               : sketch_.add({.op = &builtin_op("view"),
                                              .arguments = {reference(chosen), Shape{step.types.front().size()}},
                                              .types = {step.types.front()}});
    sketch_.steps[step_of(reader)].has_other_use = true;
    return draw >= 4 || step.is_leaf() || change_attribute(step_of(reader));
  }

  bool change_surroundings(std::size_t targets) {
    const std::size_t results = std::min<std::size_t>(sketch_.steps[sketch_.root].types.size(), 64);
    if (results > 1 && random_.one_in(2)) {
      sketch_.unused_results ^= std::uint64_t{1} << random_.below(results);
      return true;
    }
    if (Step& step = sketch_.steps[random_.below(sketch_.steps.size())]; step.has_other_use) {
      step.has_other_use = false;
      return true;
    }
    const std::size_t old = std::exchange(sketch_.target, random_.below(targets));
    return sketch_.target != old;
  }

  Sketch& sketch_;
  const Mentions& mentions_;
  Random& random_;
  AttributeSource source_;
};

}  // namespace

void mutate(Sketch& sketch, const Mentions& mentions, std::size_t targets, Random& random) {
  for (const Step& step : sketch.steps) {
    if (step.is_leaf() && step.types.front().size() > kMostElementsToChange)
      throw error("a tensor is too large to make up its contents");
  }
  Mutator mutator(sketch, mentions, random);
  while (!mutator.change(targets)) sketch.tidy();
  sketch.tidy();
}

void exchange_op(Sketch& sketch, std::size_t step, const OpDef& op, const Mentions& mentions, Random& random) {
  Step old = sketch.steps[step];
  const bool has_operand = !old.arguments.empty() && old.arguments.front().is_value();
  const Type x = has_operand ? sketch.type(old.arguments.front().value()) : old.types.front();
  AttributeSource source(mentions, random);
  std::vector<Attr> arguments;
  for (const Param& param : op.params) {
    const Attr* kept = old.argument(param.name);
    if (kept == nullptr && arguments.size() < old.arguments.size() && takes_tensors(param))
      kept = &old.arguments[arguments.size()];
    arguments.push_back(kept != nullptr && conforms(*kept, param.type) ? *kept : source.guess(param, x, sketch));
  }
  sketch.steps[step].op = &op;
  sketch.steps[step].arguments = std::move(arguments);
}

}  // namespace rewrite::check
