#include <algorithm>
#include <cctype>
#include <cstring>
#include <unordered_map>
#include <unordered_set>

#include "ir/ops/tosa.hpp"
#include "ir/order.hpp"
#include "ir/support/checked.hpp"
#include "ir/support/diagnostic.hpp"
#include "serialize/tosa/encoding.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {
namespace tosa_file {
namespace {

using flatbuffers::Offset;
using Name = Offset<flatbuffers::String>;

/// FlatBuffers' offsets have 31 bits. The margin is for the small tables that are not counted ahead.
constexpr std::size_t kMaxFileBytes = (std::size_t{1} << 31) - (std::size_t{1} << 20);
constexpr std::size_t kDataAlignment = 8;
/// Constants of this size or more are not copied into the builder.
constexpr std::size_t kLeastAppendedBytes = 4096;

void require_room(std::size_t bytes) {
  if (bytes <= kMaxFileBytes) return;
  throw error("the graph needs at least {} bytes, and a TOSA file is limited to 2 GiB", bytes)
      .with_help("quantize the model, or export it in parts");
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

/// A number or a list of them, as a tensor of rank 1.
Tensor tensor_of(const Attr& numbers, DType dtype) {
  if (!numbers.is_list()) return Tensor::filled(Type(dtype, {1}), numbers);
  Tensor tensor = Tensor::allocate(Type(dtype, {std::ssize(numbers.list())}));
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, numbers.list()[i]);
  return tensor;
}

class TosaWriter {
 public:
  TosaWriter(const Graph& graph, std::size_t expected_bytes) : graph_(graph), builder_(expected_bytes) {}

  Bytes write(const std::vector<NodeId>& order) {
    std::vector<Name> inputs;
    std::unordered_set<std::string_view> taken;
    for (const Input& input : graph_.inputs()) {
      if (input.state) throw error("a TOSA file can't hold `{}`, which the model updates", printable(input.name));
      const bool keep = is_plain_name(input.name) && taken.insert(input.name).second;
      inputs.push_back(keep ? builder_.CreateString(input.name) : new_name());
      names_[input.value] = inputs.back();
      declare(inputs.back(), graph_.type(input.value));
    }
    for (const NodeId node : std::span(order).subspan(inputs.size())) {
      if (graph_.op(node).name != "output") add_node(node);
      operator_nodes_.resize(operators_.size(), node);
    }
    std::vector<Name> outputs;
    outputs.reserve(graph_.outputs().size());
    for (const Output& output : graph_.outputs()) outputs.push_back(names_[graph_.value_of(output)]);
    return finish(inputs, outputs);
  }

  [[nodiscard]] const std::vector<NodeId>& operator_nodes() const { return operator_nodes_; }

 private:
  /// The dot keeps these apart from the names of inputs.
  Name new_name() { return builder_.CreateString(fmt::format("t.{}", name_count_++)); }

  template <typename T>
  Offset<flatbuffers::Vector<T>> list(const std::vector<T>& items) {
    require_room(builder_.GetSize() + (items.size() * sizeof(T)));
    return builder_.CreateVector(items);
  }

  Offset<flatbuffers::Vector<std::int32_t>> ints(const Shape& items) {
    return list(std::vector<std::int32_t>(items.begin(), items.end()));
  }

