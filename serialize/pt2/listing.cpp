#include "serialize/pt2/listing.hpp"

#include <algorithm>

#include <range/v3/view/zip.hpp>

#include "ir/framework.hpp"
#include "serialize/pt2/input_names.hpp"
#include "serialize/pt2/lister.hpp"
#include "serialize/pt2/origin.hpp"
#include "serialize/within.hpp"

namespace rewrite::pt2 {
namespace {

constexpr std::string_view kHigherOrder = "higher_order.";

bool is_assertion(std::string_view op) {
  return op.starts_with("aten._assert") || op.starts_with("aten.sym_constrain");
}

/// A result that is None becomes an empty tensor, so that the others keep their places.
TensorMeta meta_of_none() { return {Type(DType::F32, {0}), {1}}; }

Error sized_by_data_error() {
  return error("its size depends on the data, and only static shapes are supported")
      .with_help(
          "keep the size fixed, as with torch.where in place of a boolean index, or narrow() in place of a slice");
}

Error unknown_ops_error(const std::vector<Origin>& uses, const OpTable& ops) {
  std::vector<std::string_view> known;
  for (const OpDef* op : ops.all()) {
    if (is_pytorch(*op)) known.emplace_back(op->name);
  }
  const bool one = uses.size() == 1;
  Diagnostic diagnostic = Diagnostic::in({}, one ? fmt::format("the model uses an unknown op, `{}`", uses.front().op)
                                                 : fmt::format("the model uses {} unknown ops", uses.size()));
  for (const Origin& use : uses) {
    const std::string guess = did_you_mean(use.op, known);
    diagnostic.notes.push_back(to_string(use) + (guess.empty() ? "" : "; " + guess));
  }
  diagnostic.help = fmt::format(
      "try saving the result of run_decompositions(), or declare {} in a pattern file and pass that with --rules",
      one ? "it" : "them");
  return Error(std::move(diagnostic));
}

}  // namespace

Scope::Scope(Json graph) {
  for (const Json::Member& member : graph["tensor_values"].members()) metas.insert(member);
  for (const char* table : {"sym_int_values", "sym_bool_values", "sym_float_values"}) {
    if (const std::optional<Json> entries = graph.find(table))
      std::ranges::copy(entries->members(), std::inserter(formulas, formulas.end()));
  }
}

Json Scope::meta(std::string_view name) const {
  const auto found = metas.find(name);
  if (found == metas.end()) throw error("the export is damaged: `{}` has no type", name);
  return found->second;
}

std::vector<Slot> slots_in(Json argument) {
  const auto [tag, payload] = argument.choice();
  const bool are_tensors = tag.starts_with("as_tensor");
  if (!are_tensors && !tag.starts_with("as_sym_")) return {Slot()};
  std::vector<Slot> slots;
  for (const Json item : tag.ends_with('s') ? payload.items() : std::vector{payload}) {
    const std::optional<Json> name = are_tensors ? item["name"] : item.find("as_name");
    slots.push_back({name ? name->string() : "", are_tensors});
  }
  return slots;
}

std::vector<Slot> slots_of(Json arguments) {
  std::vector<Slot> slots;
  for (const Json argument : arguments.items()) std::ranges::copy(slots_in(argument), std::back_inserter(slots));
  return slots;
}

Listing Lister::list(Json module) && {
  const Json graph = module["graph"];
  Scope scope(graph);
  list_inputs(module, scope);
  try {
    list_nodes(graph, scope);
  } catch (const Error&) {
    if (unknown_.empty()) throw;  // otherwise it may only follow from an unknown op
  }
  if (!unknown_.empty()) throw unknown_ops_error(unknown_, ops_);
  list_outputs(module, scope);
  return std::move(listing_);
}

/// A weight's type is read at its first use, so that an unused one may be of any kind.
Attr Lister::use(const Scope& scope, std::string_view name) {
  const auto found = scope.values.find(name);
  if (found == scope.values.end() && scope.formulas.contains(name))
    throw error("`{}` is a Python value that is only known at run time", name).with_help("compute it with tensors");
  if (found == scope.values.end()) throw error("the export is damaged: `{}` is used before it is defined", name);
  if (!found->second.is_value()) return found->second;
  Listing::Value& value = (*this)[found->second.value()];
  if (value.meta.type == Type()) value.meta = read_tensor_meta(scope.meta(name));
  value.used = true;
  return found->second;
}

Attr Lister::read(Json argument, const Scope& scope) {
  return read_argument(argument, [&](std::string_view name) { return use(scope, name); });
}

void Lister::define(Scope& scope, Slot slot, const Attr& value) {
  scope.values[slot.name] = value;
  if (slot.is_tensor) {
    const auto meta = scope.metas.find(slot.name);
    if (meta == scope.metas.end()) return;
    Listing::Value& tensor = (*this)[value.value()];
    options_.symbols.learn_sizes(meta->second, tensor.meta.type.shape());
    // Only the newest values are the node's own. Older ones, which a subgraph names anew, have their strides.
    if (tensor.used) return;
    tensor.meta.is_complex = is_complex_code(meta->second["dtype"].integer());
    if (const auto stated = options_.symbols.tensor_meta(meta->second); stated && stated->type == tensor.meta.type)
      tensor.meta = *stated;
  } else if (value.is_value()) {
    (*this)[value.value()].is_number = true;
  } else if (const auto formula = scope.formulas.find(slot.name); formula != scope.formulas.end() && value.is_int()) {
    options_.symbols.learn(formula->second, value.integer());
  }
}

void Lister::list_inputs(Json module, Scope& scope) {
  for (const Json spec : module["signature"]["input_specs"].items()) {
    const auto [kind, details] = spec.choice();
    if (kind != "parameter" && kind != "buffer" && kind != "tensor_constant") continue;
    const std::string_view name = details["arg"]["name"].string();
    const std::string_view path = details[std::string(kind) + "_name"].string();
    const ValueId weight = add_value(TensorMeta());
    (*this)[weight].weight = path;
    if (options_.state.contains(std::string(path))) note_write(weight);
    listing_.weights.push_back({path, weight});
    scope.values[name] = weight;
    placeholders_[path] = name;
  }
  for (const UserInput& input : user_inputs(module)) {
    try {
      if (!input.is_tensor) {
        const auto formula = scope.formulas.find(input.placeholder);
        const Attr number = formula == scope.formulas.end() ? Attr() : options_.symbols.value_of(formula->second);
        if (!number.is_none()) scope.values[input.placeholder] = number;
        continue;
      }
      const std::optional<TensorMeta> meta = options_.symbols.tensor_meta(scope.meta(input.placeholder));
      if (!meta) throw sized_by_data_error();
      const ValueId value = add_value(*meta);
      (*this)[value].varies = true;
      listing_.inputs.push_back({input.name, value});
      scope.values[input.placeholder] = value;
    } catch (const Error& failure) {
      throw within(fmt::format("the input `{}`", input.name), failure);
    }
  }
}

void Lister::list_nodes(Json graph, Scope& scope) {
  for (const Json node : graph["nodes"].items()) {
    const Origin origin = origin_of(node);
    origin_ = origin;
    try {
      if (origin.op.starts_with(kHigherOrder)) {
        list_higher_order(node, std::string_view(origin.op).substr(kHigherOrder.size()), scope);
      } else {
        list_node(node, scope);
      }
    } catch (const Error& failure) {
      throw within(to_string(origin), failure);
    }
  }
}

void Lister::list_node(Json node, Scope& scope) {
  const std::vector<Slot> slots = slots_of(node["outputs"]);
  const auto is_python_value = [](Slot slot) { return !slot.is_tensor && !slot.name.empty(); };
  if (slots.size() == 1 && is_python_value(slots.front())) return list_python_value(node, slots.front().name, scope);
  if (std::ranges::any_of(slots, is_python_value)) {
    throw error("it gives a Python value that is only known at run time").with_help("keep the value in a tensor");
  }
  if (std::ranges::none_of(slots, &Slot::is_tensor)) {
    if (is_assertion(origin_.op)) return check_assertion(node, scope);
    throw error("it has no result, and ops that only have side effects are not supported").with_help(kDecompose);
  }
  if (origin_.op == "export.access_subclass_inner_tensor") return list_inner_tensor(node, slots.front(), scope);
  Arguments given;
  for (const Json input : node["inputs"].items()) given.push_back({input["name"].string(), read(input["arg"], scope)});
  if (origin_.op.starts_with("aten.") && asks_for_training(given)) {
    throw error("the model was exported in training mode").with_help("call model.eval() before exporting it");
  }
  const OpDef* op = find_op(ops_, origin_.op, given);
  if (touches_complex(node, given, slots, scope)) {
    const Slot first = *std::ranges::find_if(slots, &Slot::is_tensor);
    op = &use_complex_op(node, given, dtype_of_code(scope.meta(first.name)["dtype"].integer()));
  }
  if (op == nullptr) return list_unknown_op(slots, scope);

  std::vector<std::optional<TensorMeta>> metas;
  metas.reserve(slots.size());
  for (const Slot slot : slots)
    metas.push_back(slot.is_tensor ? options_.symbols.tensor_meta(scope.meta(slot.name)) : meta_of_none());
  const Values results = list_call(*op, std::move(given), metas);
  for (const auto& [slot, meta, result] : ranges::views::zip(slots, metas, results)) {
    if (meta && meta->type == type(result)) (*this)[result].meta = *meta;
    if (slot.is_tensor && meta) scope.values[slot.name] = result;
    if (!meta) define(scope, slot, result);
  }
  freeze_observer(node, slots, scope);
}

/// One on the data is left out. One on sizes can be told now.
void Lister::check_assertion(Json node, const Scope& scope) {
  const std::vector<Json> inputs = node["inputs"].items();
  if (origin_.op != "aten._assert_scalar" || inputs.size() != 2) return;
  const auto holds = scope.values.find(slots_in(inputs[0]["arg"]).at(0).name);
  if (holds == scope.values.end() || !holds->second.is_number() || holds->second.real() != 0) return;
  throw error("it fails at these sizes: {}", inputs[1]["arg"]["as_string"].string());
}

void Lister::list_unknown_op(std::span<const Slot> slots, Scope& scope) {
  for (const Slot slot : slots) {
    if (!slot.is_tensor) continue;
    const std::optional<TensorMeta> meta = options_.symbols.tensor_meta(scope.meta(slot.name));
    // No definition could give it a size.
    if (!meta) throw sized_by_data_error();
    const ValueId result = add_value(*meta);
    (*this)[result].varies = true;
    scope.values[slot.name] = result;
  }
  if (unknown_names_.insert(origin_.op).second) unknown_.push_back(origin_);
}

/// Where PyTorch leaves a size to the data, the op's definition gives it, if that data is constant.
Lister::Values Lister::list_call(const OpDef& op, Arguments given, std::span<const std::optional<TensorMeta>> metas) {
  const bool knows_sizes = std::ranges::all_of(metas, &std::optional<TensorMeta>::has_value);
  bool takes_numbers = std::ranges::any_of(given, [&](const auto& each) { return has_run_time_number(each.value); });
  const OpDef* called = takes_numbers ? overload_for_tensors(op, ops_, given) : &op;
  if (called == nullptr) {
    if (knows_sizes && metas.size() == 1 && op.name.starts_with("aten.")) {
      if (const ValueId result = list_with_run_time_numbers(op, given, metas.front()->type)) return {result};
    }
    if (!fix_numbers(given)) {
      if (!knows_sizes) throw sized_by_data_error();
      throw error("it needs a fixed number, but is given the result of item()")
          .with_help("keep the number in a Python attribute of the module, or compute with tensors");
    }
    called = &op;
    takes_numbers = false;
  }

  std::vector<Attr> arguments = bind_arguments(*called, given);
  std::vector<Type> types;
  for (const std::optional<TensorMeta>& meta : metas) types.push_back(meta ? meta->type : Type());
  if (!knows_sizes) {
    if (!called->expand && !called->has(Trait::InPlace)) throw sized_by_data_error();
    types = infer_from_constants(*called, arguments);
    if (types.size() != metas.size()) throw sized_by_data_error();
  } else if (takes_numbers && called->expand && !called->has(Trait::InPlace) && types.size() == 1) {
    // A tensor of rank 0 has more say in the result's dtype than a Python number has.
    const std::vector<Type> inferred = infer(*called, arguments);
    return {cast(add_step({called, std::move(arguments)}, inferred).at(0), types.front().dtype())};
  }
  return add_step({called, std::move(arguments)}, types);
}

void Lister::list_outputs(Json module, const Scope& scope) {
  const std::vector<Json> outputs = module["graph"]["outputs"].items();
  const std::vector<Json> specs = module["signature"]["output_specs"].items();
  if (outputs.size() != specs.size()) throw error("the export is damaged: its signature has other outputs");
  for (const auto& [listed, spec] : ranges::views::zip(outputs, specs)) {
    const Attr output = read(listed, scope);
    if (!output.holds_values()) continue;
    // A buffer that is updated with itself is no state.
    const std::optional<Json> update = spec.find("buffer_mutation");
    if (update && (*update)["buffer_name"].string() == (*this)[output.value()].weight) continue;
    listing_.results.push_back({output.value(), updated_by(spec, scope)});
  }
}

ValueId Lister::updated_by(Json output_spec, const Scope& scope) {
  const auto [kind, details] = output_spec.choice();
  const auto written = [&](std::string_view name) {
    const ValueId value = use(scope, name).value();
    note_write(value);
    return value;
  };
  if (kind == "user_output") return {};
  if (kind == "user_input_mutation") return written(details["user_input_name"].string());
  if (kind == "buffer_mutation") return written(placeholders_[details["buffer_name"].string()]);
  if (kind == "parameter_mutation") return written(placeholders_[details["parameter_name"].string()]);
  throw error("outputs of the kind `{}` are not supported", kind).with_help("export the model's forward pass alone");
}

Listing list_program(Json program, OpTable& ops, ListingOptions options) {
  return Lister(ops, std::move(options)).list(program["graph_module"]);
}

}  // namespace rewrite::pt2
