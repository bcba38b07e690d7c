// Reads TensorFlow Lite models. Each operator becomes a `tfl.*` node, whose meaning is in a pattern file.
#pragma once

#include <string>

#include "ir/op_table.hpp"
#include "ir/support/bytes.hpp"
#include "serialize/model.hpp"
#include "targets/driver_call.hpp"

namespace rewrite {

/// What an `ethos-u` operator gives the NPU's driver.
struct StoredCall {
  DriverCall call;
  std::vector<Type> inputs;
  std::vector<Type> outputs;
};

struct TfliteModel : Model {
  std::vector<StoredCall> calls;  ///< by the index of the delegate that the graph calls in its place
};

[[nodiscard]] bool is_tflite(const Bytes& file);

/// Each signature is a method. Variables are state, and weights share the file's memory.
[[nodiscard]] TfliteModel read_tflite(const Bytes& file, const std::string& name, const OpTable& ops,
                                      const ReadOptions& options = {});

}  // namespace rewrite
