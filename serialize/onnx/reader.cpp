#include "serialize/onnx/reader.hpp"

#include <algorithm>
#include <set>

#include "ir/support/words.hpp"
#include "serialize/onnx/calls.hpp"

namespace rewrite::onnx {
namespace {

constexpr std::size_t kMostUnknownOpsToName = 20;

std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

std::string op_of_node(Message node) {
  const std::string_view domain = canonical_domain(node.text(NodeField::kDomain));
  return printable(fmt::format("onnx.{}{}{}", domain, domain.empty() ? "" : ".", node.text(NodeField::kType)));
}

bool is_control_flow(std::string_view op) { return is_among(op, {"onnx.If", "onnx.Loop", "onnx.Scan"}); }

/// Exporters part the levels of a name by slashes, and we by dots. A node without a name goes by its first output.
Origin origin_of_node(Message node, std::string_view caller) {
  std::string name = printable(node.text(NodeField::kName));
  const std::vector<std::string_view> outputs = node.texts(NodeField::kOutputs);
  if (name.empty() && !outputs.empty()) name = printable(outputs.front());
  std::string module = name.substr(name.starts_with('/') ? 1 : 0);
  std::ranges::replace(module, '/', '.');
  return {op_of_node(node), name, caller.empty() ? module : fmt::format("{}.{}", caller, module)};
}

/// In a function, an attribute may stand for one of the call's, and is left out if that is.
Attributes attributes_of_node(Message node, const Frame& frame) {
  Attributes attributes;
  for (const Message attribute : node.children(NodeField::kAttributes)) {
    const std::string_view name = attribute.text(AttributeField::kName);
    const std::string_view reference = attribute.text(AttributeField::kReference);
    if (reference.empty()) {
      attributes[name] = attribute;
    } else if (frame.attributes.contains(reference)) {
      attributes[name] = frame.attributes.at(reference);
    }
  }
  return attributes;
}

Error undefined_ops_error(const std::vector<Origin>& uses) {
  const bool one = uses.size() == 1;
  Error failure = one ? error("the model uses an unknown op, `{}`", uses.front().op)
                      : error("the model uses {} unknown ops", uses.size());
  for (std::size_t i = 0; i < std::min(uses.size(), kMostUnknownOpsToName); ++i)
    failure = failure.with_note(to_string(uses[i]));
  return failure.with_help(fmt::format("define {} in a pattern file, and pass that with --rules", one ? "it" : "them"));
}

/// The place of a failure in a definition is of less use than the node's.
Error said_of_node(const Error& failure, const Origin& origin) {
  Diagnostic diagnostic = failure.diagnostics().front();
  if (diagnostic.message.starts_with(origin.op + ": ")) diagnostic.message.erase(0, origin.op.size() + 2);
  diagnostic.message = fmt::format("{}: {}", to_string(origin), diagnostic.message);
  if (!diagnostic.place.empty()) diagnostic.notes.push_back("see " + std::exchange(diagnostic.place, {}));
  diagnostic.excerpt.clear();
  return Error(std::move(diagnostic));
}

/// Counts one level for as long as it lives.
class DeeperLevel {
 public:
  explicit DeeperLevel(int& depth) : depth_(depth) {
    if (depth > kMaxDepth) throw error("functions and control flow nest deeper than the limit of {}", kMaxDepth);
    ++depth_;
  }
  DeeperLevel(const DeeperLevel&) = delete;
  DeeperLevel& operator=(const DeeperLevel&) = delete;
  ~DeeperLevel() { --depth_; }

