#include "serialize/tosa/encoding.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>

#include <range/v3/view/zip.hpp>

#include "ir/op_table.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite::tosa_file {
namespace {

constexpr std::size_t kI48Bytes = 6;

constexpr std::array<std::pair<DType, Element>, 9> kElements{{
    {DType::Bool, Element::Bool},
    {DType::I8, Element::I8},
    {DType::U8, Element::I8},
    {DType::I16, Element::I16},
    {DType::I32, Element::I32},
    {DType::I48, Element::I48},
    {DType::F16, Element::F16},
    {DType::BF16, Element::BF16},
    {DType::F32, Element::F32},
}};

/// The inputs that follow an operator's tensors, and that are attributes of our op.
std::vector<Slot> attribute_slots(Opcode opcode) {
  using enum Slot::Kind;
  switch (opcode) {
    case Opcode::Conv2d:
    case Opcode::Conv3d:
    case Opcode::DepthwiseConv2d:
    case Opcode::TransposeConv2d: return {{LikeFirst, "input_zero"}, {LikeSecond, "weight_zero"}};
    case Opcode::AvgPool2d:
    case Opcode::Negate: return {{LikeFirst, "input_zero"}, {LikeResult, "output_zero"}};
    case Opcode::Matmul: return {{LikeFirst, "a_zero"}, {LikeSecond, "b_zero"}};
    case Opcode::Mul: return {{Int8, "shift"}};
    case Opcode::Pad: return {{Padding, {}}, {LikeFirst, "value"}};
    case Opcode::Reshape: return {{Sizes, "shape"}};
    case Opcode::Slice: return {{Sizes, "start"}, {Sizes, "size"}};
    case Opcode::Tile: return {{Sizes, "times"}};
    case Opcode::Resize: return {{Sizes, "scale"}, {Sizes, "offset"}, {Sizes, "border"}};
    case Opcode::Rescale:
      return {{Multiplier, "multipliers"}, {Int8, "shifts"}, {LikeFirst, "input_zero"}, {LikeResult, "output_zero"}};
    default: return {};
  }
}

/// `AvgPool2d` is `tosa.avg_pool2d`.
std::string op_name(Opcode opcode) {
  std::string name = "tosa.";
  for (const unsigned char letter : std::string_view(EnumNameOpcode(opcode))) {
    if (std::isupper(letter) != 0 && name.back() != '.') name += '_';
    name += static_cast<char>(std::tolower(letter));
  }
  return name;
}

std::vector<Encoding> define_encodings() {
  const OpTable ops;
  std::vector<Encoding> encodings;
  for (const Opcode opcode : EnumValuesOpcode()) {
    const OpDef* op = ops.find(op_name(opcode));
    if (op == nullptr) continue;
    std::vector<Slot> slots;
    for (const Param& param : op->params) {
      if (param.type.base == AttrType::Base::Tensor) slots.push_back({Slot::Kind::Operand, param.name});
    }
    for (const Slot& slot : attribute_slots(opcode)) slots.push_back(slot);
    encodings.push_back({op, opcode, std::move(slots)});
  }
  return encodings;
}

template <typename Key>
const Encoding* find_encoding(Key Encoding::* member, Key key) {
  static const std::vector<Encoding> encodings = define_encodings();
  const auto found = std::ranges::find(encodings, key, member);
  return found == encodings.end() ? nullptr : &*found;
}

}  // namespace

const Encoding* encoding_of(const OpDef& op) { return find_encoding(&Encoding::op, &op); }
const Encoding* encoding_of(Opcode opcode) { return find_encoding(&Encoding::opcode, opcode); }

DType constant_dtype(Slot::Kind kind, std::span<const Type> operands, Type result) {
  switch (kind) {
    case Slot::Kind::LikeFirst: return operands[0].dtype();
    case Slot::Kind::LikeSecond: return operands[1].dtype();
    case Slot::Kind::LikeResult: return result.dtype();
    case Slot::Kind::Multiplier: return operands[0].dtype() == DType::I48 ? DType::I16 : DType::I32;
    default: return DType::I8;
  }
}

Element element_of(DType dtype) {
  for (const auto& [ours, theirs] : kElements) {
    if (ours == dtype) return theirs;
  }
  throw error("TOSA has no {} tensors", to_string(dtype));
}

DType dtype_of(Element element) {
  for (const auto& [ours, theirs] : kElements) {
    if (theirs == element) return ours;
  }
  const std::string_view name = EnumNameElement(element);
  throw error("the element type {} is not supported", name.empty() ? "that it uses" : name);
}

Bytes packed(const Tensor& tensor) {
  if (tensor.dtype() != DType::I48) return tensor.bytes();
  std::string data;
  for (const std::int64_t& value : tensor.data<std::int64_t>())
    data.append(reinterpret_cast<const char*>(&value), kI48Bytes);
  return Bytes(std::move(data));
}

Tensor unpacked(Type type, const Bytes& data) {
  const std::size_t size = type.size() * (type.dtype() == DType::I48 ? kI48Bytes : byte_size(type.dtype()));
  // Data past the end is ignored, as Arm's tools do: ExecuTorch writes a zero point for each channel into a shape [1].
  if (data.size() < size) {
    throw error("a constant {} needs {} bytes, but has {}", to_string(type), size, data.size());
  }
  if (type.dtype() != DType::I48) return {type, data.slice(0, size)};
  Tensor tensor = Tensor::allocate(type);
  const std::byte* next = data.data();
  for (std::int64_t& value : tensor.mutable_data<std::int64_t>()) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, next, kI48Bytes);
    value = static_cast<std::int64_t>(bits << 16) >> 16;
    next += kI48Bytes;
  }
  return tensor;
}

Shape interleaved(const Shape& before, const Shape& after) {
  Shape pairs;
  for (const auto& [first, second] : ranges::views::zip(before, after)) pairs.insert(pairs.end(), {first, second});
  return pairs;
}

Shape alternate_entries(const Shape& pairs, std::size_t first) {
  Shape entries;
  for (std::size_t i = first; i < pairs.size(); i += 2) entries.push_back(pairs[i]);
  return entries;
}

}  // namespace rewrite::tosa_file
