// How an operator of a .tflite file becomes a node. All is decided by the names of its op's parameters, as
// docs/reference/rule-language.md describes.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "ir/op_table.hpp"
#include "serialize/tflite/model_file.hpp"

namespace rewrite::tflite_file {

struct Operand {
  const Tensor* tensor = nullptr;  ///< null if it is left out
  ValueId value;
};

struct AddedOperator {
  NodeId node;
  /// The positions of the operands whose new contents follow the operator's own results.
  std::vector<std::size_t> written;
};

/// As `tfl.conv_2d` or `tfl.custom.Name`.
[[nodiscard]] std::string op_name(const OperatorKind& kind, ModelFile& file);

/// `result` is the name of the operator's first result, which is where converters keep those of the layers.
[[nodiscard]] Origin origin_of(std::string op, std::size_t position, const std::string& result);

/// Throws an error that lists all the file's operators that `ops` lacks, apart from `built_in`.
void require_known_ops(ModelFile& file, const OpTable& ops, std::span<const Opcode> built_in);

AddedOperator add_operator(Graph& graph, const OpDef& op, const Operator& stored, std::span<const Operand> operands,
                           std::span<const Tensor* const> results, ModelFile& file);

}  // namespace rewrite::tflite_file