  Offset<flatbuffers::Vector<std::uint8_t>> data(const Tensor& tensor) {
    const Bytes bytes = packed(tensor);
    require_room(builder_.GetSize() + bytes.size());
    builder_.ForceVectorAlignment(bytes.size(), 1, kDataAlignment);
    return builder_.CreateVector(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  }

  void declare(Name name, Type type, Offset<flatbuffers::Vector<std::uint8_t>> contents = {}) {
    if (std::ranges::any_of(type.shape(), [](std::int64_t size) { return size < 1 || size > INT32_MAX; })) {
      throw error("TOSA has no tensors of the shape {}", to_string(type.shape()));
    }
    tensors_.push_back(CreateTensorEntry(builder_, name, ints(type.shape()), element_of(type.dtype()), contents));
  }

  Name add_operator(Opcode opcode, Offset<void> options, const std::vector<Name>& inputs) {
    const Name name = new_name();
    const auto input_list = list(inputs);
    const auto output_list = list(std::vector{name});
    operators_.push_back(
        CreateOperator(builder_, opcode, static_cast<Options>(opcode), options, input_list, output_list));
    return name;
  }

  Offset<void> no_options() { return builder_.EndTable(builder_.StartTable()); }

  Name add_constant(const Tensor& tensor) {
    const Name name = add_operator(Opcode::Const, no_options(), {});
    const bool is_appended = tensor.bytes().size() >= kLeastAppendedBytes;
    if (is_appended) appended_.push_back({tensors_.size(), packed(tensor)});
    declare(name, tensor.type(), is_appended ? builder_.CreateVector(std::vector<std::uint8_t>()) : data(tensor));
    return name;
  }

  /// Equal ones are written once. A shape value is given as an i64 tensor.
  Name add_attribute_constant(const Tensor& tensor) {
    Name& name = attribute_constants_[to_string(tensor.type()).append(tensor.bytes().text())];
    if (!name.IsNull()) return name;
    if (tensor.dtype() != DType::I64) return name = add_constant(tensor);
    name = add_operator(Opcode::ConstShape, no_options(), {});
    shapes_.push_back(CreateShapeEntry(builder_, name, static_cast<std::uint32_t>(tensor.size()), data(tensor)));
    return name;
  }

  static Shape padding(const Call& call, std::string_view before = "before", std::string_view after = "after") {
    return interleaved(call[before].integers(), call[after].integers());
  }

  static Tensor slot_constant(const Slot& slot, const Call& call, Type result) {
    if (slot.kind == Slot::Kind::Padding) return tensor_of(padding(call), DType::I64);
    if (slot.kind == Slot::Kind::Sizes) return tensor_of(call[slot.param], DType::I64);
    return tensor_of(call[slot.param], constant_dtype(slot.kind, call.operand_types, result));
  }

  void add_node(NodeId node) {
    const OpDef& op = graph_.op(node);
    const Encoding* encoding = encoding_of(op);
    if (encoding == nullptr && op.name != "const") {
      throw error("a TOSA file can't hold `{}`, which is no TOSA operator", op.name)
          .with_help("compile the model for a TOSA target");
    }
    const ValueId value = graph_.result(node);
    if (const Tensor* constant = graph_.constant(value)) {
      names_[value] = add_constant(*constant);
      return;
    }
    const std::vector<Type>& operand_types = graph_.operand_types(node);
    const Call call{op, graph_.stored_arguments(node), operand_types};
    const Type result = graph_.type(value);
    std::vector<Name> inputs;
    for (const ValueId operand : graph_.operands(node)) inputs.push_back(names_[operand]);
    for (const Slot& slot : encoding->slots) {
      if (slot.kind != Slot::Kind::Operand) inputs.push_back(add_attribute_constant(slot_constant(slot, call, result)));
    }
    const Name name = add_operator(encoding->opcode, options(encoding->opcode, call), inputs);
    declare(name, result);
    names_[value] = name;
  }

  /// Lists are made one statement at a time, because compilers differ in the order in which they evaluate arguments.
  Offset<void> window_options(Opcode opcode, const Call& call) {
    const Element accumulator = element_of(tosa_accumulator(call.type("x").dtype()));
    const auto stride = ints(call["stride"].integers());
    if (opcode == Opcode::TransposeConv2d) {
      const auto pairs = ints(padding(call, "out_before", "out_after"));
      return CreateTransposedConvOptions(builder_, pairs, stride, false, accumulator).Union();
    }
    const auto pairs = ints(padding(call));
    if (opcode != Opcode::AvgPool2d && opcode != Opcode::MaxPool2d) {
      return CreateConvOptions(builder_, pairs, stride, ints(call["dilation"].integers()), false, accumulator).Union();
    }
    const auto kernel = ints(call["kernel"].integers());
    if (opcode == Opcode::MaxPool2d)
      return CreateMaxPoolOptions(builder_, kernel, stride, pairs, NanMode::Propagate).Union();
    // A pool has no products, so i16 sums fit in i32.
    return CreateAveragePoolOptions(builder_, kernel, stride, pairs,
                                    accumulator == Element::I48 ? Element::I32 : accumulator)
        .Union();
  }

  Offset<void> clamp_options(const Call& call) {
    const auto [min, max] = tosa_clamp_bounds(call);
    const auto low = data(tensor_of(min, call.type("x").dtype()));
    const auto high = data(tensor_of(max, call.type("x").dtype()));
    return CreateClampOptions(builder_, low, high, NanMode::Propagate).Union();
  }

  Offset<void> rescale_options(const Call& call) {
    const DType from = call.type("x").dtype();
    const Rounding rounding = call["double_round"].boolean() ? Rounding::Double : Rounding::Single;
    return CreateRescaleOptions(builder_, from != DType::I48, rounding, call["multipliers"].list().size() > 1,
                                from == DType::U8, call["dtype"].dtype() == DType::U8)
        .Union();
  }

  Offset<void> options(Opcode opcode, const Call& call) {
    if (call.op.find_param("stride")) return window_options(opcode, call);
    if (call.op.find_param("axis")) {
      const bool compares = opcode == Opcode::Argmax || opcode == Opcode::ReduceMax || opcode == Opcode::ReduceMin;
      const auto axis = static_cast<std::int32_t>(call["axis"].integer());
      return CreateAxisOptions(builder_, axis, compares ? NanMode::Propagate : NanMode::Unknown).Union();
    }
    switch (opcode) {
      case Opcode::Clamp: return clamp_options(call);
      case Opcode::Rescale: return rescale_options(call);
      case Opcode::ArithmeticRightShift: return CreateShiftOptions(builder_, call["round"].boolean()).Union();
      case Opcode::Maximum:
      case Opcode::Minimum: return CreateExtremumOptions(builder_, NanMode::Propagate).Union();
      case Opcode::Transpose: return CreateTransposeOptions(builder_, ints(call["order"].integers())).Union();
      case Opcode::Resize:
        return CreateResizeOptions(builder_,
                                   call["mode"].string() == "nearest" ? Sampling::Nearest : Sampling::Bilinear)
            .Union();
      default: return no_options();
    }
  }

  Bytes finish(const std::vector<Name>& inputs, const std::vector<Name>& outputs) {
    const Name main = builder_.CreateString("main");
    const auto operator_list = list(operators_);
    const auto tensor_list = list(tensors_);
    const auto input_list = list(inputs);
    const auto output_list = list(outputs);
    const auto block = CreateBlock(builder_, main, operator_list, tensor_list, input_list, output_list, list(shapes_));
    const auto regions = list(std::vector{CreateRegion(builder_, main, list(std::vector{block}))});
    FinishFileBuffer(builder_, CreateFile(builder_, CreateVersion(builder_, 1, 0, 0, false), regions));
    auto buffer = std::make_shared<flatbuffers::DetachedBuffer>(builder_.Release());
    std::vector<Bytes> parts{{buffer, std::as_bytes(std::span(buffer->data(), buffer->size()))}};
    append_constants(*buffer, parts);
    return Bytes::joined(std::move(parts));
  }

  /// A vector may lie anywhere after the table that names it, so the large ones follow all tables, shared and not
  /// copied. Until here, their tables point to empty vectors.
  void append_constants(flatbuffers::DetachedBuffer& tables, std::vector<Bytes>& parts) const {
    using Length = flatbuffers::uoffset_t;
    const auto& entries = *GetFile(tables.data())->regions()->Get(0)->blocks()->Get(0)->tensors();
    std::size_t end = tables.size();
    for (const auto& [entry, contents] : appended_) {
      const std::size_t start = aligned(end + sizeof(Length), kDataAlignment);
      require_room(start + contents.size());
      const auto* table = reinterpret_cast<const flatbuffers::Table*>(entries.Get(static_cast<Length>(entry)));
      const std::size_t field = table->GetAddressOf(TensorEntry::VT_DATA) - tables.data();
      flatbuffers::WriteScalar(tables.data() + field, static_cast<Length>(start - sizeof(Length) - field));
      std::string prefix(start - end, '\0');
      const Length length = flatbuffers::EndianScalar(static_cast<Length>(contents.size()));
      std::memcpy(prefix.data() + prefix.size() - sizeof length, &length, sizeof length);
      parts.emplace_back(std::move(prefix));
      parts.push_back(contents);
      end = start + contents.size();
    }
  }

  struct Appended {
    std::size_t entry;  ///< among `tensors_`
    Bytes contents;
  };

  const Graph& graph_;
  flatbuffers::FlatBufferBuilder builder_;
  IdMap<ValueId, Name> names_;
  std::unordered_map<std::string, Name> attribute_constants_;  ///< by type and contents
  std::vector<Offset<Operator>> operators_;
  std::vector<NodeId> operator_nodes_;
  std::vector<Offset<TensorEntry>> tensors_;
  std::vector<Offset<ShapeEntry>> shapes_;
  std::vector<Appended> appended_;
  std::size_t name_count_ = 0;
};

}  // namespace
}  // namespace tosa_file

Bytes write_tosa(const Graph& graph) {
  // Weights are counted first, to refuse before any work is done.
  constexpr std::size_t kBytesPerNode = 256;
  const std::vector<NodeId> order = topological_order(graph);
  std::size_t weight_bytes = 0;
  for (const NodeId node : order) {
    const Tensor* constant = graph.result_count(node) == 1 ? graph.constant(graph.result(node)) : nullptr;
    if (constant != nullptr) weight_bytes += constant->bytes().size();
  }
  tosa_file::require_room(weight_bytes);
  return tosa_file::TosaWriter(graph, order.size() * kBytesPerNode).write(order);
}

std::vector<NodeId> nodes_of_tosa_operators(const Graph& graph) {
  tosa_file::TosaWriter writer(graph, 0);
  writer.write(topological_order(graph));
  return writer.operator_nodes();
}

}  // namespace rewrite
