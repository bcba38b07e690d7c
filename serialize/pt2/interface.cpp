#include "serialize/pt2/interface.hpp"

#include <algorithm>
#include <unordered_map>

#include <range/v3/view/zip.hpp>

#include "serialize/pt2/json_text.hpp"
#include "serialize/pt2/names.hpp"
#include "serialize/pt2/origin.hpp"
#include "serialize/pt2/package.hpp"
#include "serialize/pt2/symbols.hpp"

namespace rewrite::pt2 {
namespace {

using Leaf = Interface::Leaf;

std::vector<Type> argument_types(const Graph& graph) {
  std::vector<Type> types;
  for (const Input& input : graph.inputs()) {
    if (!input.state) types.push_back(graph.type(input.value));
  }
  return types;
}

std::size_t count_results(const Graph& graph) {
  return std::ranges::count_if(graph.outputs(), [](const Output& output) { return !output.updates; });
}

/// A node of one of PyTorch's trees of containers.
std::string tree(const std::string& type, const std::string& context, const std::vector<std::string>& children) {
  return json_object({{"type", type}, {"context", context}, {"children_spec", json_list(children)}});
}

std::string tree_leaf() { return tree("null", "null", {}); }
std::string tuple_of(const std::vector<std::string>& items) { return tree(R"("builtins.tuple")", R"("null")", items); }
/// A whole tree is JSON in a string, after a version.
std::string tree_spec(const std::string& root) { return json_string(json_list({"1", root})); }

void make_calls_flat(Interface& interface, const Graph& graph) {
  Names names;
  std::vector<std::string> parameters;
  for (const Input& input : graph.inputs()) {
    if (input.state) continue;
    interface.arguments.push_back({names.fresh(python_name(input.name))});
    parameters.push_back(json_string(interface.arguments.back().name));
  }
  interface.results.resize(count_results(graph));
  const std::string arguments =
      tuple_of({tuple_of({parameters.size(), tree_leaf()}), tree(R"("builtins.dict")", R"("[]")", {})});
  const std::size_t results = interface.results.size();
  const std::string signature =
      json_object({{"inputs", "[]"},
                   {"outputs", "[]"},
                   {"in_spec", tree_spec(arguments)},
                   {"out_spec", tree_spec(results == 1 ? tree_leaf() : tuple_of({results, tree_leaf()}))},
                   {"forward_arg_names", json_list(parameters)}});
  interface.call_graph = json_list({json_object({{"fqn", R"("")"}, {"signature", signature}})});
}

Leaf leaf_of(Json argument, Json spec) {
  if (const std::optional<Json> tensor = argument.find("as_tensor")) return {std::string((*tensor)["name"].string())};
  const std::optional<Json> constant = spec.find("constant_input");
  return {std::string(constant ? (*constant)["name"].string() : ""), argument.text(), spec.text()};
}

/// The signatures of inner modules name values of the old graph, so only their paths are kept.
std::string call_graph_of(Json module) {
  std::vector<std::string> entries;
  for (const Json entry : module["module_call_graph"].items())
    entries.push_back(entries.empty() ? entry.text()
                                      : json_object({{"fqn", entry["fqn"].text()}, {"signature", "null"}}));
  return json_list(entries);
}

void copy_calls(Interface& interface, Json module, bool keeps_types) {
  const Json graph = module["graph"];
  const std::vector<Json> inputs = graph["inputs"].items();
  const std::vector<Json> input_specs = module["signature"]["input_specs"].items();
  for (const auto& [input, spec] : ranges::views::zip(inputs, input_specs)) {
    if (!spec.find("user_input") && !spec.find("constant_input")) continue;
    Leaf& leaf = interface.arguments.emplace_back(leaf_of(input, spec));
    if (!leaf.literal.empty() || !keeps_types) continue;
    const TensorMeta meta = Symbols().tensor_meta(graph["tensor_values"][leaf.name]).value_or(TensorMeta());
    leaf.strides = meta.strides;
    if (meta.is_complex) interface.samples = {};  // the new graph takes its parts
  }
  const std::vector<Json> outputs = graph["outputs"].items();
  const std::vector<Json> output_specs = module["signature"]["output_specs"].items();
  for (const auto& [output, spec] : ranges::views::zip(outputs, output_specs)) {
    if (spec.find("user_output")) interface.results.push_back(leaf_of(output, spec));
  }
  interface.call_graph = call_graph_of(module);
  if (const std::optional<Json> fields = module.find("treespec_namedtuple_fields"))
    interface.namedtuple_fields = fields->text();
}

void copy_weights(Interface& interface, Json module) {
  using enum Interface::Weight::Kind;
  const std::vector<Json::Member> members = module["graph"]["tensor_values"].members();
  const std::unordered_map<std::string_view, Json> metas(members.begin(), members.end());
  for (const Json spec : module["signature"]["input_specs"].items()) {
    const auto [kind, details] = spec.choice();
    if (!is_among(kind, {"parameter", "buffer", "tensor_constant"})) continue;
    Interface::Weight& weight = interface.weights[std::string(details[std::string(kind) + "_name"].string())];
    if (kind == "buffer") {
      weight.kind = details["persistent"].boolean() ? Buffer : UnsavedBuffer;
    } else {
      weight.kind = kind == "parameter" ? Parameter : Attribute;
    }
    const auto meta = metas.find(details["arg"]["name"].string());
    weight.requires_grad = weight.kind == Parameter && meta != metas.end() && meta->second["requires_grad"].boolean();
  }
}

void copy_stacks(Interface& interface, Json module) {
  for (const Json node : module["graph"]["nodes"].items()) {
    const std::optional<Json> metadata = node.find("metadata");
    if (!metadata) continue;
    const Origin origin = origin_of(node);
    if (const std::optional<Json> stack = metadata->find("nn_module_stack"))
      interface.module_stacks.emplace(origin.module, stack->text());
    if (const std::optional<Json> trace = metadata->find("stack_trace"))
      interface.stack_traces.emplace(std::pair(origin.module, origin.line), trace->text());
  }
}

bool has_tensors(const std::vector<Leaf>& leaves, std::size_t count) {
  // A symbolic Python value names a node of the old graph.
  const auto is_symbolic = [](const Leaf& leaf) { return leaf.literal.starts_with(R"({"as_sym_)"); };
  return std::ranges::none_of(leaves, is_symbolic) &&
         std::cmp_equal(std::ranges::count(leaves, "", &Leaf::literal), count);
}

}  // namespace

Interface interface_of(const Graph& graph, const ExportedModel* source) {
  Interface interface;
  if (source != nullptr) {
    const Package package(source->file);
    const Json module = package.program()["graph_module"];
    const bool keeps_types = !source->is_resized && argument_types(graph) == argument_types(source->graph);
    if (keeps_types) interface.samples = source->samples;
    copy_weights(interface, module);
    copy_stacks(interface, module);
    copy_calls(interface, module, keeps_types);
    if (has_tensors(interface.arguments, argument_types(graph).size()) &&
        has_tensors(interface.results, count_results(graph))) {
      return interface;
    }
    interface.samples = {};
    interface.arguments.clear();
    interface.results.clear();
  }
  make_calls_flat(interface, graph);
  return interface;
}

}  // namespace rewrite::pt2
