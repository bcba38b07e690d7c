// Reading and writing the archives of `torch.export.save`; docs/deploying/models.md says what is supported.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "ir/functionalize.hpp"
#include "ir/graph.hpp"
#include "ir/op_table.hpp"
#include "ir/support/bytes.hpp"
#include "serialize/model.hpp"

namespace rewrite {

struct ExportedModel {
  /// The ops as PyTorch wrote them, in program order, in-place and dead ones included. The user's tensor inputs come
  /// first, and then, as state, the buffers that the model may write to.
  Graph graph;
  /// How each value lay in PyTorch's memory, in elements. The tensors in the graph are row-major all the same.
  StorageLayouts layouts;
  /// The example inputs, still pickled; empty if they were not saved.
  Bytes samples;
  /// Whether some symbolic size is not that of the example inputs.
  bool is_resized = false;
  std::string file_name;
  ModelNotes notes;
  /// For `write_pt2`: the archive, and the weights that became constants, with their paths in the module.
  Bytes file;
  std::vector<std::pair<std::string, Tensor>> weights;
};

/// Weights share the bytes of `file`. `ops` gains the in-place spellings that the model uses.
[[nodiscard]] ExportedModel read_pt2(const Bytes& file, const std::string& file_name, OpTable& ops,
                                     const ReadOptions& options = {});

/// The example inputs: a tensor for each of `model.graph.inputs()`, state included. Throws if there are none.
/// They are cut or repeated to the sizes that the model was read at.
[[nodiscard]] std::vector<Tensor> read_samples(const ExportedModel& model);

/// Whether the size of this axis of an input was chosen when the model was read.
[[nodiscard]] bool is_symbolic(const ModelNotes& notes, const Input& input, int axis);
/// The first items along each axis. If they are too few, they start again.
[[nodiscard]] Tensor cut_or_repeated(Tensor tensor, const Shape& shape);

/// Takes a graph of functional PyTorch ops. If it was made from an export, `source` gives the names, the nesting of the
/// arguments and results, and the example inputs; otherwise that is null.
[[nodiscard]] Bytes write_pt2(const Graph& graph, const ExportedModel* source);

}  // namespace rewrite
