#include <unordered_map>

#include <range/v3/view/enumerate.hpp>

#include "ir/op_table.hpp"
#include "ir/support/diagnostic.hpp"
#include "serialize/alignment.hpp"
#include "serialize/tosa/encoding.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {
namespace tosa_file {
namespace {

using Names = std::vector<std::string_view>;

/// An absent list is an empty one.
template <typename T>
std::vector<const T*> tables(const flatbuffers::Vector<flatbuffers::Offset<T>>* list) {
  if (list == nullptr) return {};
  return {list->begin(), list->end()};
}

Names names(const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>* list) {
  Names items;
  for (const flatbuffers::String* name : tables(list)) items.push_back(name->string_view());
  return items;
}

Shape ints(const flatbuffers::Vector<std::int32_t>* list) {
  return list != nullptr ? Shape(list->begin(), list->end()) : Shape();
}

template <typename T>
const T& options_of(const Operator& source) {
  if (source.options() == nullptr || static_cast<Opcode>(source.options_type()) != source.opcode()) {
    throw error("its attributes are missing, or are those of another operator");
  }
  return *static_cast<const T*>(source.options());
}

/// The arguments of one op, gathered by name.
class Arguments {
 public:
  explicit Arguments(const OpDef& op) : op_(op) {
    for (const Param& param : op.params) values_.push_back(param.default_value.value_or(Attr()));
  }

  Attr& operator[](std::string_view param) { return values_[op_.find_param(param).value()]; }
  [[nodiscard]] bool has(std::string_view param) const { return op_.find_param(param).has_value(); }
  [[nodiscard]] bool is_list(std::string_view param) const {
    return op_.params[op_.find_param(param).value()].type.depth > 0;
  }
  void set_padding(const Shape& pairs, std::string_view before = "before", std::string_view after = "after") {
    (*this)[before] = alternate_entries(pairs, 0);
    (*this)[after] = alternate_entries(pairs, 1);
  }
  [[nodiscard]] const std::vector<Attr>& all() const { return values_; }

 private:
  const OpDef& op_;
  std::vector<Attr> values_;
};

class TosaReader {
 public:
  TosaReader(const Bytes& file, const Block& block) : file_(file), block_(block) {}

  Graph read() {
    for (const TensorEntry* entry : tables(block_.tensors())) declare(*entry->name()).tensor = entry;
    for (const ShapeEntry* entry : tables(block_.shapes())) declare(*entry->name()).shape = entry;
    for_each_operator([&](const Operator& source) { survey(source); });
    for (const std::string_view name : names(block_.inputs())) {
      define(name, graph_.add_input(std::string(name), type_of(name)));
    }
    for_each_operator([&](const Operator& source) { add(source); });
    for (const std::string_view name : names(block_.outputs())) graph_.add_output(value_of(name));
    return std::move(graph_);
  }

 private:
  struct Entry {
    const TensorEntry* tensor = nullptr;
    const ShapeEntry* shape = nullptr;
    bool constant = false;
    bool is_unsigned = false;
    ValueId value;
  };

  template <typename Visit>
  void for_each_operator(const Visit& visit) const {
    std::size_t index = 0;
    for (const Operator* source : tables(block_.operators())) {
      try {
        visit(*source);
      } catch (const Error& failure) {
        throw error("operator {}: {}", index, failure.message());
      }
      ++index;
    }
  }

  Entry& declare(const flatbuffers::String& name) {
    const auto [found, is_new] = entries_.try_emplace(name.string_view());
    if (!is_new) throw error("`{}` is declared twice", printable(name.string_view()));
    return found->second;
  }

  Entry& entry(std::string_view name) {
    const auto found = entries_.find(name);
    if (found == entries_.end()) throw error("`{}` is not declared", printable(name));
    return found->second;
  }

  Type type_of(std::string_view name) {
    const Entry& found = entry(name);
    if (found.tensor == nullptr) throw error("`{}` is a shape where a tensor is needed", printable(name));
    const DType dtype = dtype_of(found.tensor->element());
    if (found.is_unsigned && dtype != DType::I8) throw error("unsigned {} is not supported", to_string(dtype));
    return {found.is_unsigned ? DType::U8 : dtype, ints(found.tensor->shape())};
  }

  Bytes shared(const flatbuffers::Vector<std::uint8_t>* data) const {
    if (data == nullptr) return {};
    return file_.slice(reinterpret_cast<const std::byte*>(data->data()) - file_.data(), data->size());
  }

  /// A shape value is an i64 tensor.
  Tensor constant(std::string_view name) {
    const Entry& found = entry(name);
    if (!found.constant) throw error("`{}` must be a constant", printable(name));
    if (found.shape != nullptr) return unpacked(Type(DType::I64, {found.shape->length()}), shared(found.shape->data()));
    return unpacked(type_of(name), shared(found.tensor->data()));
  }

