// Makes up a graph from the pattern of a rule that has no example to start from.
#include <map>

#include <range/v3/view/zip.hpp>

#include "ir/op_table.hpp"
#include "patterns/check/attributes.hpp"
#include "patterns/check/subject.hpp"
#include "patterns/check/values.hpp"
#include "patterns/engine/terms.hpp"

namespace rewrite::check {
namespace {

const Param kOperand{"x", {AttrType::Base::Tensor}};

class PatternSketcher {
 public:
  PatternSketcher(const Mentions& mentions, Random& random) : source_(mentions, random), random_(random) {
    Shape shape(random.between(1, 4));
    for (std::int64_t& size : shape) size = random.between(2, 3);
    x_ = Type(random.one_in(3) ? source_.any_dtype() : DType::F32, shape);
  }

  Sketch sketch(const Pattern& root) && {
    sketch_.root = step_of(argument(root, kOperand).value());
    sketch_.tidy();
    return std::move(sketch_);
  }

 private:
  ValueId call(const Pattern& pattern) {
    Step step{.op = pattern.op, .types = {x_}};
    for (const auto& [part, param] : ranges::views::zip(pattern.parts, pattern.op->params))
      step.arguments.push_back(argument(part, param));
    if (pattern.op->name == "dequantize" && step.arguments.front().is_value()) {
      Step& codes = sketch_.steps[step_of(step.arguments.front().value())];
      codes.types = {x_.with_dtype(DType::I8)};
    }
    return reference(step_of(sketch_.add(std::move(step))), static_cast<std::size_t>(pattern.result.value_or(0)));
  }

  Attr terms(const Pattern& pattern) {
    const std::span<const OpDef* const> ops = ops_opened_by(pattern.kind);
    Attr so_far = argument(pattern.parts.front(), kOperand);
    for (const Pattern& term : std::span(pattern.parts).subspan(1)) {
      Step step{.op = ops[term.inverted ? 1 : 0], .arguments = {so_far, argument(term, kOperand)}, .types = {x_}};
      so_far = sketch_.add(std::move(step));
    }
    return so_far;
  }

  /// Behind an op that keeps its elements, or behind none.
  Attr moved(Attr value) {
    if (!value.is_value() || random_.one_in(4)) return value;
    const OpDef& op = builtin_op(random_.pick({"permute", "reverse"}));
    return sketch_.add({.op = &op, .arguments = {value, source_.guess(op.params[1], x_, sketch_)}, .types = {x_}});
  }

  Attr named(const Pattern& pattern, const Param& param) {
    std::map<std::uint32_t, Attr> inner;
    for (const auto& [part, each, slot] :
         ranges::views::zip(pattern.parts, pattern.named->params, pattern.named->param_slots)) {
      if (each.type.is(AttrType::Base::Tensor)) inner[slot] = argument(part, each);
    }
    std::swap(bound_, inner);
    const Attr value = argument(pattern.named->pattern.value(), param);
    std::swap(bound_, inner);
    return value;
  }

  Attr argument(const Pattern& pattern, const Param& param) {
    using enum Pattern::Kind;
    if (pattern.kind == Literal) return pattern.literal;
    if (pattern.kind == Op) return call(pattern);
    if (pattern.kind == Either) return argument(pattern.parts[random_.below(pattern.parts.size())], param);
    if (pattern.kind == Sum || pattern.kind == Product) return terms(pattern);
    if (pattern.kind == Named) return named(pattern, param);
    if (pattern.kind == Through) return moved(argument(pattern.parts.front(), param));
    if (pattern.kind == Number || pattern.kind == Scalar) {
      const Tensor number =
          Tensor::filled(x_.with_shape({}), pattern.kind == Number ? pattern.literal : random_.between(1, 4));
      return sketch_.add({.types = {number.type()}, .contents = number, .is_constant = true});
    }
    if ((pattern.kind == Same || (pattern.kind == Bind && pattern.parts.empty())) && bound_.contains(pattern.slot))
      return bound_[pattern.slot];
    if (pattern.kind == List || pattern.kind == Each) {
      std::vector<Attr> items;
      items.reserve(pattern.parts.size());
      const std::map<std::uint32_t, Attr> outer = bound_;
      for (std::size_t i = 0; i < (pattern.kind == Each ? 2 : pattern.parts.size()); ++i) {
        if (pattern.kind == Each) bound_ = outer;
        items.push_back(argument(pattern.parts[i % pattern.parts.size()], {param.name, param.type.item()}));
      }
      return items;
    }
    Attr value = pattern.parts.empty() ? source_.guess(param, x_, sketch_) : argument(pattern.parts.front(), param);
    if (pattern.kind == Bind) bound_[pattern.slot] = value;
    // A guard may want a weight to be constant, and a scalar broadcasts against anything.
    const bool is_weight = param.name == "weight" || param.name == "bias";
    if (value.is_value() && (pattern.kind == Constant || (is_weight && random_.one_in(2)))) {
      Step& leaf = sketch_.steps[step_of(value.value())];
      if (!is_weight && random_.one_in(3)) leaf.types = {x_.with_shape({})};
      leaf.contents = random_values(leaf.types.front(), Flavor::Plain, {}, random_);
      leaf.is_constant = leaf.is_leaf();
    }
    return value;
  }

  AttributeSource source_;
  Random& random_;
  Type x_;
  Sketch sketch_;
  std::map<std::uint32_t, Attr> bound_;
};

}  // namespace

Sketch sketch_from_pattern(const Subject& subject, Random& random) {
  return PatternSketcher(subject.mentions, random).sketch(subject.rule->pattern);
}

}  // namespace rewrite::check
