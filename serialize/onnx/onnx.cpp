#include "serialize/onnx/onnx.hpp"

#include <set>

#include "ir/support/words.hpp"
#include "serialize/onnx/reader.hpp"

namespace rewrite::onnx {
namespace {

/// The definitions follow ONNX's specification up to this opset.
constexpr std::int64_t kNewestOpset = 29;

struct GraphInput {
  std::string_view key;  ///< its name as the file has it
  std::string name;
  DType dtype;
  Shape shape;
  std::vector<std::string> size_names;  ///< for each axis; empty where the size is fixed
};

GraphInput graph_input(Message port) {
  GraphInput input{port.text(PortField::kName)};
  input.name = printable(input.key);
  try {
    if (!port.child(PortField::kType).has(PortField::kTensorType)) throw error("it is no tensor");
    const Message type = port.child(PortField::kType).child(PortField::kTensorType);
    input.dtype = dtype_numbered(type.integer(PortField::kDType));
    if (!type.has(PortField::kShape)) throw error("the model doesn't say how many axes it has");
    const std::vector<Message> axes = type.child(PortField::kShape).children(PortField::kAxes);
    if (axes.size() > kMaxRank) throw error("its rank is past the limit of {}", kMaxRank);
    for (const Message axis : axes) {
      const std::int64_t size = axis.has(PortField::kSize) ? axis.integer(PortField::kSize) : -1;
      const std::string own = printable(axis.text(PortField::kSizeName));
      const bool is_unnamed = own.empty() || own == "?";
      input.size_names.push_back(size >= 0    ? ""
                                 : is_unnamed ? fmt::format("{}_{}", input.name, input.shape.size())
                                              : own);
      input.shape.push_back(size);
    }
  } catch (const Error& failure) {
    throw error("the input `{}`: {}", input.name, failure.message());
  }
  return input;
}

/// Some exporters list the weights among the inputs.
std::vector<GraphInput> graph_inputs(Message graph) {
  std::set<std::string_view> taken;
  for (const Message weight : graph.children(GraphField::kWeights)) taken.insert(weight.text(TensorField::kName));
  std::vector<GraphInput> inputs;
  for (const Message port : graph.children(GraphField::kInputs)) {
    if (taken.insert(port.text(PortField::kName)).second) inputs.push_back(graph_input(port));
  }
  return inputs;
}

/// A size that only ever comes first of several is a batch, and is 1 unless it is given.
void fix_symbolic_sizes(std::vector<GraphInput>& inputs, const ReadOptions& options, ModelNotes& notes) {
  std::set<std::string> missing;
  for (GraphInput& input : inputs) {
    for (std::size_t i = 0; i < input.shape.size(); ++i) {
      const std::string& name = input.size_names[i];
      if (name.empty()) continue;
      const bool is_given = options.sizes.contains(name);
      if (!is_given && i > 0) missing.insert(name);
      input.shape[i] = is_given ? options.sizes.at(name) : 1;
      if (notes.sizes.emplace(name, input.shape[i]).second && !is_given)
        notes.notices.push_back(fmt::format("the size `{0}` is taken to be 1; --size {0}=N gives another", name));
    }
  }
  if (missing.empty()) return;
  throw error("the model leaves {} open", joined(missing, [](const std::string& name) { return "`" + name + "`"; }))
      .with_help("add " + joined(missing, [](const std::string& name) { return "--size " + name + "=N"; }, " "));
}

Message main_graph(const Bytes& file) {
  if (file.empty()) throw error("the file is empty");
  if (file.text().starts_with("version https://git-lfs"))
    throw error("this is a Git LFS pointer, not the file itself").with_help("run `git lfs pull`");
  if (!is_onnx(file)) throw error("this is not an ONNX model");
  // The opsets come after the graph, so a file may be cut between the two.
  const Message model(file.text());
  if (!model.has(ModelField::kGraph) || !model.has(ModelField::kOpsets))
    throw error("this ONNX model is cut short or damaged");
  return model.child(ModelField::kGraph);
}

Model read_model(const Bytes& file, const std::string& path, const OpTable& ops, const ReadOptions& options) {
  const Message graph = main_graph(file);
  const Frame frame{opsets_in(Message(file.text()).children(ModelField::kOpsets))};
  Reader reader(file, path, ops);
  reader.require_known_ops(graph);

  Model model;
  if (frame.opsets.contains("") && frame.opsets.at("") > kNewestOpset) {
    model.notes.warnings.push_back(
        Diagnostic::warning(fmt::format("the model has opset {}, and is read as if it had {}, the newest that we know",
                                        frame.opsets.at(""), kNewestOpset)));
  }
  std::vector<GraphInput> inputs = graph_inputs(graph);
  fix_symbolic_sizes(inputs, options, model.notes);
  Scope scope{model.graph, frame};
  for (const GraphInput& input : inputs)
    scope.values[input.key] = model.graph.add_input(input.name, Type(input.dtype, input.shape));
  const Values outputs = reader.read_graph(graph, scope);
  if (outputs.empty()) throw error("the model has no outputs");
  model.graph.set_provenance({});
  for (const ValueId output : outputs) model.graph.add_output(output);
  for (const Message port : graph.children(GraphField::kOutputs))
    model.notes.output_names.push_back(printable(port.text(PortField::kName)));
  model.graph.erase_unused();
  return model;
}

}  // namespace
}  // namespace rewrite::onnx

namespace rewrite {

/// A protocol buffer has no magic. ONNX's begins with a small version in field 1, and then a string or a message, or
/// the model's own version in field 5.
bool is_onnx(const Bytes& file) {
  const std::string_view bytes = file.text();
  return bytes.size() > 2 && bytes[0] == '\x08' && bytes[1] > 0 && bytes[1] < 0x20 &&
         ((bytes[2] & 7) == 2 || bytes[2] == '\x28');
}

Model read_onnx(const Bytes& file, const std::string& path, const OpTable& ops, const ReadOptions& options) try {
  return onnx::read_model(file, path, ops, options);
} catch (const Error& failure) {
  throw failure.in(path);
}

std::map<std::string, std::int64_t> onnx_sizes_in(const Bytes& file, const std::map<std::string, Shape>& arrays) {
  std::map<std::string, std::int64_t> sizes;
  std::size_t position = 0;
  for (const onnx::GraphInput& input : onnx::graph_inputs(onnx::main_graph(file))) {
    const std::string numbered = fmt::format("arr_{}", position++);
    const auto array = arrays.find(arrays.contains(input.name) ? input.name : numbered);
    if (array == arrays.end() || array->second.size() < input.shape.size()) continue;
    for (std::size_t i = 0; i < input.shape.size(); ++i) {
      if (!input.size_names[i].empty())
        sizes.emplace(input.size_names[i], array->second[array->second.size() - input.shape.size() + i]);
    }
  }
  return sizes;
}

}  // namespace rewrite
