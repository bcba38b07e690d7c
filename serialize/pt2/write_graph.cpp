#include "serialize/pt2/write_graph.hpp"

#include "ir/framework.hpp"
#include "ir/order.hpp"
#include "serialize/pt2/tensor_meta.hpp"
#include "serialize/pt2/write_arguments.hpp"
#include "serialize/within.hpp"

namespace rewrite::pt2 {
namespace {

constexpr std::string_view kAnyModule = "torch.nn.modules.module.Module";

/// For a module of which only the path is known.
std::string plain_module_stack(const std::string& module) {
  std::string stack = fmt::format("L__self__,,{}", kAnyModule);
  for (std::size_t end = 1; is_module_path(module) && end <= module.size(); ++end) {
    if (end == module.size() || module[end] == '.')
      stack += fmt::format(";L__self__{0},{0},{1}", module.substr(0, end), kAnyModule);
  }
  return json_string(stack);
}

std::string_view higher_order_op(const Graph& graph, NodeId node) {
  if (graph.op(node).name == "flow.cond") return "cond";
  if (graph.op(node).name == "flow.while") return "while_loop";
  return graph.argument(node, "carried").list().empty() ? "map_impl" : "scan";
}

}  // namespace

std::string tensor_argument(std::string_view name) { return json_choice("as_tensor", json_name(name)); }

std::string GraphWriter::define(ValueId value, const std::string& name, const Shape& strides, bool requires_grad) {
  names_[value] = name;
  return metas_.emplace_back(name, write_tensor_meta(graph_.type(value), strides, requires_grad)).second;
}

void GraphWriter::add_nodes() {
  for (const NodeId node : topological_order(graph_)) {
    if (graph_.result_count(node) == 0) continue;
    if (const ValueId first = graph_.result(node); graph_.is_input(first) || graph_.constant(first) != nullptr)
      continue;
    try {
      graph_.op(node).has(Trait::HasRegions) ? add_flow(node) : add_node(node);
    } catch (const Error& failure) {
      throw within(describe(graph_, node), failure);
    }
  }
}

std::string GraphWriter::text(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                              bool returns_one_tensor) const {
  return json_object({{"inputs", json_list(inputs)},
                      {"outputs", json_list(outputs)},
                      {"nodes", json_list(nodes_)},
                      {"tensor_values", json_object(metas_)},
                      {"sym_int_values", "{}"},
                      {"sym_bool_values", "{}"},
                      {"sym_float_values", "{}"},
                      {"custom_obj_values", "{}"},
                      {"is_single_tensor_return", json_bool(returns_one_tensor)}});
}

void GraphWriter::add_node(NodeId node) {
  const OpDef& op = graph_.op(node);
  if (!is_pytorch(op) || op.has(Trait::InPlace)) throw error("`{}` is not a functional PyTorch op", op.name);
  const std::size_t start = op.name.find('.') + 1;
  const std::size_t overload = op.name.find('.', start);
  const std::string stem = python_name(op.name.substr(start, overload - start));
  const bool is_single = graph_.result_count(node) == 1 && !op.returns_list;
  std::vector<std::string> outputs;
  for (const ValueId value : graph_.results(node)) {
    define(value, names_[value].empty() ? taken_.fresh(is_single ? stem : "getitem") : names_.get(value));
    outputs.push_back(tensor_argument(names_[value]));
  }
  // PyTorch takes several results from a list as it does from a tuple, but a list of one is no tensor.
  const std::string first = names_[graph_.result(node)];
  if (!is_single && outputs.size() == 1) outputs = {json_choice("as_tensors", json_list({json_name(first)}))};
  nodes_.push_back(json_object(
      {{"target", json_string(fmt::format("torch.ops.{}{}", op.name, overload == std::string::npos ? ".default" : ""))},
       {"inputs", write_arguments(op, graph_.arguments(node), [&](ValueId value) { return names_.get(value); })},
       {"outputs", json_list(outputs)},
       {"metadata", metadata_of(node)},
       {"name", json_string(is_single ? first : taken_.fresh(stem))}}));
}

/// PyTorch's ops take their arguments in the order that ours do, by position.
void GraphWriter::add_flow(NodeId node) {
  const std::string op(higher_order_op(graph_, node));
  std::vector<std::string> inputs;
  for (const Param& param : graph_.op(node).params) {
    if (op == "map_impl" && param.name == "carried") continue;
    const Attr argument = graph_.argument(node, param.name);
    const auto reference = [&](ValueId value) { return json_name(names_.get(value)); };
    const std::string text = argument.is_region() ? subgraph(argument.region(), param.name)
                             : argument.is_value()
                                 ? tensor_argument(names_.get(argument.value()))
                                 : json_choice("as_tensors", "[" + joined(argument.values(), reference) + "]");
    inputs.push_back(json_object({{"name", R"("")"}, {"arg", text}, {"kind", "1"}}));
  }
  std::vector<std::string> outputs;
  for (const ValueId value : graph_.results(node)) {
    define(value, names_[value].empty() ? taken_.fresh("getitem") : names_.get(value));
    outputs.push_back(tensor_argument(names_[value]));
  }
  nodes_.push_back(json_object({{"target", json_string("torch.ops.higher_order." + op)},
                                {"inputs", json_list(inputs)},
                                {"outputs", json_list(outputs)},
                                {"metadata", metadata_of(node)},
                                {"is_hop_single_tensor_return", "false"},
                                {"name", json_string(taken_.fresh(op))}}));
}

std::string GraphWriter::subgraph(const Graph& region, std::string_view role) {
  GraphWriter inner(region, interface_);
  for (const NodeId node : topological_order(region)) {
    if (region.result_count(node) == 1 && region.constant(region.result(node)) != nullptr)
      throw error("a subgraph must take its constants as operands");
  }
  std::vector<std::string> inputs;
  for (const Input& input : region.inputs()) {
    inner.define(input.value, inner.taken_.fresh("arg"));
    inputs.push_back(tensor_argument(inner.name_of(input.value)));
  }
  inner.add_nodes();
  std::vector<std::string> outputs;
  for (const Output& output : region.outputs())
    outputs.push_back(tensor_argument(inner.name_of(region.value_of(output))));
  return json_choice("as_graph", json_object({{"name", json_string(taken_.fresh(fmt::format("{}_graph", role)))},
                                              {"graph", inner.text(inputs, outputs, role == "test")}}));
}

std::string GraphWriter::metadata_of(NodeId node) const {
  const Origin origin = graph_.origin(node) != nullptr ? *graph_.origin(node) : Origin();
  const auto stack = interface_.module_stacks.find(origin.module);
  JsonMembers metadata{
      {"nn_module_stack", stack != interface_.module_stacks.end() ? stack->second : plain_module_stack(origin.module)}};
  const auto trace = interface_.stack_traces.find({origin.module, origin.line});
  if (const std::size_t colon = origin.line.rfind(':'); trace != interface_.stack_traces.end()) {
    metadata.emplace_back("stack_trace", trace->second);
  } else if (colon != std::string::npos) {
    metadata.emplace_back("stack_trace",
                          json_string(fmt::format("File \"{}\", line {}, in forward", origin.line.substr(0, colon),
                                                  origin.line.substr(colon + 1))));
  }
  return json_object(metadata);
}

}  // namespace rewrite::pt2
