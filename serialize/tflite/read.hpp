// Reads TensorFlow Lite models. Each operator becomes a `tfl.*` node, whose meaning is in a pattern file.
#pragma once

#include <string>

#include "ir/op_table.hpp"
#include "ir/support/bytes.hpp"
#include "serialize/model.hpp"

namespace rewrite {

[[nodiscard]] bool is_tflite(const Bytes& file);

/// Each signature is a method. Variables are state, and weights share the file's memory.
[[nodiscard]] Model read_tflite(const Bytes& file, const std::string& name, const OpTable& ops,
                                const ReadOptions& options = {});

}  // namespace rewrite
