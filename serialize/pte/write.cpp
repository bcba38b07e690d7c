#include <cstring>
#include <map>

#include "ir/order.hpp"
#include "ir/support/checked.hpp"
#include "serialize/pte/format.hpp"
#include "serialize/pte/pte.hpp"
#include "serialize/pte/segments.hpp"
#include "serialize/pte/value_writer.hpp"

namespace rewrite::pte {
namespace {

using flatbuffers::Offset;

/// Half of what a FlatBuffer can hold, which leaves room for the tables that are written last.
constexpr std::size_t kMaxFlatBufferBytes = std::size_t{1} << 30;

/// A tuple of tensors, in the notation of ExecuTorch's pytree.
std::string tuple_nesting(std::size_t count) {
  std::string sizes;
  std::string leaves;
  for (std::size_t i = 0; i < count; ++i) {
    sizes += "#1";
    leaves += i == 0 ? "$" : ",$";
  }
  return fmt::format("T{}{}({})", count, sizes, leaves);
}

/// Writes the instructions and values of the main graph, and collects the data of its tensors.
class MethodWriter {
 public:
  MethodWriter(flatbuffers::FlatBufferBuilder& builder, const Graph& graph, const MemoryPlan& plan,
               std::span<const HostKernel> kernels)
      : builder_(builder), graph_(graph), plan_(plan), values_(builder), arena_bytes_(plan.arena_bytes) {
    for (const HostKernel& kernel : kernels) kernels_.emplace(kernel.op, &kernel);
    for (const Input& input : graph.inputs()) add_input(input);
    for (const NodeId node : plan.order) add_node(node);
    add_outputs();
  }

  Offset<schema::Method> finish(const std::vector<Offset<schema::Backend>>& delegates) {
    const std::string arguments = fmt::format("T2#{}#0({},D0())", inputs_.size(), tuple_nesting(inputs_.size()));
    const std::string results = returned_ == 1 ? "$" : tuple_nesting(returned_);
    const auto nesting = schema::CreateNestingDirect(builder_, arguments.c_str(), results.c_str());
    const std::vector sequences{schema::CreateSequenceDirect(builder_, &inputs_, &outputs_, &steps_)};
    const std::vector<std::int64_t> arenas{0, arena_bytes()};
    return schema::CreateMethodDirect(builder_, kMethodName, nesting, &values_.values(), &inputs_, &outputs_,
                                      &sequences, &kernel_names_, &delegates, &arenas);
  }

  /// Never 0, so that even an empty tensor has an address.
  [[nodiscard]] std::int64_t arena_bytes() const { return std::max<std::int64_t>(arena_bytes_, kTensorAlignment); }
  [[nodiscard]] const TensorSegment& constants() const { return constants_; }
  [[nodiscard]] const TensorSegment& state() const { return state_; }

 private:
  ValueIndex define(ValueId value, Storage storage, std::string_view name = {}) {
    owners_[value] = value;
    storages_[value] = storage;
    return tensors_[value] = values_.add_tensor(graph_.type(value), storage, name);
  }

  void add_input(const Input& input) {
    const std::uint32_t initial = input.state && input.state.size() > 0 ? state_.add(input.state.bytes()) : 0;
    const ValueIndex index = define(input.value, {initial, plan_.offsets.get(input.value)}, input.name);
    if (!input.state) inputs_.push_back(index);
  }

  void add_node(NodeId node) {
    const OpDef& op = graph_.op(node);
    try {
      if (op.name == "const") {
        add_constant(graph_.result(node));
      } else if (op.name == "view") {
        add_view(graph_.result(node), graph_.operands(node).front());
      } else if (op.name == "delegate") {
        add_delegate_call(node);
      } else if (op.name != "input" && op.name != "output") {
        add_kernel_call(node);
      }
    } catch (const Error& failure) {
      throw failure.with_note("while writing " + describe(graph_, node));
    }
    if (builder_.GetSize() > kMaxFlatBufferBytes) throw error("the program's instructions are past the limit of 1 GiB");
  }

  void add_constant(ValueId value) {
    // The runtime can't look up a constant in a segment that has no bytes.
    const Bytes& contents = graph_.constant(value)->bytes();
    define(value, contents.empty() ? Storage{.arena_offset = 0} : Storage{.data_index = constants_.add(contents)});
  }

  void add_view(ValueId view, ValueId operand) {
    Storage storage = storages_.get(operand);
    if (storage.arena_offset) storage.data_index = 0;  // state is loaded once, through its own tensor
    define(view, storage);
    owners_[view] = owners_.get(operand);
  }