 private:
  int& depth_;
};

}  // namespace

std::map<std::string_view, std::int64_t> opsets_in(const std::vector<Message>& imports) {
  std::map<std::string_view, std::int64_t> opsets;
  for (const Message each : imports)
    opsets[canonical_domain(each.text(OpsetField::kDomain))] = each.integer(OpsetField::kVersion);
  return opsets;
}

Reader::Reader(const Bytes& file, const std::string& path, const OpTable& ops)
    : path_(path), ops_(ops), tensors_(file, path) {
  for (const Message function : Message(file.text()).children(ModelField::kFunctions)) {
    functions_[{canonical_domain(function.text(FunctionField::kDomain)), function.text(FunctionField::kName),
                function.text(FunctionField::kOverload)}] = function;
  }
}

const Message* Reader::function_for(Message node) const {
  const auto found = functions_.find(
      {canonical_domain(node.text(NodeField::kDomain)), node.text(NodeField::kType), node.text(NodeField::kOverload)});
  return found == functions_.end() ? nullptr : &found->second;
}

void Reader::require_known_ops(Message graph) const {
  std::set<std::string> seen;
  std::vector<Origin> unknown;
  for (const Message node : graph.children(GraphField::kNodes)) {
    const std::string op = op_of_node(node);
    if (ops_.find(op) == nullptr && !is_control_flow(op) && function_for(node) == nullptr && seen.insert(op).second)
      unknown.push_back(origin_of_node(node, {}));
  }
  if (!unknown.empty()) throw undefined_ops_error(unknown);
}

ValueId Reader::value_named(std::string_view name, Scope& scope) {
  if (const auto known = scope.values.find(name); known != scope.values.end()) return known->second;
  if (const auto weight = scope.weights.find(name); weight != scope.weights.end())
    return scope.values[name] = scope.graph.add_constant(tensors_.tensor(weight->second));
  if (scope.outer == nullptr) throw error("the tensor `{}` is read, but nothing before makes it", printable(name));
  const ValueId value = value_named(name, *scope.outer);
  if (scope.captured == nullptr || !value) return value;
  const Graph& outer = scope.outer->graph;
  if (const Tensor* constant = outer.constant(value)) return scope.values[name] = scope.graph.add_constant(*constant);
  scope.captured->push_back(value);
  return scope.values[name] = scope.graph.add_input(printable(name), outer.type(value));
}

Values Reader::read_graph(Message graph, Scope& scope) {
  if (graph.has(GraphField::kSparseWeights)) throw error("sparse tensors are not supported");
  for (const Message weight : graph.children(GraphField::kWeights))
    scope.weights[weight.text(TensorField::kName)] = weight;
  read_nodes(graph.children(GraphField::kNodes), scope);
  Values outputs;
  for (const Message port : graph.children(GraphField::kOutputs)) {
    const std::string_view name = port.text(PortField::kName);
    if (!outputs.emplace_back(value_named(name, scope))) throw error("the output `{}` is left out", printable(name));
  }
  return outputs;
}

void Reader::read_nodes(const std::vector<Message>& nodes, Scope& scope) {
  const DeeperLevel level(depth_);
  nodes_read_ += 1 + std::ssize(nodes);
  if (nodes_read_ > kMaxNodes)
    throw error("with its functions and loops written out, the model has more nodes than the limit of {}", kMaxNodes);
  for (const Message node : nodes) {
    const Values results = read_node(node, scope);
    const std::vector<std::string_view> names = node.texts(NodeField::kOutputs);
    for (std::size_t i = 0; i < std::min(names.size(), results.size()); ++i) {
      if (!names[i].empty()) scope.values[names[i]] = results[i];
    }
  }
}

Values Reader::read_node(Message message, Scope& scope) {
  Graph& graph = scope.graph;
  const Origin origin = origin_of_node(message, scope.frame.module);
  const OpDef* op = ops_.find(origin.op);
  const Message* function = function_for(message);
  if (op == nullptr && function == nullptr && !is_control_flow(origin.op))
    throw undefined_ops_error({origin}).in(path_);
  try {
    const auto opset = scope.frame.opsets.find(canonical_domain(message.text(NodeField::kDomain)));
    if (opset == scope.frame.opsets.end()) throw error("the model names no opset for its domain");
    Node node{origin.op, graph.add_origin(origin), opset->second, {}, 0, attributes_of_node(message, scope.frame)};
    graph.set_provenance(node.origin);
    for (const std::string_view name : message.texts(NodeField::kInputs))
      node.inputs.push_back(name.empty() ? ValueId() : value_named(name, scope));
    while (!node.inputs.empty() && !node.inputs.back()) node.inputs.pop_back();
    std::vector<std::string_view> outputs = message.texts(NodeField::kOutputs);
    while (!outputs.empty() && outputs.back().empty()) outputs.pop_back();
    node.outputs = outputs.size();

    if (op != nullptr && !op->expand) throw error("it is declared, but needs a definition to give its types");
    const Values results = op != nullptr            ? add_call(graph, *op, arguments_for(*op, node, graph, tensors_))
                           : function != nullptr    ? read_call(node, *function, scope)
                           : node.op == "onnx.If"   ? read_if(node, scope)
                           : node.op == "onnx.Loop" ? read_loop(node, scope)
                                                    : read_scan(node, scope);
    if (results.size() < node.outputs)
      throw error("it has {}, but gives only {}", counted(node.outputs, "output"), results.size());
    return results;
  } catch (const Error& failure) {
    if (failure.diagnostics().front().place == path_) throw;  // it is said of a node inside this one
    throw said_of_node(failure, origin).in(path_);
  }
}

Values Reader::read_call(const Node& node, Message function, Scope& scope) {
  Frame frame{opsets_in(function.children(FunctionField::kOpsets)), node.attributes,
              scope.graph.origin(node.origin).module};
  for (const Message fallback : function.children(FunctionField::kDefaults))
    frame.attributes.emplace(fallback.text(AttributeField::kName), fallback);
  Scope inner{scope.graph, frame};
  const std::vector<std::string_view> inputs = function.texts(FunctionField::kInputs);
  if (node.inputs.size() > inputs.size()) throw error("it has {} inputs, which is too many", node.inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    inner.values[inputs[i]] = i < node.inputs.size() ? node.inputs[i] : ValueId();
  read_nodes(function.children(FunctionField::kNodes), inner);
  Values results;
  for (const std::string_view name : function.texts(FunctionField::kOutputs))
    results.push_back(value_named(name, inner));
  return results;
}

}  // namespace rewrite::onnx
