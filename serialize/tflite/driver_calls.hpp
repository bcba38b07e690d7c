// Reads the `ethos-u` operators of a .tflite file, ours or Vela's, as calls of delegates.
#pragma once

#include <span>
#include <vector>

#include "serialize/tflite/model_file.hpp"
#include "serialize/tflite/read.hpp"

namespace rewrite::tflite_file {

[[nodiscard]] bool calls_driver(const OperatorKind& kind);

/// The NPU finds its inputs and outputs in the scratch, so their places come from the file's memory plan.
[[nodiscard]] StoredCall read_driver_call(ModelFile& file, std::int64_t subgraph, const Shape& inputs,
                                          const Shape& outputs);

}  // namespace rewrite::tflite_file
