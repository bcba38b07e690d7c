#include "serialize/pte/method_writer.hpp"

#include "ir/order.hpp"
#include "ir/regions.hpp"
#include "serialize/pte/format.hpp"

namespace rewrite::pte {
namespace {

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

}  // namespace

void MethodWriter::Frame::hold(ValueId value, const Held& held) {
  tensors[value] = held.index;
  storages[value] = held.storage;
}

std::vector<MethodWriter::Held> MethodWriter::Frame::operator[](std::span<const ValueId> values) const {
  std::vector<Held> held;
  for (const ValueId value : values) held.push_back((*this)[value]);
  return held;
}

MethodWriter::MethodWriter(flatbuffers::FlatBufferBuilder& builder, const Graph& main, const MemoryPlan& plan,
                           std::span<const HostKernel> kernels, SharedByMethods& shared)
    : builder_(builder), shared_(shared), values_(builder) {
  for (const HostKernel& kernel : kernels) kernels_.emplace(kernel.op, &kernel);
  Frame frame{main, plan};
  for (const Input& input : main.inputs()) add_input(frame, input);
  add_updates_and_results(frame, add_graph(frame));
}

flatbuffers::Offset<schema::Method> MethodWriter::finish(
    const std::string& name, const std::vector<flatbuffers::Offset<schema::Backend>>& delegates,
    std::int64_t arena_bytes) {
  const std::string arguments = fmt::format("T2#{}#0({},D0())", inputs_.size(), tuple_nesting(inputs_.size()));
  const std::string results = returned_ == 1 ? "$" : tuple_nesting(returned_);
  const auto nesting = schema::CreateNestingDirect(builder_, arguments.c_str(), results.c_str());
  const std::vector sequences{schema::CreateSequenceDirect(builder_, &inputs_, &outputs_, &steps_)};
  const std::vector<std::int64_t> arenas{0, arena_bytes};
  return schema::CreateMethodDirect(builder_, name.c_str(), nesting, &values_.values(), &inputs_, &outputs_, &sequences,
                                    &kernel_names_, &delegates, &arenas);
}

std::vector<std::string> MethodWriter::kernel_names() const {
  std::vector<std::string> names;
  names.reserve(kernel_indices_.size());
  for (const auto& [kernel, index] : kernel_indices_)
    names.push_back(kernel.first + (kernel.second.empty() ? "" : ".") + kernel.second);
  std::ranges::sort(names);
  return names;
}

void MethodWriter::define(Frame& frame, ValueId value, Storage storage, std::string_view name) {
  frame.hold(value, {values_.add_tensor(frame.graph.type(value), storage, name), storage});
}

std::vector<ValueIndex> MethodWriter::define_results(Frame& frame, NodeId node) {
  std::vector<ValueIndex> results;
  for (const ValueId value : frame.graph.results(node)) {
    define(frame, value, {0, frame.plan.offsets.get(value)});
    results.push_back(frame[value].index);
  }
  return results;
}

void MethodWriter::add_input(Frame& frame, const Input& input) {
  const bool loads = input.state && input.state.size() > 0 && shared_.initialized.insert(input.name).second;
  define(frame, input.value,
         {loads ? shared_.tensors.add(input.state.bytes()) : 0, frame.plan.offsets.get(input.value)}, input.name);
  if (!input.state) inputs_.push_back(frame[input.value].index);
}

std::vector<MethodWriter::Held> MethodWriter::add_graph(Frame& frame) {
  for (const NodeId node : frame.plan.order) {
    try {
      add_node(frame, node);
    } catch (const Error& failure) {
      throw failure.with_note("while writing " + describe(frame.graph, node));
    }
    if (builder_.GetSize() > kMaxFlatBufferBytes) throw error("the program's instructions are past the limit of 1 GiB");
  }
  std::vector<Held> outputs;
  for (const Output& output : frame.graph.outputs()) {
    const ValueId value = frame.graph.value_of(output);
    outputs.push_back(frame[value]);
    if (!frame.plan.set_aside.contains(output.node)) continue;
    const Storage aside{0, frame.plan.set_aside.at(output.node)};
    outputs.back() = {values_.add_tensor(frame.graph.type(value), aside), aside};
    add_copies({outputs.back()}, {frame[value]});
  }
  return outputs;
}

void MethodWriter::add_node(Frame& frame, NodeId node) {
  const Graph& graph = frame.graph;
  const std::string& op = graph.op(node).name;
  if (op == "const") {
    // The runtime can't look up a constant in a segment that has no bytes.
    const Bytes& contents = graph.constant(graph.result(node))->bytes();
    define(frame, graph.result(node),
           contents.empty() ? Storage{.arena_offset = 0} : Storage{.data_index = shared_.tensors.add(contents)});
  } else if (op == "view") {
    Storage storage = frame[graph.operands(node).front()].storage;
    if (storage.arena_offset) storage.data_index = 0;  // state is loaded once, through its own tensor
    define(frame, graph.result(node), storage);
  } else if (op == "host.scratch") {
    define_results(frame, node);
  } else if (op == "delegate") {
    add_delegate_call(frame, node);
  } else if (op == "flow.cond") {
    add_cond(frame, node);
  } else if (op == "flow.while") {
    add_while(frame, node);
  } else if (op != "input" && op != "output") {
    add_kernel_call(frame, node);
  }
}

void MethodWriter::add_delegate_call(Frame& frame, NodeId node) {
  std::vector<ValueIndex> arguments;
  for (const ValueId operand : frame.graph.operands(node)) arguments.push_back(frame[operand].index);
  const std::vector<ValueIndex> results = define_results(frame, node);
  arguments.insert(arguments.end(), results.begin(), results.end());
  values_.add_tensor_list(results);  // only for our reader, to tell them from the inputs
  add_call(schema::Action::DelegateCall, static_cast<std::int32_t>(frame.graph.argument(node, "index").integer()),
           arguments);
}

void MethodWriter::add_kernel_call(Frame& frame, NodeId node) {
  const Graph& graph = frame.graph;
  const OpDef& op = graph.op(node);
  const auto found = kernels_.find(&op);
  if (found == kernels_.end()) throw error("the host has no kernel for `{}`", op.name);
  const HostKernel& kernel = *found->second;
  std::vector<ValueIndex> arguments;
  for (std::size_t i = 0; i < op.params.size(); ++i) {
    if (omits(kernel, op.params[i])) continue;
    arguments.push_back(values_.add_argument(graph.argument(node, i), op.params[i].type, frame.tensors));
  }
  if (!kernel.in_place.empty() && graph.type(graph.result(node)).size() > 0) {
    const Held first = frame[graph.operands(node).front()];
    if (first.storage.arena_offset == frame.plan.offsets.get(graph.result(node))) {
      frame.hold(graph.result(node), first);
      arguments.push_back(first.index);
      return add_call(schema::Action::KernelCall, kernel_index(kernel.in_place, ""), arguments);
    }
  }
  std::vector<ValueIndex> results = define_results(frame, node);
  if (takes_channels_last(kernel)) {
    const auto image = [&](ValueId value) {
      return values_.add_channels_last(graph.type(value), frame[value].storage);
    };
    arguments.front() = image(graph.operands(node).front());
    results.front() = image(graph.result(node));
  }
  arguments.insert(arguments.end(), results.begin(), results.end());
  arguments.push_back(results.size() == 1 ? results.front() : values_.add_tensor_list(results));
  add_call(schema::Action::KernelCall, kernel_index(kernel.name, kernel.overload), arguments);
}

std::vector<MethodWriter::Held> MethodWriter::add_region(const Frame& outer, NodeId node, std::size_t which,
                                                         const std::vector<Held>& inputs) {
  Frame frame{*regions_of(outer.graph, node)[which], outer.plan.regions.at(node)[which]};
  for (std::size_t i = 0; i < inputs.size(); ++i) frame.hold(frame.graph.inputs()[i].value, inputs[i]);
  return add_graph(frame);
}

void MethodWriter::add_cond(Frame& frame, NodeId node) {
  const std::span<const ValueId> operands = frame.graph.operands(node);
  define_results(frame, node);
  const std::vector<Held> results = frame[frame.graph.results(node)];
  const std::size_t to_otherwise = reserve_step();
  add_copies(results, add_region(frame, node, 0, frame[operands.subspan(1)]));
  const std::size_t to_end = reserve_step();
  set_jump(to_otherwise, frame[operands.front()].index, steps_.size());
  add_copies(results, add_region(frame, node, 1, frame[operands.subspan(1)]));
  set_jump(to_end, values_.add_scalar(false), steps_.size());
}

void MethodWriter::add_while(Frame& frame, NodeId node) {
  define_results(frame, node);
  const std::vector<Held> carried = frame[frame.graph.results(node)];
  std::vector<Held> inputs = frame[frame.graph.operands(node)];
  add_copies(carried, inputs);
  std::ranges::copy(carried, inputs.begin());
  const std::size_t start = steps_.size();
  const ValueIndex goes_on = add_region(frame, node, 0, inputs).front().index;
  const std::size_t to_end = reserve_step();
  const std::vector<Held> next = add_region(frame, node, 1, inputs);
  for (std::size_t i = 0; i < carried.size(); ++i) {
    if (next[i].storage.arena_offset != carried[i].storage.arena_offset) add_copies({carried[i]}, {next[i]});
  }
  set_jump(reserve_step(), values_.add_scalar(false), start);
  set_jump(to_end, goes_on, steps_.size());
}

void MethodWriter::add_updates_and_results(const Frame& frame, const std::vector<Held>& outputs) {
  std::vector<ValueIndex> returned;
  std::map<std::size_t, Held> updates;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (const std::optional<std::size_t> position = frame.graph.outputs()[i].updates) {
      updates.emplace(*position, outputs[i]);
    } else {
      returned.push_back(outputs[i].index);
    }
  }
  for (const auto& [position, source] : updates) {
    const Input& input = frame.graph.inputs()[position];
    const Held updated = frame[input.value];
    // An input is copied even onto itself, by which our reader knows that it is updated.
    if (!input.state || updated.storage.arena_offset != source.storage.arena_offset) add_copies({updated}, {source});
    if (!input.state) outputs_.push_back(updated.index);
  }
  outputs_.insert(outputs_.end(), returned.begin(), returned.end());
  returned_ = returned.size();
}

