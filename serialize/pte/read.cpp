#include <algorithm>
#include <cctype>
#include <map>
#include <unordered_set>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/transform.hpp>

#include "ir/regions.hpp"
#include "serialize/pte/format.hpp"
#include "serialize/pte/jumps.hpp"
#include "serialize/pte/pte.hpp"
#include "serialize/pte/value_reader.hpp"

namespace rewrite::pte {
namespace {

using Indices = std::span<const std::int64_t>;

/// Generous, because many calls of a sound file share one list of ints.
constexpr std::uint64_t kItemsPerFileByte = 16;
/// Takes a tensor, a shape, and the view, which it points at the tensor's memory.
constexpr std::string_view kViewKernel = "executorch_prim::et_view";

bool ends_with(Indices all, Indices last) {
  return all.size() >= last.size() && std::ranges::equal(all.last(last.size()), last);
}

/// `aten::foo` with the overload `out` is `aten.foo.out`.
std::string op_name_of(std::string_view kernel, std::string_view overload) {
  const auto is_word = [](std::string_view word) {
    return !word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) == 0 &&
           std::ranges::all_of(word, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  };
  const std::size_t colons = kernel.find("::");
  if (colons == std::string_view::npos || !is_word(kernel.substr(0, colons)) || !is_word(kernel.substr(colons + 2)) ||
      !(overload.empty() || is_word(overload))) {
    throw error("that is no name of a kernel");
  }
  return fmt::format("{}.{}.{}", kernel.substr(0, colons), kernel.substr(colons + 2),
                     overload.empty() ? "kernel" : overload);
}

/// What the readers of a method's main graph and of its regions share.
struct MethodState {
  MethodSource source;
  const PteContext& context;
  OpTable& ops;
  std::map<std::pair<std::string_view, std::string_view>, const HostKernel*> kernels;
  std::vector<Delegate> delegates;
  std::int64_t newest_value = -1;  ///< the highest index that was written so far
};

/// Turns the instructions of a method, or of a region in it, back into a dataflow graph.
class GraphReader {
 public:
  explicit GraphReader(MethodState& shared, GraphReader* outer = nullptr)
      : shared_(shared),
        graph_(outer != nullptr ? Graph::related_to(outer->graph_) : Graph()),
        memory_(graph_, outer != nullptr ? &outer->memory_ : nullptr),
        values_(shared.source, graph_, memory_) {}

  Program read_method() && {
    const schema::Method& method = shared_.source.method;
    for (std::uint32_t i = 0; i < size_of(method.delegates()); ++i) add_delegate(*method.delegates()->Get(i));
    // Other inputs are numbers that were fixed at export.
    for (const std::int64_t index : values_.indices(method.inputs())) {
      if (!values_.is_tensor(index)) continue;
      input_positions_.emplace(index, graph_.inputs().size());
      memory_.add_input(values_.slot(index));
      shared_.newest_value = std::max(shared_.newest_value, index);
    }
    values_.add_state();
    for (const schema::Sequence* sequence : required(method.sequences(), "instructions")) {
      values_.spend(size_of(sequence->steps()));
      add_all(structure_of(method, required(sequence->steps(), "instructions")));
    }
    add_outputs();
    graph_.erase_unused();
    verify(graph_);
    return {std::move(graph_), std::move(shared_.delegates)};
  }

 private:
  void add_delegate(const schema::Backend& backend) {
    Delegate& delegate = shared_.delegates.emplace_back();
    delegate.backend = copy_of(text_of(backend.id()));
    delegate.payload = shared_.source.file.payload(backend);
    for (std::uint32_t i = 0; i < size_of(backend.options()); ++i) {
      const schema::Option& option = *backend.options()->Get(i);
      delegate.compile_specs.push_back({copy_of(text_of(option.key())), copy_of(text_of(option.value()))});
    }
  }

  std::string copy_of(std::string_view text) {
    values_.spend(text.size());
    return std::string(text);
  }

  void add_all(const Statements& statements) {
    std::vector<std::int64_t> just_copied;
    for (const Statement& each : statements) {
      if (each.step != nullptr) {
        add_step(*each.step);
      } else if (each.repeats) {
        add_loop(each, just_copied);
      } else {
        add_branches(each);
      }
      if (const std::optional<std::int64_t> to =
              each.step != nullptr ? destination_of_copy(*each.step) : std::nullopt) {
        just_copied.push_back(*to);
      } else {
        just_copied.clear();
      }
    }
  }

