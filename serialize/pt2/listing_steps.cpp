// Adding steps to a listing, and following what they write to and what is constant.
#include <algorithm>

#include <range/v3/view/reverse.hpp>

#include "ir/eval/evaluate.hpp"
#include "serialize/pt2/builder.hpp"
#include "serialize/pt2/lister.hpp"

namespace rewrite::pt2 {
namespace {

std::vector<ValueId> tensors_among(std::span<const Attr> arguments) {
  std::vector<ValueId> tensors;
  for (const Attr& argument : arguments)
    (void)argument.map_values([&](ValueId value) { return tensors.emplace_back(value); });
  return tensors;
}

bool reads_only_a_type(const OpDef& op) { return op.name.starts_with("aten.new_") || op.name.ends_with("_like"); }

}  // namespace

ValueId Lister::add_value(TensorMeta meta) {
  const ValueId value{static_cast<std::uint32_t>(listing_.values.size())};
  listing_.values.push_back({std::move(meta), value, static_cast<int>(open_regions_.size())});
  return value;
}

ValueId Lister::add_constant(Tensor contents) {
  const ValueId value = add_value(contents.type());
  (*this)[value].contents = std::move(contents);
  return value;
}

Lister::Values Lister::add_step(Step step, std::span<const Type> results) {
  step.origin = origin_;
  for (const Type result : results) step.results.push_back(add_value(result));
  const bool reads_what_varies =
      !reads_only_a_type(*step.op) &&
      std::ranges::any_of(tensors_among(step.arguments), [&](ValueId each) { return base_of(each).varies; });
  follow_aliases(step);
  bool varies = false;
  for (const ValueId result : step.results) {
    base_of(result).varies |= reads_what_varies || !step.regions.empty();
    varies = varies || base_of(result).varies;
  }
  if (!varies) constant_steps_.push_back(step);
  return (open_regions_.empty() ? listing_.steps : open_regions_.back().steps).emplace_back(std::move(step)).results;
}

ValueId Lister::apply(std::string_view op, const Arguments& given) {
  const OpDef* found = ops_.find_with_in_place(op);
  if (found == nullptr) throw error("it needs the op `{}`, which is not declared", op);
  std::vector<Attr> arguments = bind_arguments(*found, given);
  const std::vector<Type> types =
      found->has(Trait::InPlace) ? std::vector{type(arguments.front().value())} : infer(*found, arguments);
  return add_step({found, std::move(arguments)}, types).at(0);
}

ValueId Lister::cast(ValueId value, DType dtype) {
  return type(value).dtype() == dtype ? value : apply("cast", {{"x", value}, {"dtype", dtype}});
}

std::vector<Type> Lister::infer(const OpDef& op, std::vector<Attr> arguments) {
  Graph trial;
  for (Attr& argument : arguments) {
    argument = argument.map_values([&](ValueId value) {
      const Tensor& contents = (*this)[value].contents;
      return contents ? trial.add_constant(contents) : trial.add_input({}, type(value));
    });
  }
  return trial.result_types(trial.add(op, std::move(arguments)));
}

std::vector<Type> Lister::infer_from_constants(const OpDef& op, std::vector<Attr>& arguments) {
  if (op.has(Trait::InPlace) && !arguments.empty()) return {type(arguments.front().value())};
  // No more is folded than is needed, since what is indexed may turn out to be state.
  for (const bool only_masks : {true, false}) {
    try {
      return infer(op, arguments);
    } catch (const Error&) {
      const auto folded = [&](ValueId value) {
        return base_of(value).varies || (only_masks && type(value).dtype() != DType::Bool) ? value : fold(value);
      };
      for (Attr& argument : arguments) argument = argument.map_values(folded);
    }
  }
  return infer(op, arguments);
}

void Lister::follow_aliases(const Step& step) {
  const OpDef& op = *step.op;
  const bool in_place = op.has(Trait::InPlace);
  if (!in_place && !op.has(Trait::Aliases) && !op.has(Trait::MayAlias)) return;
  if (step.arguments.empty()) throw error("it has no tensor to view or to write to");
  const Attr& shared = op.writes_to_out() ? step.arguments.back() : step.arguments.front();
  if (!in_place && !shared.is_value()) return;
  if (in_place) note_write(shared.value());
  for (const ValueId result : step.results) {
    const bool converts = op.has(Trait::MayAlias) && type(result).dtype() != type(shared.value()).dtype();
    if (!converts) (*this)[result].base = (*this)[shared.value()].base;
  }
}

void Lister::note_write(ValueId value) {
  Listing::Value& base = base_of(value);
  base.written = true;
  // Such a write shows in the next call, or in the next turn of a loop.
  if (base.weight.empty() && std::cmp_equal(base.depth, open_regions_.size())) return;
  if (base.is_folded) {
    throw error("a size or a fixed number follows from {}, which the model changes",
                base.weight.empty() ? "a tensor" : fmt::format("`{}`", base.weight))
        .with_help("keep sizes fixed, as with a mask in place of a slice that grows");
  }
  base.varies = true;
}

ValueId Lister::fold(ValueId value) {
  if ((*this)[value].contents) return value;
  std::set<ValueId> needed{(*this)[value].base};
  std::vector<const Step*> steps;
  for (const Step& step : constant_steps_ | ranges::views::reverse) {
    if (std::ranges::none_of(step.results, [&](ValueId each) { return needed.contains((*this)[each].base); })) continue;
    steps.push_back(&step);
    if (reads_only_a_type(*step.op)) continue;
    for (const ValueId operand : tensors_among(step.arguments)) needed.insert((*this)[operand].base);
  }

  Graph graph;
  StorageLayouts layouts;
  StepBuilder builder(listing_, graph, layouts);
  for (const ValueId base : needed) {
    (*this)[base].is_folded = true;
    if ((*this)[base].written && (*this)[base].varies) note_write(base);
    if ((*this)[base].weight.empty()) continue;
    builder.define(base, graph.add_constant(options_.load_weight((*this)[base])));
  }
  for (const Step* step : steps | ranges::views::reverse) {
    for (const ValueId like : reads_only_a_type(*step->op) ? tensors_among(step->arguments) : Values()) {
      if (!needed.contains((*this)[like].base))
        builder.define(like, graph.apply(builtin_op("fill"), {type(like).shape(), 0, type(like).dtype()}));
    }
    builder.add(*step);
  }
  graph.add_output(builder.value_of(value));
  return add_constant(evaluate(functionalize(std::move(graph), layouts, ops_), {}).front());
}

}  // namespace rewrite::pt2
