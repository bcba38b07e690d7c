#include <algorithm>
#include <array>
#include <stdexcept>
#include <unordered_map>

#include <flatbuffers/idl.h>

#include "serialize/tflite/listing.hpp"
#include "serialize/tflite/options.hpp"

namespace rewrite::tflite_file {
namespace {

using flatbuffers::Offset;

/// A FlatBuffer ends at 2 GiB, and this leaves room for the tables.
constexpr std::size_t kMostWrittenBytes = std::size_t{15} << 27;
constexpr std::size_t kDataAlignment = 16;
/// The FlexBuffer that holds the integer 1, which tells the kernel that the operator is for an Ethos-U.
constexpr std::array<std::uint8_t, 3> kDriverOptions{1, 4, 1};

Options table_for(Opcode opcode) {
  switch (opcode) {
    case Opcode::ADD: return Options::Add;
    case Opcode::SUB: return Options::Sub;
    case Opcode::MUL: return Options::Mul;
    case Opcode::DIV: return Options::Div;
    case Opcode::CONV_2D: return Options::ConvOptions;
    case Opcode::DEPTHWISE_CONV_2D: return Options::DepthwiseOptions;
    case Opcode::FULLY_CONNECTED: return Options::DenseOptions;
    case Opcode::BATCH_MATMUL: return Options::MatmulOptions;
    case Opcode::AVERAGE_POOL_2D:
    case Opcode::MAX_POOL_2D: return Options::PoolOptions;
    case Opcode::RESIZE_BILINEAR: return Options::BilinearOptions;
    case Opcode::SOFTMAX: return Options::SoftmaxOptions;
    case Opcode::SUM:
    case Opcode::MEAN:
    case Opcode::REDUCE_MAX:
    case Opcode::REDUCE_MIN: return Options::ReduceOptions;
    case Opcode::ARG_MAX: return Options::ArgMaxOptions;
    case Opcode::CUMSUM: return Options::CumsumOptions;
    case Opcode::CONCATENATION: return Options::ConcatOptions;
    case Opcode::GATHER: return Options::GatherOptions;
    case Opcode::STRIDED_SLICE: return Options::SliceOptions;
    case Opcode::IF: return Options::IfOptions;
    case Opcode::WHILE: return Options::WhileOptions;
    case Opcode::CALL_ONCE: return Options::CallOnceOptions;
    case Opcode::VAR_HANDLE: return Options::HandleOptions;
    default: return Options::NONE;
  }
}

Opcode opcode_named(const std::string& name) {
  if (name == micro::kDriverOperator) return Opcode::CUSTOM;
  for (const Opcode opcode : EnumValuesOpcode()) {
    if (name == EnumNameOpcode(opcode)) return opcode;
  }
  throw error("TFLite has no builtin operator {}", name);
}

Element element_of(const micro::Slot& slot) {
  if (slot.is_handle) return Element::Resource;
  switch (slot.type.dtype()) {
    case DType::Bool: return Element::Bool;
    case DType::U8: return Element::U8;
    case DType::I8: return Element::I8;
    case DType::I16: return Element::I16;
    case DType::I32: return Element::I32;
    case DType::I64: return Element::I64;
    case DType::F16: return Element::F16;
    case DType::F32: return Element::F32;
    case DType::F64: return Element::F64;
    default: throw error("TFLite Micro has no tensors of {}", to_string(slot.type.dtype()));
  }
}

class FileWriter {
 public:
  Bytes write(const micro::Listing& listing) && {
    buffers_.push_back(CreateBuffer(builder_));
    std::vector<Offset<Subgraph>> subgraphs;
    std::vector<std::int32_t> plan{0, static_cast<std::int32_t>(listing.size()), 0};
    for (const micro::Routine& routine : listing) {
      subgraphs.push_back(add_subgraph(routine, subgraphs.empty() ? "main" : fmt::format("part_{}", subgraphs.size())));
      for (const micro::Slot& slot : routine.slots) plan.push_back(static_cast<std::int32_t>(slot.offset));
    }
    plan[micro::kPlanHeaderWords - 1] = static_cast<std::int32_t>(plan.size() - micro::kPlanHeaderWords);
    const std::uint32_t planned = add_buffer(Bytes({}, std::as_bytes(std::span(plan))));
    const std::vector metadata{CreateMetadataDirect(builder_, std::string(micro::kPlanMetadata).c_str(), planned)};
    FinishModelBuffer(builder_, CreateModelDirect(builder_, kFormatVersion, &kinds_, &subgraphs, "Written by rewrite",
                                                  &buffers_, nullptr, &metadata));
    return Bytes(std::string(reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()));
  }

 private:
  struct BytesHash {
    std::size_t operator()(const Bytes& bytes) const { return bytes.fingerprint(); }
  };

  Offset<Subgraph> add_subgraph(const micro::Routine& routine, const std::string& name) {
    std::vector<Offset<Tensor>> tensors;
    tensors.reserve(routine.slots.size());
    for (const micro::Slot& slot : routine.slots) tensors.push_back(add_tensor(slot));
    std::vector<Offset<Operator>> operators;
    operators.reserve(routine.steps.size());
    for (const micro::Step& step : routine.steps) operators.push_back(add_step(step));
    return CreateSubgraphDirect(builder_, &tensors, &routine.inputs, &routine.outputs, &operators, name.c_str());
  }