  /// The region, once it has been read, with these tensors as its results.
  Closure closure_giving(Indices results) && {
    for (const std::int64_t index : results) graph_.add_output(values_.read(index));
    graph_.erase_unused();
    return {std::move(graph_), memory_.captured()};
  }

  void hold_results(NodeId node, Indices results) {
    for (const auto& [i, index] : ranges::views::enumerate(results))
      memory_.write(values_.slot(index), graph_.result(node, i));
  }

  /// The results are the tensors that both branches copy to.
  void add_branches(const Statement& statement) {
    const ValueId predicate = values_.read(statement.condition);
    GraphReader then(shared_, this);
    then.add_all(statement.first);
    GraphReader otherwise(shared_, this);
    otherwise.add_all(statement.second);
    std::vector<std::int64_t> results = then.copied_to_;
    std::erase_if(results, [&](std::int64_t index) { return !otherwise.overwritten_.contains(index); });
    const Closure first = std::move(then).closure_giving(results);
    hold_results(add_cond(graph_, predicate, first, std::move(otherwise).closure_giving(results)), results);
  }

  /// A loop carries the tensors that are copied to just before it.
  void add_loop(const Statement& statement, Indices carried) {
    const auto region = [&](const Statements& statements, Indices results) {
      GraphReader reader(shared_, this);
      for (const std::int64_t index : carried) reader.memory_.add_input(values_.slot(index));
      reader.add_all(statements);
      return std::move(reader).closure_giving(results);
    };
    std::vector<ValueId> initial;
    initial.reserve(carried.size());
    for (const std::int64_t index : carried) initial.push_back(values_.read(index));
    const Closure test = region(statement.first, {&statement.condition, 1});
    hold_results(add_while(graph_, test, region(statement.second, carried), initial), carried);
  }

  [[nodiscard]] const schema::KernelName& kernel_of(const schema::Call& call) const {
    return *item_of(shared_.source.method.kernels(), call.callee(), "kernel");
  }

  [[nodiscard]] std::optional<std::int64_t> destination_of_copy(const schema::Step& step) const {
    const schema::Call* call = step.action_as_KernelCall();
    if (call == nullptr || text_of(kernel_of(*call).name()) != kCopyKernel) return std::nullopt;
    return item_of(call->arguments(), 0, "argument");
  }

  void add_step(const schema::Step& step) {
    if (const schema::Call* call = step.action_as_DelegateCall()) {
      add_delegate_call(call->callee(), values_.indices(call->arguments()));
    } else if (const schema::Call* kernel_call = step.action_as_KernelCall()) {
      const std::string name = copy_of(text_of(kernel_of(*kernel_call).name()));
      const std::string overload = copy_of(text_of(kernel_of(*kernel_call).overload()));
      try {
        add_kernel_call(name, overload, values_.indices(kernel_call->arguments()));
      } catch (const Error& failure) {
        throw failure.with_note("in a call of " + printable(overload.empty() ? name : name + "." + overload));
      }
    } else if (const schema::Move* move = step.action_as_Move()) {
      add_copy(move->to(), move->from(), move->to());
    } else if (step.action_type() != schema::Action::Free) {
      throw error("it has an unknown instruction");
    }
  }

  /// A call doesn't say where a delegate's inputs end. Our files list the outputs in the value that follows them.
  /// In ExecuTorch's the payload may tell. If not, they are the newest values; but so may be a view, which shows in
  /// that its memory awaits a reader.
  std::size_t count_outputs(const Delegate& delegate, Indices arguments) {
    if (arguments.empty()) return 0;
    if (values_.is_tensor_list(arguments.back() + 1)) {
      const std::vector<std::int64_t> listed = values_.tensor_indices(arguments.back() + 1);
      if (ends_with(arguments, listed)) return listed.size();
    }
    if (shared_.context.count_outputs) {
      if (const std::optional<std::size_t> told = shared_.context.count_outputs(delegate.payload, arguments.size()))
        return *told;
    }
    std::size_t count = 1;
    for (; count < arguments.size(); ++count) {
      const std::int64_t index = arguments[arguments.size() - 1 - count];
      const bool is_new = index > shared_.newest_value && index == arguments.back() - static_cast<std::int64_t>(count);
      if (!is_new || values_.is_constant(index) || memory_.is_unread(values_.slot(index))) break;
    }
    return count;
  }