  void define(std::string_view name, ValueId value) {
    Entry& found = entry(name);
    if (found.value || found.constant) throw error("`{}` is written twice", printable(name));
    found.value = value;
  }

  /// A constant joins the graph only once it is used as a tensor.
  ValueId value_of(std::string_view name) {
    Entry& found = entry(name);
    if (!found.value && found.constant && found.tensor != nullptr) found.value = graph_.add_constant(constant(name));
    if (!found.value) throw error("no earlier operator makes the tensor `{}`", printable(name));
    return found.value;
  }

  static bool is_constant(const Operator& source) {
    return source.opcode() == Opcode::Const || source.opcode() == Opcode::ConstShape;
  }

  /// Finds what must be known of a tensor before its first use. Only a rescale tells that one is unsigned.
  void survey(const Operator& source) {
    const Names outputs = names(source.outputs());
    if (!is_constant(source) && encoding_of(source.opcode()) == nullptr) {
      const std::string_view name = EnumNameOpcode(source.opcode());
      throw error("the operator {} is not supported", name.empty() ? "that it uses" : name);
    }
    if (outputs.size() != 1) throw error("it must have one output, but has {}", outputs.size());
    if (is_constant(source)) entry(outputs.front()).constant = true;
    if (source.opcode() != Opcode::Rescale) return;
    const auto& options = options_of<RescaleOptions>(source);
    const Names inputs = names(source.inputs());
    if (options.input_unsigned() && !inputs.empty()) entry(inputs.front()).is_unsigned = true;
    if (options.output_unsigned()) entry(outputs.front()).is_unsigned = true;
  }

  void add(const Operator& source) {
    if (is_constant(source)) return;
    const Encoding& encoding = *encoding_of(source.opcode());
    const std::string_view output = names(source.outputs()).front();
    const Type declared = type_of(output);
    Arguments arguments(*encoding.op);
    const std::vector<Type> operands = read_inputs(names(source.inputs()), encoding, declared, arguments);
    if (arguments.has("dtype")) arguments["dtype"] = declared.dtype();
    if (read_options(source, operands.front(), declared, arguments) != NanMode::Propagate &&
        is_float(operands.front().dtype())) {
      throw error("only operators that propagate NaN are supported");
    }
    ValueId value = graph_.apply(*encoding.op, arguments.all());
    // Our matmul has only the wider of the two results that f16 may have.
    if (source.opcode() == Opcode::Matmul && declared.dtype() == DType::F16 && operands.front().dtype() == DType::F16) {
      value = graph_.apply(builtin_op("tosa.cast"), {value, DType::F16});
    }
    if (graph_.type(value) != declared) {
      throw error("{} makes {}, but `{}` is declared as {}", encoding.op->name, to_string(graph_.type(value)),
                  printable(output), to_string(declared));
    }
    define(output, value);
  }

  /// Returns the types of the operands, of which there is at least one.
  std::vector<Type> read_inputs(const Names& inputs, const Encoding& encoding, Type result, Arguments& arguments) {
    const bool variadic = encoding.opcode == Opcode::Concat;
    if (variadic ? inputs.empty() : inputs.size() != encoding.slots.size()) {
      throw error("{} can't have {} inputs", encoding.op->name, inputs.size());
    }
    std::vector<ValueId> values;
    std::vector<Type> types;
    for (const auto& [i, input] : ranges::views::enumerate(inputs)) {
      const Slot& slot = encoding.slots[variadic ? 0 : i];
      if (slot.kind == Slot::Kind::Operand) {
        values.push_back(value_of(input));
        types.push_back(graph_.type(values.back()));
        arguments[slot.param] = values.back();
      } else {
        read_constant(slot, constant(input), constant_dtype(slot.kind, types, result), arguments);
      }
    }
    if (variadic) arguments[encoding.slots.front().param] = values;
    return types;
  }

  static void read_constant(const Slot& slot, Tensor tensor, DType wanted, Arguments& arguments) {
    if (wanted == DType::U8) tensor = Tensor(tensor.type().with_dtype(wanted), tensor.bytes());
    if (slot.kind != Slot::Kind::Padding && !arguments.is_list(slot.param)) {
      if (tensor.size() != 1)
        throw error("`{}` must have one element, but is {}", slot.param, to_string(tensor.type()));
      const Attr number = tensor.at(0);
      // The zero points of float ops are floats in the file.
      arguments[slot.param] = slot.param != "value" && number.real() == 0 ? Attr(0) : number;
      return;
    }
    Shape items(tensor.size());
    for (std::int64_t i = 0; i < tensor.size(); ++i) items[i] = tensor.at(i).integer();
    if (slot.kind == Slot::Kind::Padding) {
      arguments.set_padding(items);
    } else {
      arguments[slot.param] = items;
    }
  }

