#include "serialize/tflite/read.hpp"

#include <algorithm>

#include "ir/support/words.hpp"
#include "serialize/tflite/subgraphs.hpp"

namespace rewrite {
namespace tflite_file {
namespace {

InputNames names_of_ports(const flatbuffers::Vector<flatbuffers::Offset<Port>>* ports, ModelFile& file) {
  InputNames names;
  if (ports == nullptr) return names;
  for (const Port* port : *ports) names[port->tensor()] = file.text(port->name());
  return names;
}

/// Null if the file has none, and then its first subgraph is the model.
const Signature* chosen_signature(ModelFile& file, const std::string& method, ModelNotes& notes) {
  const auto* signatures = file.model().signatures();
  if (count_of(signatures) < 2) return count_of(signatures) == 0 ? nullptr : signatures->Get(0);
  for (const Signature* each : *signatures) notes.methods.push_back(file.text(each->name()));
  const auto found = method.empty() ? notes.methods.begin() : std::ranges::find(notes.methods, method);
  if (found == notes.methods.end())
    throw error("it has no method `{}`", method).with_help("it has " + joined(notes.methods));
  return signatures->Get(static_cast<flatbuffers::uoffset_t>(found - notes.methods.begin()));
}

rewrite::Model read_model(ModelFile file, const OpTable& ops, const ReadOptions& options) {
  rewrite::Model model;
  const Signature* signature = chosen_signature(file, options.method, model.notes);
  if (signature == nullptr) {
    model.graph = read_method(file, ops, 0, {});
    return model;
  }
  model.graph = read_method(file, ops, signature->subgraph(), names_of_ports(signature->inputs(), file));
  InputNames outputs = names_of_ports(signature->outputs(), file);
  for (const std::int64_t index : file.numbers(file.subgraph(signature->subgraph()).outputs())) {
    file.spend(outputs[index].size());
    model.notes.output_names.push_back(outputs[index]);
  }
  if (std::ranges::count(model.notes.output_names, "") > 0) model.notes.output_names.clear();
  return model;
}

}  // namespace
}  // namespace tflite_file

bool is_tflite(const Bytes& file) {
  return file.size() >= 2 * sizeof(flatbuffers::uoffset_t) && tflite_file::ModelBufferHasIdentifier(file.data());
}

Model read_tflite(const Bytes& file, const std::string& name, const OpTable& ops, const ReadOptions& options) try {
  return tflite_file::read_model(tflite_file::ModelFile(file), ops, options);
} catch (const Error& failure) {
  throw failure.in(name);
}

}  // namespace rewrite
