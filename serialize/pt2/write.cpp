// Writing a graph of PyTorch ops as the archive that `torch.export.load` opens.
#include "ir/framework.hpp"
#include "ir/order.hpp"
#include "serialize/pt2/interface.hpp"
#include "serialize/pt2/json_text.hpp"
#include "serialize/pt2/names.hpp"
#include "serialize/pt2/package.hpp"
#include "serialize/pt2/weights.hpp"
#include "serialize/pt2/write_arguments.hpp"
#include "serialize/within.hpp"

namespace rewrite::pt2 {
namespace {

using WeightKind = Interface::Weight::Kind;

/// That of PyTorch 2.9, whose layout of weights this is.
constexpr int kWrittenSchemaMinor = 14;
constexpr int kAtenOpset = 10;
constexpr std::string_view kAnyModule = "torch.nn.modules.module.Module";

std::string tensor_argument(std::string_view name) { return json_choice("as_tensor", json_name(name)); }

/// For a module of which only the path is known.
std::string plain_module_stack(const std::string& module) {
  std::string stack = fmt::format("L__self__,,{}", kAnyModule);
  for (std::size_t end = 1; is_module_path(module) && end <= module.size(); ++end) {
    if (end == module.size() || module[end] == '.')
      stack += fmt::format(";L__self__{0},{0},{1}", module.substr(0, end), kAnyModule);
  }
  return json_string(stack);
}

class ArchiveWriter {
 public:
  ArchiveWriter(const Graph& graph, const ExportedModel* source)
      : graph_(graph), source_(source), interface_(interface_of(graph, source)) {}

  Bytes write() && {
    for (const Interface::Leaf& leaf : interface_.arguments) taken_.claim(leaf.name);
    for (const NamedWeight& weight : name_weights(graph_, interface_, source_)) add_weight(weight);
    add_arguments();
    name_results();
    for (const NodeId node : topological_order(graph_)) {
      if (graph_.result_count(node) == 0) continue;
      if (const ValueId first = graph_.result(node); !graph_.is_input(first) && graph_.constant(first) == nullptr)
        add_node(node);
    }
    add_updates();
    add_results();
    add_file("data/weights/model_weights_config.json", json_choice("config", json_object(saved_)));
    add_file("data/constants/model_constants_config.json", json_choice("config", json_object(unsaved_)));
    add_file("models/model.json", program());
    files_.push_back({"model/data/sample_inputs/model.pt", interface_.samples});
    add_file("archive_format", "pt2");
    add_file("archive_version", "0");
    add_file(".data/version", "6\n");
    add_file("byteorder", "little");
    return write_zip(files_);
  }

 private:
  void add_file(std::string_view name, std::string text) {
    files_.push_back({fmt::format("model/{}", name), Bytes(std::move(text))});
  }

  void define(ValueId value, const std::string& name, const Shape& strides = {}, bool requires_grad = false) {
    names_[value] = name;
    metas_.emplace_back(name, write_tensor_meta(graph_.type(value), strides, requires_grad));
  }

  void add_weight(const NamedWeight& weight) try {
    const WeightKind kind = weight.about.kind;
    const bool is_parameter = kind == WeightKind::Parameter;
    const bool is_saved = is_parameter || kind == WeightKind::Buffer;
    const std::string word = is_parameter ? "parameter" : kind == WeightKind::Attribute ? "tensor_constant" : "buffer";
    const std::string name =
        taken_.fresh(python_name(fmt::format("{}_{}", word[0] == 't' ? 'c' : word[0], weight.path)));
    define(weight.value, name, {}, weight.about.requires_grad);
    inputs_.push_back(tensor_argument(name));
    JsonMembers spec{{"arg", json_name(name)}, {word + "_name", json_string(weight.path)}};
    if (word == "buffer") spec.emplace_back("persistent", json_bool(is_saved));
    input_specs_.push_back(json_choice(word, json_object(spec)));
    updates_of_[weight.value] = {word + "_mutation", word + "_name", weight.path};

    JsonMembers& index = is_saved ? saved_ : unsaved_;
    const std::string file = fmt::format("{}_{}", is_saved ? "weight" : "tensor", index.size());
    files_.push_back(
        {fmt::format("model/data/{}/{}", is_saved ? "weights" : "constants", file), weight.contents.bytes()});
    index.emplace_back(weight.path, json_object({{"path_name", json_string(file)},
                                                 {"is_param", json_bool(is_parameter)},
                                                 {"use_pickle", "false"},
                                                 {"tensor_meta", metas_.back().second}}));
  } catch (const Error& failure) {
    throw within(fmt::format("the weight `{}`", weight.path), failure);
  }

  void add_arguments() {
    auto input = graph_.inputs().begin();
    for (const Interface::Leaf& leaf : interface_.arguments) {
      const bool is_tensor = leaf.literal.empty();
      inputs_.push_back(is_tensor ? tensor_argument(leaf.name) : leaf.literal);
      input_specs_.push_back(is_tensor ? json_choice("user_input", json_choice("arg", inputs_.back())) : leaf.spec);
      if (!is_tensor) continue;
      while (input->state) ++input;
      define(input->value, leaf.name, leaf.strides);
      updates_of_[input++->value] = {"user_input_mutation", "user_input_name", leaf.name};
    }
  }

