#include "serialize/pt2/listing.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include <range/v3/view/zip.hpp>

#include "ir/framework.hpp"
#include "serialize/pt2/arguments.hpp"
#include "serialize/pt2/complex.hpp"
#include "serialize/pt2/input_names.hpp"
#include "serialize/pt2/origin.hpp"
#include "serialize/within.hpp"

namespace rewrite::pt2 {
namespace {

constexpr std::string_view kHigherOrder = "higher_order.";
constexpr const char* kDecompose = "save the result of run_decompositions() instead, which may do without it";

/// The names of one graph. A subgraph has its own, which may repeat those outside it.
struct Scope {
  explicit Scope(Json graph) {
    for (const Json::Member& member : graph["tensor_values"].members()) metas.insert(member);
  }

  [[nodiscard]] Json meta(std::string_view name) const {
    const auto found = metas.find(name);
    if (found == metas.end()) throw error("the export is damaged: `{}` has no type", name);
    return found->second;
  }

  std::unordered_map<std::string_view, Json> metas;
  std::unordered_map<std::string_view, ValueId> values;
  std::unordered_map<std::string_view, Attr> numbers;  ///< the Python values that we can stand in for
};

/// The name of a node's only result, if that is a Python value.
std::optional<std::string_view> python_result(Json node) {
  const std::vector<Json> outputs = node["outputs"].items();
  if (outputs.size() != 1) return std::nullopt;
  const auto [tag, payload] = outputs.front().choice();
  const std::optional<Json> name = tag.starts_with("as_sym_") ? payload.find("as_name") : std::nullopt;
  return name ? std::optional(name->string()) : std::nullopt;
}

/// The names of a node's results, of which a list counts as many. One that is None has an empty name.
std::vector<std::string_view> result_names(Json node) {
  std::vector<std::string_view> names;
  bool has_tensor = false;
  for (const Json output : node["outputs"].items()) {
    const auto [tag, payload] = output.choice();
    has_tensor = has_tensor || tag != "as_none";
    if (tag == "as_none") {
      names.emplace_back();
    } else if (tag == "as_tensor") {
      names.push_back(payload["name"].string());
    } else if (tag == "as_tensors") {
      for (const Json tensor : payload.items()) names.push_back(tensor["name"].string());
    } else {
      throw error("its result is a Python value that is only known at run time, and only tensors are supported")
          .with_help("keep the value in a tensor, without item(), and export without `dynamic_shapes`");
    }
  }
  return has_tensor ? names : std::vector<std::string_view>();
}

bool is_assertion(std::string_view op) {
  return op.starts_with("aten._assert") || op.starts_with("aten.sym_constrain");
}

/// Where the graph is among the arguments of a higher-order op that simply runs it. Its operands follow.
std::size_t position_of_body(std::string_view op, std::span<const Json> inputs) {
  if (op == "wrap_with_set_grad_enabled" && inputs.size() > 1) return 1;
  if (op == "wrap_with_autocast" && inputs.size() > 4) {
    if (!inputs[2]["arg"]["as_bool"].boolean()) return 4;
    throw error("the export leaves out the casts that torch.autocast makes").with_help(kDecompose);
  }
  if (op == "cond" || op == "while_loop" || op == "map_impl" || op.ends_with("scan")) {
    throw error("control flow is not supported")
        .with_help("compute both sides and choose with torch.where, or use a Python loop, which exports unrolled");
  }
  throw error("this higher-order op is not supported");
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

class Lister {
 public:
  explicit Lister(OpTable& ops) : ops_(ops) {}

  Listing list(Json module) && {
    const Json graph = module["graph"];
    Scope scope(graph);
    list_inputs(module, scope);
    list_nodes(graph, scope);
    if (!unknown_.empty()) throw unknown_ops_error(unknown_, ops_);
    list_outputs(module, scope);
    return std::move(listing_);
  }

 private:
  ValueId add_value(TensorMeta meta) {
    const ValueId value{static_cast<std::uint32_t>(listing_.values.size())};
    listing_.values.push_back({std::move(meta), value});
    return value;
  }

  ValueId add_result(const Scope& scope, std::string_view name) {
    // None becomes an empty tensor, so that the other results keep their places.
    if (name.empty()) return add_value({Type(DType::F32, {0}), {1}});
    const Json meta = scope.meta(name);
    if (!is_sized_by_data(meta)) return add_value(read_tensor_meta(meta));
    const ValueId value = add_value({Type(dtype_of_code(meta["dtype"].integer()), {0}), {}});
    (*this)[value].sized_by_data = true;
    return value;
  }

  Listing::Value& operator[](ValueId value) { return listing_.values[value.index]; }

  /// A weight's type is read at its first use, so that an unused one may be of any kind.
  ValueId use(const Scope& scope, std::string_view name) {
    const auto found = scope.values.find(name);
    if (found == scope.values.end()) throw error("the export is damaged: `{}` is used before it is defined", name);
    Listing::Value& value = (*this)[found->second];
    if (value.meta.type == Type()) value.meta = read_tensor_meta(scope.meta(name));
    value.used = true;
    return found->second;
  }

  Attr read(Json argument, const Scope& scope) {
    const auto number = [&](std::string_view name) -> std::optional<Attr> {
      const auto found = scope.numbers.find(name);
      if (found == scope.numbers.end()) return std::nullopt;
      read_item_ = read_item_ || found->second.is_value();
      return found->second;
    };
    return read_argument(argument, {[&](std::string_view name) { return use(scope, name); }, number});
  }

  void list_inputs(Json module, Scope& scope) {
    const std::vector<std::string_view> parameters = forward_parameter_names(module);
    std::size_t position = 0;
    for (const Json spec : module["signature"]["input_specs"].items()) {
      const auto [kind, details] = spec.choice();
      if (kind == "parameter" || kind == "buffer" || kind == "tensor_constant") {
        const std::string_view name = details["arg"]["name"].string();
        const std::string_view path = details[std::string(kind) + "_name"].string();
        listing_.weights.push_back({path, scope.values[name] = add_value({})});
        placeholders_[path] = name;
      } else if (kind == "user_input") {
        list_user_input(details["arg"], position < parameters.size() ? parameters[position] : "", scope);
      }
      if (kind == "user_input" || kind == "constant_input") ++position;
    }
  }

  /// A scalar is dropped, since its value is baked into the nodes.
  void list_user_input(Json argument, std::string_view parameter, Scope& scope) {
    const std::optional<Json> tensor = argument.find("as_tensor");
    if (!tensor) return;
    const std::string_view name = (*tensor)["name"].string();
    if (parameter.empty()) parameter = name;
    try {
      listing_.inputs.push_back({parameter, scope.values[name] = add_value(read_tensor_meta(scope.meta(name)))});
    } catch (const Error& failure) {
      throw within(fmt::format("the input `{}`", parameter), failure);
    }
  }

  void list_nodes(Json graph, Scope& scope) {
    for (const Json node : graph["nodes"].items()) {
      const Origin origin = origin_of(node);
      try {
        if (origin.op.starts_with(kHigherOrder)) {
          inline_body(node, std::string_view(origin.op).substr(kHigherOrder.size()), scope);
        } else if (const std::optional<std::string_view> name = python_result(node)) {
          list_python_value(node, *name, origin, scope);
        } else {
          list_node(node, origin, scope);
        }
      } catch (const Error& failure) {
        throw within(to_string(origin), failure);
      }
    }
  }

  /// Most Python values serve only assertions, so one that we can't stand in for is refused only where it is used.
  void list_python_value(Json node, std::string_view name, const Origin& origin, Scope& scope) {
    const std::vector<Json> inputs = node["inputs"].items();
    if (origin.op == "aten.sym_size.int" && inputs.size() == 2) {
      const Listing::Value& tensor = (*this)[read(inputs[0]["arg"], scope).value()];
      const Type type = tensor.meta.type;
      const std::int64_t dim = read(inputs[1]["arg"], scope).integer();
      if (!tensor.sized_by_data && dim >= 0 && dim < type.rank()) scope.numbers[name] = type.shape()[dim];
    } else if ((origin.op == "aten.item" || origin.op == "aten._local_scalar_dense") && inputs.size() == 1) {
      const OpDef* op = ops_.find(origin.op);
      if (op == nullptr) return;
      const ValueId tensor = read(inputs[0]["arg"], scope).value();
      const ValueId item = add_value({Type((*this)[tensor].meta.type.dtype(), Shape()), {}});
      listing_.steps.push_back({op, {Attr(tensor)}, {item}, origin});
      scope.numbers[name] = item;
    }
  }

  void list_node(Json node, const Origin& origin, Scope& scope) {
    const std::vector<std::string_view> names = result_names(node);
    if (names.empty()) {
      if (is_assertion(origin.op)) return;
      throw error("it has no result, and ops that only have side effects are not supported").with_help(kDecompose);
    }
    std::vector<NamedArgument> given;
    read_item_ = false;
    for (const Json input : node["inputs"].items())
      given.push_back({input["name"].string(), read(input["arg"], scope)});
    if (origin.op.starts_with("aten.") && asks_for_training(given)) {
      throw error("the model was exported in training mode").with_help("call model.eval() before exporting it");
    }

    Listing::Step step{.op = find_op(ops_, origin.op, given), .origin = origin};
    for (const std::string_view name : names) step.results.push_back(scope.values[name] = add_result(scope, name));
    if (touches_complex(node, given, step, listing_)) use_complex_op(node, given, step, listing_, ops_);
    if (step.op == nullptr) {
      // No definition could give a size to the first such result, as that of `nonzero`.
      const auto first = std::ranges::find_if(listing_.values, &Listing::Value::sized_by_data);
      if (first != listing_.values.end() && first->base == step.results.front()) throw sized_by_data_error();
      if (unknown_names_.insert(origin.op).second) unknown_.push_back(origin);
      return;
    }
    if (read_item_) step.op = overload_for_tensors(*step.op, ops_, given);
    step.arguments = bind_arguments(*step.op, given);
    follow_aliases(step);
    listing_.steps.push_back(std::move(step));
  }

  void follow_aliases(const Listing::Step& step) {
    const OpDef& op = *step.op;
    const bool in_place = op.has(Trait::InPlace);
    if (!in_place && !op.has(Trait::Aliases) && !op.has(Trait::MayAlias)) return;
    if (step.arguments.empty()) throw error("it has no tensor to view or to write to");
    const Attr& shared = op.writes_to_out() ? step.arguments.back() : step.arguments.front();
    if (!in_place && !shared.is_value()) return;
    const Listing::Value& source = (*this)[shared.value()];
    if (in_place) (*this)[source.base].written = true;
    for (const ValueId result : step.results) {
      const bool converts = op.has(Trait::MayAlias) && (*this)[result].meta.type.dtype() != source.meta.type.dtype();
      if (!converts) (*this)[result].base = source.base;
    }
  }

  /// Operands and results pair with those of the body by position.
  void inline_body(Json node, std::string_view op, Scope& outer) {
    const std::vector<Json> inputs = node["inputs"].items();
    const std::size_t position = position_of_body(op, inputs);
    const Json body = inputs[position]["arg"]["as_graph"]["graph"];
    const std::span<const Json> operands = std::span(inputs).subspan(position + 1);
    const std::vector<Json> parameters = body["inputs"].items();
    if (parameters.size() != operands.size()) throw error("the export is damaged: the body takes other operands");

    Scope inner(body);
    for (const auto& [parameter, operand] : ranges::views::zip(parameters, operands)) {
      if (const std::optional<Json> tensor = parameter.find("as_tensor")) {
        inner.values[(*tensor)["name"].string()] = read(operand["arg"], outer).value();
      }
    }
    list_nodes(body, inner);

    const std::vector<std::string_view> names = result_names(node);
    const std::vector<Json> results = body["outputs"].items();
    if (names.size() > results.size()) throw error("the export is damaged: the body gives too few results");
    for (const auto& [name, result] : ranges::views::zip(names, results)) {
      if (!name.empty()) outer.values[name] = read(result, inner).value();
    }
  }

  void list_outputs(Json module, const Scope& scope) {
    const std::vector<Json> outputs = module["graph"]["outputs"].items();
    const std::vector<Json> specs = module["signature"]["output_specs"].items();
    if (outputs.size() != specs.size()) throw error("the export is damaged: its signature has other outputs");
    for (const auto& [listed, spec] : ranges::views::zip(outputs, specs)) {
      const Attr output = read(listed, scope);
      if (output.holds_values()) listing_.results.push_back({output.value(), updated_by(spec, scope)});
    }
  }

  ValueId updated_by(Json output_spec, const Scope& scope) {
    const auto [kind, details] = output_spec.choice();
    if (kind == "user_output") return {};
    if (kind == "user_input_mutation") return written(use(scope, details["user_input_name"].string()));
    if (kind == "buffer_mutation") return written(use(scope, placeholders_[details["buffer_name"].string()]));
    if (kind == "parameter_mutation") return written(use(scope, placeholders_[details["parameter_name"].string()]));
    throw error("outputs of the kind `{}` are not supported", kind).with_help("export the model's forward pass alone");
  }

  ValueId written(ValueId value) {
    (*this)[value].written = true;
    return value;
  }

  OpTable& ops_;
  Listing listing_;
  std::unordered_map<std::string_view, std::string_view> placeholders_;  ///< the graph's name for each weight's path
  std::vector<Origin> unknown_;                                          ///< the first use of each unknown op
  std::unordered_set<std::string> unknown_names_;
  bool read_item_ = false;  ///< whether the current node takes a tensor where PyTorch passed a number
};

}  // namespace

Listing list_program(Json program, OpTable& ops) { return Lister(ops).list(program["graph_module"]); }

}  // namespace rewrite::pt2