  std::vector<ValueIndex> define_results(NodeId node) {
    std::vector<ValueIndex> results;
    for (const ValueId value : graph_.results(node)) results.push_back(define(value, {0, plan_.offsets.get(value)}));
    return results;
  }

  void add_delegate_call(NodeId node) {
    std::vector<ValueIndex> arguments;
    for (const ValueId operand : graph_.operands(node)) arguments.push_back(tensors_.get(operand));
    const std::vector<ValueIndex> results = define_results(node);
    arguments.insert(arguments.end(), results.begin(), results.end());
    values_.add_tensor_list(results);  // only for our reader, to tell them from the inputs
    add_step(schema::Action::DelegateCall, static_cast<std::int32_t>(graph_.argument(node, "index").integer()),
             arguments);
  }

  void add_kernel_call(NodeId node) {
    const OpDef& op = graph_.op(node);
    const auto found = kernels_.find(&op);
    if (found == kernels_.end()) throw error("the host has no kernel for `{}`", op.name);
    const HostKernel& kernel = *found->second;
    std::vector<ValueIndex> arguments;
    for (std::size_t i = 0; i < op.params.size(); ++i) {
      if (omits(kernel, op.params[i])) continue;
      arguments.push_back(values_.add_argument(graph_.argument(node, i), op.params[i].type, tensors_));
    }
    const std::vector<ValueIndex> results = define_results(node);
    arguments.insert(arguments.end(), results.begin(), results.end());
    arguments.push_back(results.size() == 1 ? results.front() : values_.add_tensor_list(results));
    add_step(schema::Action::KernelCall, kernel_index(kernel.name, kernel.overload), arguments);
  }

  void add_step(schema::Action action, std::int32_t callee, const std::vector<ValueIndex>& arguments) {
    const auto call = schema::CreateCallDirect(builder_, callee, &arguments);
    steps_.push_back(schema::CreateStep(builder_, action, call.Union()));
  }

  std::int32_t kernel_index(const std::string& name, const std::string& overload) {
    const auto [entry, is_new] = kernel_indices_.try_emplace({name, overload}, kernel_names_.size());
    if (is_new) kernel_names_.push_back(schema::CreateKernelNameDirect(builder_, name.c_str(), overload.c_str()));
    return entry->second;
  }

  void add_copy(ValueIndex to, ValueIndex from) {
    add_step(schema::Action::KernelCall, kernel_index(std::string(kCopyKernel), ""),
             {to, from, values_.add_scalar(false), to});
  }

  /// Copies a value to space past the planned arena, where no update reaches it.
  ValueIndex set_aside(ValueId value) {
    const Type type = graph_.type(value);
    const ValueIndex copy = values_.add_tensor(type, {0, arena_bytes_});
    arena_bytes_ += static_cast<std::int64_t>(aligned(type.bytes(), kTensorAlignment));
    add_copy(copy, tensors_.get(value));
    return copy;
  }

  void add_outputs() {
    IdMap<ValueId, bool> is_updated;
    for (const Output& output : graph_.outputs()) {
      if (output.updates) is_updated[graph_.inputs().at(*output.updates).value] = true;
    }
    std::vector<ValueIndex> returned;
    std::map<std::size_t, ValueIndex> updates;
    for (const Output& output : graph_.outputs()) {
      const ValueId value = graph_.value_of(output);
      const ValueIndex source = is_updated.get(owners_.get(value)) ? set_aside(value) : tensors_.get(value);
      if (output.updates) {
        updates.emplace(*output.updates, source);
      } else {
        returned.push_back(source);
      }
    }
    for (const auto& [position, source] : updates) {
      const Input& input = graph_.inputs()[position];
      add_copy(tensors_.get(input.value), source);
      if (!input.state) outputs_.push_back(tensors_.get(input.value));
    }
    outputs_.insert(outputs_.end(), returned.begin(), returned.end());
    returned_ = returned.size();
  }

  flatbuffers::FlatBufferBuilder& builder_;
  const Graph& graph_;
  const MemoryPlan& plan_;
  std::unordered_map<const OpDef*, const HostKernel*> kernels_;

  ValueWriter values_;
  IdMap<ValueId, ValueIndex> tensors_;
  IdMap<ValueId, Storage> storages_;
  IdMap<ValueId, ValueId> owners_;  ///< the value whose memory a view shares; for any other, itself
  std::int64_t arena_bytes_;
  TensorSegment constants_;
  TensorSegment state_;