  /// Calls `visit(leaf, value)` for each result, with no id for a Python value.
  template <typename Visit>
  void for_each_result(const Visit& visit) const {
    auto output = graph_.outputs().begin();
    for (const Interface::Leaf& leaf : interface_.results) {
      while (leaf.literal.empty() && output->updates) ++output;
      visit(leaf, leaf.literal.empty() ? graph_.value_of(*output++) : ValueId());
    }
  }

  void name_results() {
    for_each_result([&](const Interface::Leaf& leaf, ValueId value) {
      if (value && names_[value].empty() && !leaf.name.empty() && taken_.claim(leaf.name)) names_[value] = leaf.name;
    });
  }

  [[nodiscard]] std::string metadata_of(NodeId node) const {
    const Origin origin = graph_.origin(node) != nullptr ? *graph_.origin(node) : Origin();
    const auto stack = interface_.module_stacks.find(origin.module);
    JsonMembers metadata{{"nn_module_stack",
                          stack != interface_.module_stacks.end() ? stack->second : plain_module_stack(origin.module)}};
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

  void add_node(NodeId node) try {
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
        {{"target",
          json_string(fmt::format("torch.ops.{}{}", op.name, overload == std::string::npos ? ".default" : ""))},
         {"inputs", write_arguments(op, graph_.arguments(node), [&](ValueId value) { return names_.get(value); })},
         {"outputs", json_list(outputs)},
         {"metadata", metadata_of(node)},
         {"name", json_string(is_single ? first : taken_.fresh(stem))}}));
  } catch (const Error& failure) {
    throw within(describe(graph_, node), failure);
  }

  /// Those of weights go before those of arguments.
  void add_updates() {
    for (const bool of_state : {true, false}) {
      for (const Output& output : graph_.outputs()) {
        if (!output.updates || static_cast<bool>(graph_.inputs()[*output.updates].state) != of_state) continue;
        const Update update = updates_of_.get(graph_.inputs()[*output.updates].value);
        const std::string name = names_.get(graph_.value_of(output));
        outputs_.push_back(tensor_argument(name));
        output_specs_.push_back(json_choice(
            update.kind, json_object({{"arg", json_name(name)}, {update.key, json_string(update.target)}})));
      }
    }
  }

  void add_results() {
    for_each_result([&](const Interface::Leaf& leaf, ValueId value) {
      outputs_.push_back(value ? tensor_argument(names_.get(value)) : leaf.literal);
      output_specs_.push_back(json_choice("user_output", json_choice("arg", outputs_.back())));
    });
  }

  [[nodiscard]] std::string program() const {
    const std::string graph = json_object({{"inputs", json_list(inputs_)},
                                           {"outputs", json_list(outputs_)},
                                           {"nodes", json_list(nodes_)},
                                           {"tensor_values", json_object(metas_)},
                                           {"sym_int_values", "{}"},
                                           {"sym_bool_values", "{}"},
                                           {"sym_float_values", "{}"},
                                           {"custom_obj_values", "{}"},
                                           {"is_single_tensor_return", "false"}});
    const std::string signature =
        json_object({{"input_specs", json_list(input_specs_)}, {"output_specs", json_list(output_specs_)}});
    const std::string version =
        json_object({{"major", std::to_string(kSchemaMajor)}, {"minor", std::to_string(kWrittenSchemaMinor)}});
    return json_object({{"graph_module", json_object({{"graph", graph},
                                                      {"signature", signature},
                                                      {"module_call_graph", interface_.call_graph},
                                                      {"metadata", "{}"},
                                                      {"treespec_namedtuple_fields", interface_.namedtuple_fields}})},
                        {"opset_version", json_choice("aten", std::to_string(kAtenOpset))},
                        {"range_constraints", "{}"},
                        {"schema_version", version},
                        {"verifiers", R"(["TRAINING"])"},
                        {"guards_code", "[]"}});
  }

  /// How the signature says that an output is the new contents of an input.
  struct Update {
    std::string kind;
    std::string key;
    std::string target;
  };

  const Graph& graph_;
  const ExportedModel* source_;
  Interface interface_;
  Names taken_;
  IdMap<ValueId, std::string> names_;
  IdMap<ValueId, Update> updates_of_;

  std::vector<std::string> inputs_, input_specs_, nodes_, outputs_, output_specs_;
  JsonMembers metas_, saved_, unsaved_;
  std::vector<ZipMember> files_;
};

}  // namespace
}  // namespace rewrite::pt2

namespace rewrite {

Bytes write_pt2(const Graph& graph, const ExportedModel* source) { return pt2::ArchiveWriter(graph, source).write(); }

}  // namespace rewrite
