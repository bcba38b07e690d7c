#include <bit>
#include <map>
#include <unordered_map>

#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"
#include "rwb_generated.h"
#include "serialize/rwb/layout.hpp"
#include "serialize/rwb/rwb.hpp"

namespace rewrite {
namespace {

using flatbuffers::Offset;
using OptionalIndex = flatbuffers::Optional<std::uint32_t>;

/// Half of what a FlatBuffer can hold, which leaves room for what follows the check.
constexpr std::size_t kMaxStructureBytes = std::size_t{1} << 30;

Bytes padding_after(std::uint64_t size) {
  static const Bytes zeros(std::string(rwb::kAlignment, '\0'));
  return zeros.slice(0, rwb::aligned(size) - size);
}

/// Each part of a table is made in a statement of its own: compilers evaluate arguments in different orders.
class RwbWriter {
 public:
  std::vector<Bytes> write(const Program& program) && {
    const auto main = write_graph(program.main);
    std::vector<Offset<rwb::Delegate>> delegates;
    delegates.reserve(program.delegates.size());
    for (const Delegate& delegate : program.delegates) delegates.push_back(write_delegate(delegate));
    const auto delegate_list = builder_.CreateVector(delegates);
    const auto types = builder_.CreateVector(types_);
    const auto tensors = builder_.CreateVectorOfStructs(tensors_);
    const auto origins = builder_.CreateVector(origins_);
    rwb::FinishSizePrefixedProgramBuffer(
        builder_, rwb::CreateProgram(builder_, version_, types, tensors, origins, main, delegate_list));

    const auto buffer = std::make_shared<flatbuffers::DetachedBuffer>(builder_.Release());
    const Bytes structure(buffer, std::as_bytes(std::span(buffer->data(), buffer->size())));
    data_.insert(data_.begin(), {structure, padding_after(structure.size())});
    return std::move(data_);
  }

 private:
  Offset<flatbuffers::String> write_text(std::string_view text) {
    if (text.empty()) return {};
    if (text.size() > rwb::kLongestSharedString) return builder_.CreateString(text.data(), text.size());
    auto [entry, is_new] = strings_.try_emplace(text);
    if (is_new) entry->second = builder_.CreateString(text.data(), text.size());
    return entry->second;
  }

  std::uint32_t index_of(Type type) {
    const auto [entry, is_new] = type_indices_.try_emplace(&type.shape(), types_.size());
    if (is_new) {
      const auto dtype = write_text(to_string(type.dtype()));
      const auto shape = builder_.CreateVector(type.shape());
      types_.push_back(rwb::CreateType(builder_, dtype, shape));
    }
    return entry->second;
  }

  /// A weight that several graphs share is stored once.
  std::uint32_t index_of(const Tensor& tensor) {
    const std::uint32_t type = index_of(tensor.type());
    const void* data = tensor.size() == 0 ? nullptr : tensor.bytes().identity();
    const auto [entry, is_new] = tensor_indices_.try_emplace({data, type}, tensors_.size());
    if (is_new) {
      tensors_.emplace_back(rwb::aligned(data_size_), type);
      data_.insert(data_.end(), {padding_after(data_size_), tensor.bytes()});
      data_size_ = rwb::aligned(data_size_) + tensor.bytes().size();
    }
    return entry->second;
  }

  std::uint32_t index_of(const Origin& origin) {
    const auto [entry, is_new] = origin_indices_.try_emplace(&origin, origins_.size());
    if (is_new) {
      const auto op = write_text(origin.op);
      const auto name = write_text(origin.name);
      const auto module = write_text(origin.module);
      const auto line = write_text(origin.line);
      origins_.push_back(rwb::CreateOrigin(builder_, op, name, module, line));
    }
    return entry->second;
  }

  template <typename T>
  OptionalIndex index_if_any(const T* item) {
    return item != nullptr ? OptionalIndex(index_of(*item)) : flatbuffers::nullopt;
  }

  Offset<rwb::Argument> write_argument(std::string_view parameter, const Attr& attr) {
    using rwb::Kind;
    const auto name = write_text(parameter);
    const auto number = [&](Kind kind, std::int64_t value) { return rwb::CreateArgument(builder_, name, kind, value); };
    const auto text = [&](Kind kind, std::string_view value) {
      return rwb::CreateArgument(builder_, name, kind, 0, write_text(value));
    };
    switch (attr.kind()) {
      case Attr::Kind::None: return number(Kind::None, 0);
      case Attr::Kind::Bool: return number(Kind::Bool, attr.boolean() ? 1 : 0);
      case Attr::Kind::Int: return number(Kind::Int, attr.integer());
      case Attr::Kind::Float: return number(Kind::Float, std::bit_cast<std::int64_t>(attr.real()));
      case Attr::Kind::Value: return number(Kind::Value, numbers_[attr.value()]);
      case Attr::Kind::DType: return text(Kind::DType, to_string(attr.dtype()));
      case Attr::Kind::String: return text(Kind::String, attr.string());
      case Attr::Kind::Region: return rwb::CreateArgument(builder_, name, Kind::Region, 0, {}, {}, write_region(attr));
      case Attr::Kind::List: break;
    }
    std::vector<Offset<rwb::Argument>> items;
    items.reserve(attr.list().size());
    for (const Attr& item : attr.list()) items.push_back(write_argument({}, item));
    return rwb::CreateArgument(builder_, name, Kind::List, 0, {}, builder_.CreateVector(items));
  }