  void add_delegate_call(std::int32_t delegate, Indices all_arguments) {
    (void)item_of(shared_.source.method.delegates(), delegate, "delegate");
    std::vector<std::int64_t> arguments;
    std::ranges::copy_if(all_arguments, std::back_inserter(arguments),
                         [&](std::int64_t index) { return values_.is_tensor(index); });
    const std::size_t inputs = arguments.size() - count_outputs(shared_.delegates[delegate], arguments);
    const Indices outputs = Indices(arguments).subspan(inputs);

    std::vector<ValueId> operands;
    for (const std::int64_t index : Indices(arguments).first(inputs)) operands.push_back(values_.read_stored(index));
    const auto stored_type = [&](std::int64_t index) { return values_.slot(index).stored_type(); };
    const auto types = outputs | ranges::views::transform(stored_type) | ranges::to_vector;
    const NodeId node = graph_.add(builtin_op("delegate"), {delegate, operands}, types);
    for (const auto& [i, index] : ranges::views::enumerate(outputs)) {
      memory_.write_stored(values_.slot(index), graph_.result(node, i));
      shared_.newest_value = std::max(shared_.newest_value, index);
    }
  }

  void add_kernel_call(const std::string& name, const std::string& overload, Indices arguments) {
    if (name == kViewKernel && arguments.size() == 3) return values_.alias(arguments[2], arguments[0]);
    if (name == kCopyKernel && arguments.size() == 4) return add_copy(arguments[0], arguments[1], arguments[3]);
    if (arguments.empty()) throw error("it has no arguments");
    // The last argument is the return value. The tensors in it come before it too, as a list or one by one.
    const std::vector<std::int64_t> outputs = values_.tensor_indices(arguments.back());
    arguments = arguments.first(arguments.size() - 1);
    if (!arguments.empty() && values_.is_tensor_list(arguments.back()) &&
        values_.tensor_indices(arguments.back()) == outputs) {
      arguments = arguments.first(arguments.size() - 1);
    } else if (ends_with(arguments, outputs)) {
      arguments = arguments.first(arguments.size() - outputs.size());
    }

    const auto type_at = [&](std::int64_t index) { return values_.slot(index).type; };
    const auto types = outputs | ranges::views::transform(type_at) | ranges::to_vector;
    const auto listed = shared_.kernels.find({name, overload});
    const HostKernel kernel = listed != shared_.kernels.end()
                                  ? *listed->second
                                  : HostKernel{&undefined_op(op_name_of(name, overload), arguments.size(), types)};
    if (takes_channels_last(kernel)) return add_image_call(kernel, arguments, outputs);
    const NodeId node = graph_.add(*kernel.op, op_arguments(kernel, arguments, types), types);
    for (const auto& [i, index] : ranges::views::enumerate(outputs)) {
      memory_.write(values_.slot(index), graph_.result(node, i));
      shared_.newest_value = std::max(shared_.newest_value, index);
    }
  }

  /// With one channel or one pixel, other dim orders give the same memory.
  [[nodiscard]] Slot image_slot(std::int64_t index) const {
    Slot slot = values_.slot(index);
    if (slot.type.rank() != 4 ||
        !keeps_element_order(slot.stored_type().shape(), permuted(inverse_permutation(slot.dim_order), kChannelsLast)))
      throw error("it takes images with their channels last, but value {} is none", index);
    slot.dim_order = kChannelsLast;
    return slot;
  }

  void add_image_call(const HostKernel& kernel, Indices arguments, Indices outputs) {
    if (outputs.size() != 1) throw error("it has {} results instead of 1", outputs.size());
    const Slot result = image_slot(outputs.front());
    const std::vector types{result.stored_type()};
    memory_.write_stored(result, graph_.result(graph_.add(*kernel.op, op_arguments(kernel, arguments, types), types)));
    shared_.newest_value = std::max(shared_.newest_value, outputs.front());
  }

  Attr given_argument(const HostKernel& kernel, const Param& param, std::int64_t index) {
    if (is_scratch(param)) return graph_.apply(builtin_op("host.scratch"), {values_.slot(index).type.bytes()});
    if (&param != kernel.op->params.data() || !takes_channels_last(kernel)) return values_.argument(index);
    const Type image = image_slot(index).stored_type();
    const ValueId stored = values_.read_stored(index);
    return graph_.type(stored) == image ? stored : graph_.apply(builtin_op("view"), {stored, image.shape()});
  }

