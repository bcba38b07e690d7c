// Reads ONNX models. A node becomes the op `onnx.TYPE`, or `onnx.DOMAIN.TYPE`, which a pattern file defines.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ir/op_table.hpp"
#include "serialize/model.hpp"

namespace rewrite {

/// Whether the file begins as an ONNX model does.
[[nodiscard]] bool is_onnx(const Bytes& file);

/// Weights stay mapped where they can. External data is looked for in the folder of `path`, and nowhere else.
[[nodiscard]] Model read_onnx(const Bytes& file, const std::string& path, const OpTable& ops,
                              const ReadOptions& options = {});

/// The values that the model's symbolic sizes have in arrays of these shapes. An array goes by its input's name or as
/// `arr_0`, `arr_1` and so on, and may have a further, leading axis.
[[nodiscard]] std::map<std::string, std::int64_t> onnx_sizes_in(const Bytes& file,
                                                                const std::map<std::string, Shape>& arrays);

}  // namespace rewrite