  void require_room(std::size_t more) const {
    if (builder_.GetSize() + more > kMostWrittenBytes)
      throw error("the program is past the limit of 1.875 GiB for a .tflite");
  }

  std::uint32_t add_buffer(const Bytes& contents) {
    if (contents.empty()) return 0;
    require_room(contents.size());
    const auto [known, is_new] = buffer_indices_.try_emplace(contents, buffers_.size());
    if (!is_new) return known->second;
    builder_.ForceVectorAlignment(contents.size(), 1, kDataAlignment);
    const auto data = builder_.CreateVector(reinterpret_cast<const std::uint8_t*>(contents.data()), contents.size());
    buffers_.push_back(CreateBuffer(builder_, data));
    return known->second;
  }

  Offset<Quantization> add_grid(const Attr& grid) {
    if (grid.is_none()) return {};
    const auto& parts = grid.list();
    const bool is_by_axis = parts[0].is_list();
    const std::vector<double> exact = is_by_axis ? parts[0].reals() : std::vector{parts[0].real()};
    const std::vector<float> scales(exact.begin(), exact.end());
    const Shape zeros = is_by_axis ? parts[1].integers() : Shape{parts[1].integer()};
    return CreateQuantizationDirect(builder_, nullptr, nullptr, &scales, &zeros, 0, {},
                                    is_by_axis ? static_cast<std::int32_t>(parts[2].integer()) : 0);
  }

  Offset<Tensor> add_tensor(const micro::Slot& slot) {
    const Shape& shape = slot.type.shape();
    if (slot.type.bytes() > INT32_MAX || std::ranges::any_of(shape, [](std::int64_t n) { return n > INT32_MAX; }))
      throw error("{} is past the limit of 2 GiB for a tensor of a .tflite", to_string(slot.type));
    require_room(slot.name.size());
    const std::uint32_t buffer = add_buffer(slot.contents.value_or(Bytes()));
    const auto sizes = builder_.CreateVector(std::vector<std::int32_t>(shape.begin(), shape.end()));
    const auto name = builder_.CreateSharedString(slot.name);
    return CreateTensor(builder_, sizes, element_of(slot), buffer, name, add_grid(slot.grid));
  }

  std::uint32_t kind_index(Opcode opcode) {
    const auto [known, is_new] = kind_indices_.try_emplace(opcode, kinds_.size());
    if (is_new) {
      const int version = opcode == Opcode::BROADCAST_TO ? 2 : 1;  // it has no version 1
      const std::string custom(micro::kDriverOperator);
      kinds_.push_back(CreateOperatorKindDirect(builder_, static_cast<std::int8_t>(std::min(opcode, Opcode::RESERVED)),
                                                opcode == Opcode::CUSTOM ? custom.c_str() : nullptr, version, opcode));
    }
    return known->second;
  }

  void add_field(const flatbuffers::Value& field, const Attr& value) {
    const auto add = [&]<typename T>(T given) {
      builder_.AddElement<T>(field.offset, given, static_cast<T>(std::stod(field.constant)));
    };
    switch (field.type.base_type) {
      case flatbuffers::BASE_TYPE_BOOL: return add(static_cast<std::uint8_t>(value.boolean()));
      case flatbuffers::BASE_TYPE_INT: return add(static_cast<std::int32_t>(value.integer()));
      case flatbuffers::BASE_TYPE_FLOAT: return add(static_cast<float>(value.real()));
      case flatbuffers::BASE_TYPE_CHAR: {
        const flatbuffers::EnumVal* known = field.type.enum_def->Lookup(std::string(value.string()));
        if (known == nullptr) throw error("TFLite has no {} {}", field.type.enum_def->name, to_string(value));
        return add(static_cast<std::int8_t>(known->GetAsInt64()));
      }
      default: throw std::logic_error("an option has a type that the writer lacks");
    }
  }

  /// The inverse of `options_of`.
  Offset<void> add_options(Options table, const NamedAttrs& given) {
    if (table == Options::NONE) return {};
    if (table == Options::HandleOptions)
      return CreateHandleOptionsDirect(builder_, "", std::string(given.at("name").string()).c_str()).Union();
    const flatbuffers::EnumVal* member = tables_of_options().ReverseLookup(static_cast<std::int64_t>(table));
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const flatbuffers::FieldDef* field : member->union_type.struct_def->fields.vec) {
      if (const auto found = given.find(field->name); found != given.end()) add_field(field->value, found->second);
    }
    return builder_.EndTable(start);
  }

  Offset<Operator> add_step(const micro::Step& step) {
    require_room(0);
    const Opcode opcode = opcode_named(step.opcode);
    const std::uint32_t kind = kind_index(opcode);
    const Offset<void> options = add_options(table_for(opcode), step.options);
    const std::vector<std::uint8_t> custom(kDriverOptions.begin(), kDriverOptions.end());
    return CreateOperatorDirect(builder_, kind, &step.inputs, &step.outputs, table_for(opcode), options,
                                opcode == Opcode::CUSTOM ? &custom : nullptr);
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Offset<Buffer>> buffers_;
  std::unordered_map<Bytes, std::uint32_t, BytesHash> buffer_indices_;
  std::vector<Offset<OperatorKind>> kinds_;
  std::map<Opcode, std::uint32_t> kind_indices_;
};

}  // namespace
}  // namespace rewrite::tflite_file

rewrite::Bytes rewrite::micro::write_tflite(const Listing& listing) { return tflite_file::FileWriter().write(listing); }