  template <typename T>
  static const T& read_window(const Operator& source, Arguments& arguments) {
    const T& options = options_of<T>(source);
    arguments["stride"] = ints(options.stride());
    if constexpr (requires { options.kernel(); }) arguments["kernel"] = ints(options.kernel());
    if constexpr (requires { options.dilation(); }) arguments["dilation"] = ints(options.dilation());
    if (arguments.has("out_before")) {
      arguments.set_padding(ints(options.padding()), "out_before", "out_after");
    } else {
      arguments.set_padding(ints(options.padding()));
    }
    return options;
  }

  static void read_rescale(const RescaleOptions& options, Type input, Type result, Arguments& arguments) {
    if (options.rounding() != Rounding::Single && options.rounding() != Rounding::Double) {
      throw error("only single and double rounding are supported");
    }
    if (options.input_unsigned() != (input.dtype() == DType::U8) ||
        options.output_unsigned() != (result.dtype() == DType::U8)) {
      throw error("a tensor that is signed here and unsigned elsewhere is not supported");
    }
    if (!options.per_channel() && arguments["multipliers"].list().size() != 1) {
      throw error("it has several multipliers, but is not per channel");
    }
    arguments["double_round"] = options.rounding() == Rounding::Double;
  }

  static Symbol mode_of(Sampling sampling) {
    if (sampling != Sampling::Nearest && sampling != Sampling::Bilinear) throw error("its mode is unknown");
    return Symbol(sampling == Sampling::Nearest ? "nearest" : "bilinear");
  }

  /// Returns what the operator does with NaN.
  NanMode read_options(const Operator& source, Type input, Type result, Arguments& arguments) const {
    if (arguments.has("axis")) {
      const auto& options = options_of<AxisOptions>(source);
      arguments["axis"] = options.axis();
      return options.nan_mode() == NanMode::Unknown ? NanMode::Propagate : options.nan_mode();
    }
    switch (source.opcode()) {
      case Opcode::Conv2d:
      case Opcode::Conv3d:
      case Opcode::DepthwiseConv2d: read_window<ConvOptions>(source, arguments); break;
      case Opcode::TransposeConv2d: read_window<TransposedConvOptions>(source, arguments); break;
      case Opcode::AvgPool2d: read_window<AveragePoolOptions>(source, arguments); break;
      case Opcode::MaxPool2d: return read_window<MaxPoolOptions>(source, arguments).nan_mode();
      case Opcode::Maximum:
      case Opcode::Minimum: return options_of<ExtremumOptions>(source).nan_mode();
      case Opcode::ArithmeticRightShift: arguments["round"] = options_of<ShiftOptions>(source).round(); break;
      case Opcode::Transpose: arguments["order"] = ints(options_of<TransposeOptions>(source).order()); break;
      case Opcode::Resize: arguments["mode"] = mode_of(options_of<ResizeOptions>(source).sampling()); break;
      case Opcode::Rescale: read_rescale(options_of<RescaleOptions>(source), input, result, arguments); break;
      case Opcode::Clamp: {
        const auto& options = options_of<ClampOptions>(source);
        arguments["min"] = unpacked(input.with_shape({}), shared(options.low())).at(0);
        arguments["max"] = unpacked(input.with_shape({}), shared(options.high())).at(0);
        return options.nan_mode();
      }
      default: break;
    }
    return NanMode::Propagate;
  }

  const Bytes& file_;
  const Block& block_;
  Graph graph_;
  std::unordered_map<std::string_view, Entry> entries_;
};

const Block& verified_block(const Bytes& bytes) {
  if (!is_tosa(bytes)) throw error("this is not a TOSA file");
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) throw error("a TOSA file is limited to 2 GiB");
  constexpr flatbuffers::uoffset_t kMaxDepth = 16;
  const auto most_tables = static_cast<flatbuffers::uoffset_t>(bytes.size() / sizeof(flatbuffers::uoffset_t));
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(), kMaxDepth,
                                 most_tables);
  if (!VerifyFileBuffer(verifier)) throw error("this TOSA file is damaged or cut short");
  const File& file = *GetFile(bytes.data());
  if (const Version& version = *file.version(); version.major_number() != 1) {
    throw error("this is TOSA {}.{}, and only version 1 can be read", version.major_number(), version.minor_number());
  }
  const auto regions = tables(file.regions());
  if (regions.size() != 1 || tables(regions.front()->blocks()).size() != 1) {
    throw error("a TOSA file must hold exactly one block: control flow is not supported");
  }
  return *regions.front()->blocks()->Get(0);
}

}  // namespace
}  // namespace tosa_file

bool is_tosa(const Bytes& bytes) {
  return bytes.size() >= 2 * sizeof(flatbuffers::uoffset_t) && tosa_file::FileBufferHasIdentifier(bytes.data());
}

Graph read_tosa(const Bytes& bytes, const std::string& name) {
  const Bytes file = aligned_buffer(bytes);
  try {
    return tosa_file::TosaReader(file, tosa_file::verified_block(file)).read();
  } catch (const Error& failure) {
    throw failure.in(name);
  }
}

}  // namespace rewrite
