// Writing a graph of PyTorch ops as the archive that `torch.export.load` opens.
#include "serialize/pt2/interface.hpp"
#include "serialize/pt2/json_text.hpp"
#include "serialize/pt2/names.hpp"
#include "serialize/pt2/package.hpp"
#include "serialize/pt2/weights.hpp"
#include "serialize/pt2/write_graph.hpp"
#include "serialize/within.hpp"

namespace rewrite::pt2 {
namespace {

using WeightKind = Interface::Weight::Kind;

/// That of PyTorch 2.9, whose layout of weights this is.
constexpr int kWrittenSchemaMinor = 14;
constexpr int kAtenOpset = 10;

class ArchiveWriter {
 public:
  ArchiveWriter(const Graph& graph, const ExportedModel* source)
      : graph_(graph), source_(source), interface_(interface_of(graph, source)) {}

  Bytes write() && {
    for (const Interface::Leaf& leaf : interface_.arguments) main_.taken().claim(leaf.name);
    for (const NamedWeight& weight : name_weights(graph_, interface_, source_)) add_weight(weight);
    add_arguments();
    name_results();
    main_.add_nodes();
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

  void add_weight(const NamedWeight& weight) try {
    const WeightKind kind = weight.about.kind;
    const bool is_parameter = kind == WeightKind::Parameter;
    const bool is_saved = is_parameter || kind == WeightKind::Buffer;
    const std::string word = is_parameter ? "parameter" : kind == WeightKind::Attribute ? "tensor_constant" : "buffer";
    const std::string name =
        main_.taken().fresh(python_name(fmt::format("{}_{}", word[0] == 't' ? 'c' : word[0], weight.path)));
    const std::string meta = main_.define(weight.value, name, {}, weight.about.requires_grad);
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
                                                 {"tensor_meta", meta}}));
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
      main_.define(input->value, leaf.name, leaf.strides);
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
      if (value && main_.name_of(value).empty() && !leaf.name.empty() && main_.taken().claim(leaf.name))
        main_.name_of(value) = leaf.name;
    });
  }

  /// Those of weights go before those of arguments.
  void add_updates() {
    for (const bool of_state : {true, false}) {
      for (const Output& output : graph_.outputs()) {
        if (!output.updates || static_cast<bool>(graph_.inputs()[*output.updates].state) != of_state) continue;
        const Update update = updates_of_.get(graph_.inputs()[*output.updates].value);
        const std::string name = main_.name_of(graph_.value_of(output));
        outputs_.push_back(tensor_argument(name));
        output_specs_.push_back(json_choice(
            update.kind, json_object({{"arg", json_name(name)}, {update.key, json_string(update.target)}})));
      }
    }
  }

  void add_results() {
    for_each_result([&](const Interface::Leaf& leaf, ValueId value) {
      outputs_.push_back(value ? tensor_argument(main_.name_of(value)) : leaf.literal);
      output_specs_.push_back(json_choice("user_output", json_choice("arg", outputs_.back())));
    });
  }

  [[nodiscard]] std::string program() const {
    const std::string signature =
        json_object({{"input_specs", json_list(input_specs_)}, {"output_specs", json_list(output_specs_)}});
    const std::string version =
        json_object({{"major", std::to_string(kSchemaMajor)}, {"minor", std::to_string(kWrittenSchemaMinor)}});
    return json_object({{"graph_module", json_object({{"graph", main_.text(inputs_, outputs_)},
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
  GraphWriter main_{graph_, interface_};
  IdMap<ValueId, Update> updates_of_;

  std::vector<std::string> inputs_, input_specs_, outputs_, output_specs_;
  JsonMembers saved_, unsaved_;
  std::vector<ZipMember> files_;
};

}  // namespace
}  // namespace rewrite::pt2

namespace rewrite {

Bytes write_pt2(const Graph& graph, const ExportedModel* source) { return pt2::ArchiveWriter(graph, source).write(); }

}  // namespace rewrite
