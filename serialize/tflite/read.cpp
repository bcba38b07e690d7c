#include "serialize/tflite/read.hpp"

#include <algorithm>

#include "ir/support/words.hpp"
#include "serialize/tflite/subgraphs.hpp"

namespace rewrite {
namespace tflite_file {
namespace {

PortNames names_of_ports(const flatbuffers::Vector<flatbuffers::Offset<Port>>* ports, ModelFile& file) {
  PortNames names;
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

std::vector<Attr> grids_of_ports(const Subgraph& graph, const Shape& tensors, ModelFile& file) {
  std::vector<Attr> grids;
  for (const std::int64_t index : tensors) {
    const Attr grid = file.grid_of(entry_of(graph.tensors(), index, "tensor"));
    grids.push_back(grid.is_list() && grid.list().front().is_float() && grid.list().front().real() > 0 ? grid : Attr());
  }
  return grids;
}

TfliteModel read_model(ModelFile file, const OpTable& ops, const ReadOptions& options) {
  ModelNotes notes;
  const Signature* signature = chosen_signature(file, options.method, notes);
  const std::int64_t index = signature != nullptr ? signature->subgraph() : 0;
  std::vector<StoredCall> calls;
  Graph graph =
      read_method(file, ops, index, names_of_ports(signature != nullptr ? signature->inputs() : nullptr, file), calls);

  const Subgraph& stored = file.subgraph(index);
  const Shape outputs = file.numbers(stored.outputs());
  notes.input_grids = grids_of_ports(stored, file.numbers(stored.inputs()), file);
  notes.output_grids = grids_of_ports(stored, outputs, file);
  PortNames names = names_of_ports(signature != nullptr ? signature->outputs() : nullptr, file);
  for (const std::int64_t output : names.empty() ? Shape() : outputs) {
    file.spend(names[output].size());
    notes.output_names.push_back(names[output]);
  }
  return {{std::move(graph), std::move(notes)}, std::move(calls)};
}

}  // namespace
}  // namespace tflite_file

bool is_tflite(const Bytes& file) {
  return file.size() >= 2 * sizeof(flatbuffers::uoffset_t) && tflite_file::ModelBufferHasIdentifier(file.data());
}

TfliteModel read_tflite(const Bytes& file, const std::string& name, const OpTable& ops,
                        const ReadOptions& options) try {
  return tflite_file::read_model(tflite_file::ModelFile(file), ops, options);
} catch (const Error& failure) {
  throw failure.in(name);
}

}  // namespace rewrite