  /// Its values have numbers of their own.
  Offset<rwb::Graph> write_region(const Attr& region) {
    version_ = kRwbVersion;
    IdMap<ValueId, std::uint32_t> outer_numbers = std::exchange(numbers_, {});
    const std::uint32_t outer_count = value_count_;
    const Offset<rwb::Graph> written = write_graph(region.region());
    numbers_ = std::move(outer_numbers);
    value_count_ = outer_count;
    return written;
  }

  Offset<rwb::Node> write_node(const Graph& graph, NodeId node) {
    if (builder_.GetSize() > kMaxStructureBytes) throw error("the graph is past the limit of 1 GiB, weights aside");
    const OpDef& op = graph.op(node);
    std::vector<Offset<rwb::Argument>> arguments(op.params.size());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      arguments[i] = write_argument(op.params[i].name, graph.argument(node, i));
    }
    std::vector<std::uint32_t> results;
    for (const ValueId result : graph.results(node)) {
      results.push_back(index_of(graph.type(result)));
      numbers_[result] = value_count_++;
    }
    const auto name = write_text(op.name);
    const auto argument_list = builder_.CreateVector(arguments);
    const auto result_list = builder_.CreateVector(results);
    const OptionalIndex constant = index_if_any(results.empty() ? nullptr : graph.constant(graph.result(node)));
    const OptionalIndex origin = index_if_any(graph.origin(node));
    const auto rule = write_text(graph.rule(node).text());
    return rwb::CreateNode(builder_, name, argument_list, result_list, constant, origin, rule);
  }

  Offset<rwb::Graph> write_graph(const Graph& graph) {
    value_count_ = 0;
    std::vector<Offset<rwb::Input>> inputs;
    for (const Input& input : graph.inputs()) {
      const auto name = write_text(input.name);
      const std::uint32_t type = index_of(graph.type(input.value));
      inputs.push_back(rwb::CreateInput(builder_, name, type, index_if_any(input.state ? &input.state : nullptr)));
      numbers_[input.value] = value_count_++;
    }
    const OpDef* input_op = &builtin_op("input");
    const OpDef* output_op = &builtin_op("output");
    std::vector<Offset<rwb::Node>> nodes;
    for (const NodeId node : topological_order(graph)) {
      if (&graph.op(node) != input_op && &graph.op(node) != output_op) nodes.push_back(write_node(graph, node));
    }
    std::vector<Offset<rwb::Output>> outputs;
    for (const Output& output : graph.outputs()) {
      outputs.push_back(rwb::CreateOutput(builder_, numbers_[graph.value_of(output)], output.updates));
    }
    return rwb::CreateGraphDirect(builder_, &inputs, &nodes, &outputs);
  }

  Offset<rwb::Delegate> write_delegate(const Delegate& delegate) {
    const auto backend = write_text(delegate.backend);
    const auto graph = write_graph(delegate.graph);
    const Tensor bytes(Type(DType::U8, {std::ssize(delegate.payload)}), delegate.payload);
    const OptionalIndex payload = index_if_any(delegate.payload.empty() ? nullptr : &bytes);
    std::vector<Offset<rwb::CompileSpec>> specs;
    for (const CompileSpec& spec : delegate.compile_specs) {
      const auto key = write_text(spec.key);
      specs.push_back(rwb::CreateCompileSpec(builder_, key, write_text(spec.value)));
    }
    return rwb::CreateDelegate(builder_, backend, graph, payload, builder_.CreateVector(specs));
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::unordered_map<std::string_view, Offset<flatbuffers::String>> strings_;
  std::vector<Offset<rwb::Type>> types_;
  std::unordered_map<const Shape*, std::uint32_t> type_indices_;  ///< types are interned, each with its own shape
  std::vector<rwb::Tensor> tensors_;
  std::map<std::pair<const void*, std::uint32_t>, std::uint32_t> tensor_indices_;
  std::vector<Offset<rwb::Origin>> origins_;
  std::unordered_map<const Origin*, std::uint32_t> origin_indices_;
  std::vector<Bytes> data_;
  std::uint64_t data_size_ = 0;
  IdMap<ValueId, std::uint32_t> numbers_;  ///< in the graph being written
  std::uint32_t value_count_ = 0;
  std::uint32_t version_ = 1;  ///< the oldest that can hold the program
};

}  // namespace

std::vector<Bytes> write_rwb(const Program& program) { return RwbWriter().write(program); }

}  // namespace rewrite
