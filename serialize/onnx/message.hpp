// Protocol buffers, read where they lie, and the numbers of those of ONNX's fields that we use.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace rewrite::onnx {

using Field = std::uint32_t;

/// Each call scans the message, and throws an `Error` if it is malformed or the field has another wire type.
/// Of a single field that occurs twice, the last counts. A list of numbers may be packed or not.
class Message {
 public:
  Message() = default;
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] bool has(Field field) const;
  /// These give nothing, or zero, for a field that is missing.
  [[nodiscard]] std::string_view text(Field field) const;
  [[nodiscard]] Message child(Field field) const { return Message(text(field)); }
  [[nodiscard]] std::int64_t integer(Field field) const;

  [[nodiscard]] std::vector<std::string_view> texts(Field field) const;
  [[nodiscard]] std::vector<Message> children(Field field) const;
  [[nodiscard]] std::vector<std::int64_t> integers(Field field) const;
  [[nodiscard]] std::vector<float> floats(Field field) const;
  [[nodiscard]] std::vector<double> doubles(Field field) const;

 private:
  std::string_view bytes_;
};

struct ModelField {
  static constexpr Field kGraph = 7, kOpsets = 8, kFunctions = 25;
};
struct OpsetField {
  static constexpr Field kDomain = 1, kVersion = 2;
};
struct FunctionField {
  static constexpr Field kName = 1, kInputs = 4, kOutputs = 5, kNodes = 7, kOpsets = 9, kDomain = 10, kDefaults = 11,
                         kOverload = 13;
};
struct GraphField {
  static constexpr Field kNodes = 1, kWeights = 5, kInputs = 11, kOutputs = 12, kSparseWeights = 15;
};
struct NodeField {
  static constexpr Field kInputs = 1, kOutputs = 2, kName = 3, kType = 4, kAttributes = 5, kDomain = 7, kOverload = 8;
};
struct AttributeField {
  static constexpr Field kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6, kFloats = 7, kInts = 8,
                         kStrings = 9, kKind = 20, kReference = 21;
};
struct TensorField {
  static constexpr Field kShape = 1, kDType = 2, kFloats = 4, kInt32s = 5, kInt64s = 7, kName = 8, kRaw = 9,
                         kDoubles = 10, kExternal = 13, kLocation = 14;
};
struct EntryField {
  static constexpr Field kKey = 1, kValue = 2;
};
/// Of an input or output of a graph, and of the messages that its type is nested in.
struct PortField {
  static constexpr Field kName = 1, kType = 2, kTensorType = 1, kDType = 1, kShape = 2, kAxes = 1, kSize = 1,
                         kSizeName = 2;
};

}  // namespace rewrite::onnx