void MethodWriter::add_call(schema::Action action, std::int32_t callee, const std::vector<ValueIndex>& arguments) {
  const auto call = schema::CreateCallDirect(builder_, callee, &arguments);
  steps_.push_back(schema::CreateStep(builder_, action, call.Union()));
}

void MethodWriter::add_copies(const std::vector<Held>& to, const std::vector<Held>& from) {
  for (std::size_t i = 0; i < to.size(); ++i) {
    add_call(schema::Action::KernelCall, kernel_index(std::string(kCopyKernel), ""),
             {to[i].index, from[i].index, values_.add_scalar(false), to[i].index});
  }
}

std::size_t MethodWriter::reserve_step() {
  steps_.emplace_back();
  return steps_.size() - 1;
}

void MethodWriter::set_jump(std::size_t step, ValueIndex unless, std::size_t destination) {
  const auto jump = schema::CreateJump(builder_, unless, static_cast<std::int32_t>(destination));
  steps_[step] = schema::CreateStep(builder_, schema::Action::Jump, jump.Union());
}

std::int32_t MethodWriter::kernel_index(const std::string& name, const std::string& overload) {
  const auto [entry, is_new] = kernel_indices_.try_emplace({name, overload}, kernel_names_.size());
  if (is_new) kernel_names_.push_back(schema::CreateKernelNameDirect(builder_, name.c_str(), overload.c_str()));
  return entry->second;
}

}  // namespace rewrite::pte
