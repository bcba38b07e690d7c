// Turns the subgraphs of a .tflite file into graphs: those that others call into regions, and variables into state.
#pragma once

#include <map>
#include <string>

#include "ir/graph.hpp"
#include "ir/op_table.hpp"
#include "serialize/tflite/model_file.hpp"
#include "serialize/tflite/read.hpp"

namespace rewrite::tflite_file {

/// The names of a method's inputs or outputs, by the index of their tensor.
using PortNames = std::map<std::int64_t, std::string>;

/// It takes and returns the subgraph's tensors, in the subgraph's order. Each `ethos-u` operator is added to `calls`.
[[nodiscard]] Graph read_method(ModelFile& file, const OpTable& ops, std::int64_t subgraph, const PortNames& names,
                                std::vector<StoredCall>& calls);

}  // namespace rewrite::tflite_file
