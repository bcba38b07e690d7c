#include "serialize/tflite/model_file.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "serialize/alignment.hpp"

namespace rewrite::tflite_file {
namespace {

constexpr std::size_t kFreeItems = 1 << 18;
constexpr std::size_t kItemsPerByte = 8;

DType dtype_of(Element element) {
  switch (element) {
    case Element::Bool: return DType::Bool;
    case Element::U8: return DType::U8;
    case Element::I4:
    case Element::I8: return DType::I8;
    case Element::I16: return DType::I16;
    case Element::I32: return DType::I32;
    case Element::I64: return DType::I64;
    case Element::F16: return DType::F16;
    case Element::BF16: return DType::BF16;
    case Element::F32: return DType::F32;
    case Element::F64: return DType::F64;
    default: break;
  }
  const std::string_view name = EnumNameElement(element);
  throw error("tensors of the type {} are not supported",
              name.empty() ? std::to_string(static_cast<int>(element)) : std::string(name));
}

/// The first of each two is in the low half of its byte.
rewrite::Tensor unpacked_nibbles(Type type, const Bytes& packed) {
  rewrite::Tensor codes = rewrite::Tensor::allocate(type);
  const std::span<std::int8_t> elements = codes.mutable_data<std::int8_t>();
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const int nibble = std::to_integer<int>(packed.span()[i / 2] >> (4 * (i % 2))) & 15;
    elements[i] = static_cast<std::int8_t>((nibble ^ 8) - 8);
  }
  return codes;
}

}  // namespace

ModelFile::ModelFile(const Bytes& bytes)
    : bytes_(aligned_buffer(bytes)), items_left_(kFreeItems + (kItemsPerByte * bytes.size())) {
  constexpr flatbuffers::uoffset_t kMaxDepth = 16;
  // In a larger file, the weights follow the flatbuffer.
  const std::size_t size = std::min<std::size_t>(bytes_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes_.data()), size, kMaxDepth,
                                 static_cast<flatbuffers::uoffset_t>(size / sizeof(flatbuffers::uoffset_t)));
  if (!VerifyModelBuffer(verifier)) throw error("this TFLite model is damaged or cut short");
  if (model().version() != kFormatVersion)
    throw error("this is version {} of TFLite's format, and only {} can be read", model().version(), kFormatVersion);
}

void ModelFile::spend(std::size_t items) {
  if (items > items_left_) {
    throw error("the model expands past the limit for a file of this size")
        .with_note("each call of a subgraph counts as a copy of it");
  }
  items_left_ -= items;
}

std::string ModelFile::text(const flatbuffers::String* string) {
  spend(count_of<char>(string));
  return flatbuffers::GetString(string);
}

Shape ModelFile::numbers(const flatbuffers::Vector<std::int32_t>* list) {
  spend(count_of(list));
  return list == nullptr ? Shape() : Shape(list->begin(), list->end());
}

Type ModelFile::type_of(const Tensor& tensor) { return {dtype_of(tensor.element()), numbers(tensor.shape())}; }

Bytes ModelFile::buffer(std::uint32_t index) const {
  if (index == 0) return {};
  const Buffer& stored = entry_of(model().buffers(), index, "buffer");
  if (stored.offset() > 1) {
    if (stored.offset() > bytes_.size() || stored.size() > bytes_.size() - stored.offset())
      throw error("this TFLite model is damaged or cut short");
    return bytes_.slice(stored.offset(), stored.size());
  }
  if (stored.data() == nullptr) return {};
  return bytes_.slice(reinterpret_cast<const std::byte*>(stored.data()->data()) - bytes_.data(), stored.data()->size());
}

rewrite::Tensor ModelFile::contents_of(const Tensor& tensor) {
  if (tensor.sparsity() != nullptr) throw error("sparse tensors are not supported");
  if (tensor.external_buffer() != 0) throw error("tensors that lie in other files are not supported");
  const Type type = type_of(tensor);
  const Bytes stored = buffer(tensor.buffer());
  if (stored.empty() && type.size() > 0) return {};
  const bool is_packed = tensor.element() == Element::I4;
  const auto needed = static_cast<std::size_t>(is_packed ? (type.size() + 1) / 2 : type.bytes());
  if (stored.size() < needed)
    throw error("the file is damaged: {} takes {} bytes, but has {}", to_string(type), needed, stored.size());
  // Tensors that are converted or misaligned get memory of their own.
  spend(needed / kItemsPerByte);
  return is_packed ? unpacked_nibbles(type, stored) : rewrite::Tensor(type, stored.slice(0, needed));
}

Attr ModelFile::grid_of(const Tensor& tensor) {
  const Quantization* given = tensor.quantization();
  if (given == nullptr) return {};
  if (given->scheme() != 0) throw error("scales for blocks, or of a custom kind, are not supported");
  const std::size_t count = count_of(given->scale());
  if (count == 0 || count_of(given->zero_point()) == 0 || !is_integer(dtype_of(tensor.element()))) return {};
  spend(count);
  const std::vector<double> scales(given->scale()->begin(), given->scale()->end());
  if (!std::ranges::all_of(scales, [](double scale) { return std::isfinite(scale) && scale >= 0; }))
    throw error("the file is damaged: a scale is negative or not finite");
  // Converters don't always align these.
  Shape zeros(std::min(count, count_of(given->zero_point())));
  std::memcpy(zeros.data(), given->zero_point()->Data(), zeros.size() * sizeof(std::int64_t));
  if (zeros.size() != count && zeros.size() != 1)
    throw error("the file is damaged: it has {} zero points for {} scales", zeros.size(), count);
  if (count == 1) return std::vector<Attr>{scales.front(), zeros.front()};
  zeros.resize(count, zeros.front());
  // Some converters give a bias the axis of its weight.
  return std::vector<Attr>{scales, zeros, count_of(tensor.shape()) == 1 ? 0 : given->axis()};
}

Opcode opcode_of(const OperatorKind& kind) { return std::max(kind.opcode(), static_cast<Opcode>(kind.short_opcode())); }

}  // namespace rewrite::tflite_file