  std::vector<Offset<schema::Step>> steps_;
  std::vector<Offset<schema::KernelName>> kernel_names_;
  std::map<std::pair<std::string, std::string>, std::int32_t> kernel_indices_;
  std::vector<ValueIndex> inputs_;
  std::vector<ValueIndex> outputs_;
  std::size_t returned_ = 0;
};

Offset<schema::Method> write_constant_method(flatbuffers::FlatBufferBuilder& builder, const ConstantMethod& constant) {
  ValueWriter values(builder);
  const std::vector<ValueIndex> inputs;
  const std::vector<ValueIndex> outputs{values.add_scalar(constant.value)};
  const std::vector<Offset<schema::Step>> steps;
  const std::vector sequences{schema::CreateSequenceDirect(builder, &inputs, &outputs, &steps)};
  const std::vector<Offset<schema::KernelName>> kernels;
  const std::vector<Offset<schema::Backend>> delegates;
  const std::vector<std::int64_t> arenas{0};
  const auto nesting = schema::CreateNestingDirect(builder, "", "$");
  return schema::CreateMethodDirect(builder, constant.name.c_str(), nesting, &values.values(), &inputs, &outputs,
                                    &sequences, &kernels, &delegates, &arenas);
}

Offset<schema::Backend> write_backend(flatbuffers::FlatBufferBuilder& builder, const Delegate& delegate,
                                      std::uint32_t segment) {
  std::vector<Offset<schema::Option>> options;
  for (const CompileSpec& spec : delegate.compile_specs) {
    const std::vector<std::uint8_t> value(spec.value.begin(), spec.value.end());
    options.push_back(schema::CreateOptionDirect(builder, spec.key.c_str(), &value));
  }
  const auto payload = schema::CreatePayloadPlace(builder, true, segment);
  return schema::CreateBackendDirect(builder, delegate.backend.c_str(), payload, &options);
}

/// The FlatBuffer with the extended header spliced in. All offsets in it are relative, except that of the root.
Bytes with_header(const flatbuffers::FlatBufferBuilder& builder, std::uint64_t segments_bytes) {
  ExtendedHeader header{.flatbuffer_bytes = builder.GetSize() + sizeof(ExtendedHeader)};
  header.segments_start = aligned(header.flatbuffer_bytes, kSegmentAlignment);
  header.segments_bytes = segments_bytes;
  std::string bytes(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  bytes.insert(ExtendedHeader::kOffset, reinterpret_cast<const char*>(&header), sizeof(header));
  const std::uint32_t root = flatbuffers::ReadScalar<std::uint32_t>(builder.GetBufferPointer()) + header.length;
  std::memcpy(bytes.data(), &root, sizeof(root));
  return Bytes(std::move(bytes));
}

WrittenPte write_program(const Program& program, const MemoryPlan& plan, std::span<const HostKernel> kernels,
                         const std::vector<ConstantMethod>& constant_methods) {
  flatbuffers::FlatBufferBuilder builder;
  MethodWriter method(builder, program.main, plan, kernels);

  Parts data;
  std::vector<Offset<schema::Segment>> segments;
  const auto add_segment = [&](const auto& contents) {
    segments.push_back(schema::CreateSegment(builder, data.append(contents, kSegmentAlignment), contents.size()));
    return static_cast<std::uint32_t>(segments.size() - 1);
  };
  const auto add_directory = [&](const TensorSegment& tensors) {
    return schema::CreateTensorDirectoryDirect(builder, add_segment(tensors.data()), &tensors.offsets());
  };
  const auto constants = add_directory(method.constants());
  std::vector<Offset<schema::TensorDirectory>> state;
  if (method.state().data().size() > 0) state.push_back(add_directory(method.state()));
  std::vector<Offset<schema::Backend>> delegates;
  delegates.reserve(program.delegates.size());
  for (const Delegate& delegate : program.delegates) {
    delegates.push_back(write_backend(builder, delegate, add_segment(delegate.payload)));
  }

  std::vector methods{method.finish(delegates)};
  for (const ConstantMethod& each : constant_methods) methods.push_back(write_constant_method(builder, each));
  const std::vector<Offset<schema::Blob>> nothing_inline;
  schema::FinishFileBuffer(builder, schema::CreateFileDirect(builder, 0, &methods, &nothing_inline, &nothing_inline,
                                                             &segments, constants, &state));
  Parts file;
  file.append(with_header(builder, data.size()), 1);
  file.append(data, kSegmentAlignment);
  return {file.parts(), method.arena_bytes()};
}

}  // namespace
}  // namespace rewrite::pte

rewrite::WrittenPte rewrite::write_pte(const Program& program, const MemoryPlan& plan,
                                       std::span<const HostKernel> kernels,
                                       const std::vector<ConstantMethod>& constants) {
  return pte::write_program(program, plan, kernels, constants);
}