  std::vector<Attr> op_arguments(const HostKernel& kernel, Indices given, const std::vector<Type>& results) {
    const std::vector<Param>& params = kernel.op->params;
    const auto expected = std::ranges::count_if(params, [&](const Param& p) { return !omits(kernel, p); });
    if (std::ssize(given) != expected) throw error("it has {} arguments instead of {}", given.size(), expected);
    auto next = given.begin();
    std::vector<Attr> arguments;
    for (const Param& param : params) {
      const bool is_dtype = param.type.is(AttrType::Base::DType);
      if (!omits(kernel, param)) {
        const Attr argument = given_argument(kernel, param, *next++);
        arguments.push_back(is_dtype && argument.is_int() ? dtype_of(argument.integer()) : argument);
      } else if (is_dtype && !results.empty()) {
        arguments.emplace_back(results.front().dtype());
      } else {
        arguments.push_back(param.default_value.value_or(Attr()));
      }
    }
    return arguments;
  }

  const OpDef& undefined_op(const std::string& name, std::size_t arguments, const std::vector<Type>& results) {
    if (const OpDef* known = shared_.ops.find(name)) {
      if (known->infers_types()) throw error("`{}` is not one of the host's kernels", name);
      return *known;
    }
    if (arguments >= kMaxParams) throw error("it has more than {} arguments", kMaxParams - 1);
    OpDef op{.name = name, .vocabulary = Vocabulary::Framework, .returns_list = results.size() != 1};
    for (std::size_t i = 0; i < arguments; ++i) op.params.push_back({.name = fmt::format("arg{}", i)});
    return shared_.ops.declare(std::move(op));
  }

  void add_copy(std::int64_t to, std::int64_t from, std::int64_t returned) {
    const Slot destination = values_.slot(to);
    const ValueId source = values_.read(from);
    if (const Type type = graph_.type(source); type != destination.type) {
      throw error("copying {} into {} is not supported", to_string(type), to_string(destination.type));
    }
    memory_.write(destination, source);
    values_.alias(returned, to);
    if (const std::int64_t owner = values_.owner(to); overwritten_.insert(owner).second) copied_to_.push_back(owner);
  }

  void add_outputs() {
    // An input that the program overwrites is listed once, ahead of the model's own outputs.
    std::vector<std::size_t> updated;
    for (const std::int64_t index : values_.indices(shared_.source.method.outputs())) {
      if (!values_.is_tensor(index)) continue;
      const auto input = input_positions_.find(values_.owner(index));
      if (input != input_positions_.end() && overwritten_.erase(input->first) > 0) {
        updated.push_back(input->second);
      } else {
        graph_.add_output(values_.read(index));
      }
    }
    for (const std::size_t input : updated) memory_.add_update(input);
    memory_.add_state_updates();
  }

  MethodState& shared_;
  Graph graph_;
  Memory memory_;
  ValueReader values_;
  std::unordered_map<std::int64_t, std::size_t> input_positions_;  ///< by value index
  std::unordered_set<std::int64_t> overwritten_;
  std::vector<std::int64_t> copied_to_;  ///< the same, in their order
};

Program read_program(const Bytes& file, OpTable& ops, std::span<const HostKernel> kernels, const PteContext& context) {
  const Container container(file);
  MethodState shared{
      {container, context.named_data, container.method(context.method), file.size() * kItemsPerFileByte}, context, ops};
  for (const HostKernel& kernel : kernels) {
    shared.kernels.try_emplace({kernel.name, kernel.overload}, &kernel);
    if (!kernel.in_place.empty()) shared.kernels.try_emplace({kernel.in_place, ""}, &kernel);
  }
  return GraphReader(shared).read_method();
}

}  // namespace
}  // namespace rewrite::pte

rewrite::Program rewrite::read_pte(const Bytes& file, const std::string& file_name, OpTable& ops,
                                   std::span<const HostKernel> kernels, const PteContext& context) {
  try {
    return pte::read_program(file, ops, kernels, context);
  } catch (const Error& failure) {
    throw failure.in(file_name);
  }
}

std::vector<std::string> rewrite::pte_method_names(const Bytes& file) {
  const pte::Container container(file);
  std::vector<std::string> names;
  for (const pte::schema::Method* method : container.methods()) {
    // One that only returns a number has no arena.
    if (pte::size_of(method->arena_sizes()) > 1) names.emplace_back(pte::text_of(method->name()).substr(0, 1024));
  }
  return names;
}
