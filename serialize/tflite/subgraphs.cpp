#include "serialize/tflite/subgraphs.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "ir/eval/evaluate.hpp"
#include "ir/regions.hpp"
#include "serialize/tflite/driver_calls.hpp"
#include "serialize/tflite/listing.hpp"
#include "serialize/tflite/operators.hpp"
#include "serialize/within.hpp"

namespace rewrite::tflite_file {
namespace {

/// These decide what runs and what is kept, and compute nothing.
constexpr std::array kStructuralOpcodes{Opcode::IF,         Opcode::WHILE,         Opcode::CALL_ONCE,
                                        Opcode::VAR_HANDLE, Opcode::READ_VARIABLE, Opcode::ASSIGN_VARIABLE};
constexpr std::int64_t kMostStateBytes = std::int64_t{1} << 28;
/// Of `ModelFile::spend`, for a node.
constexpr std::size_t kItemsPerOperator = 16;

/// What a tensor of the file holds: a value, or the name of a piece of state.
struct Slot {
  ValueId value;
  std::string state;
};

/// What the subgraphs of one method share.
struct Context {
  ModelFile& file;
  const OpTable& ops;
  std::vector<StoredCall>& calls;
  std::map<std::string, rewrite::Tensor> initial_state;
  std::int64_t state_bytes = 0;
  std::vector<std::int64_t> callers;  ///< the subgraphs that are being read
};

/// Reads one call of a subgraph. Each piece of state that it touches becomes a further input of its graph.
class SubgraphReader {
 public:
  enum class Role : std::uint8_t { Method, Region, Initializer };

  SubgraphReader(Context& context, std::int64_t index, Graph graph, Role role)
      : context_(context),
        file_(context.file),
        index_(index),
        stored_(file_.subgraph(index)),
        graph_(std::move(graph)),
        role_(role) {}

  Graph method(const PortNames& names) && {
    std::set<std::string> taken;
    for (const std::int64_t index : file_.numbers(stored_.inputs())) {
      std::string name = names.contains(index) ? names.at(index) : file_.text(tensor(index).name());
      // A tensor that was cut out of a larger model lists the layers that made it.
      if (name.empty() || name.find(';') != std::string::npos || taken.contains(name))
        name = fmt::format("input_{}", graph_.inputs().size());
      while (!taken.insert(name).second) name += '_';
      slots_[index] = {graph_.add_input(name, file_.type_of(tensor(index)))};
    }
    read_operators();
    for (const std::int64_t index : file_.numbers(stored_.outputs())) graph_.add_output(value_of(index));
    for (std::size_t i = taken.size(); i < graph_.inputs().size(); ++i) {
      const Input& input = graph_.inputs()[i];
      if (input.state && state_.at(input.name) != input.value) graph_.add_output(state_.at(input.name), i);
    }
    return std::move(graph_);
  }

  void initialize() && {
    read_operators();
    for (const auto& [name, value] : state_) context_.initial_state[name] = evaluate_constant(graph_, value);
  }

 private:
  [[nodiscard]] const Tensor& tensor(std::int64_t index) const { return entry_of(stored_.tensors(), index, "tensor"); }

  /// Until it is given others, state holds the code for zero.
  void declare_state(const std::string& name, const Tensor& like) {
    const Type type = file_.type_of(like);
    rewrite::Tensor& initial = context_.initial_state[name];
    if (initial && initial.type() != type)
      throw error("the variable `{}` is both {} and {}", name, to_string(initial.type()), to_string(type));
    if (initial) return;
    context_.state_bytes += type.bytes();
    if (context_.state_bytes > kMostStateBytes) throw error("its state is past the limit of {} bytes", kMostStateBytes);
    const Attr grid = file_.grid_of(like);
    const bool has_zero = bit_width(type.dtype()) == 8 && grid.is_list() && grid.list()[1].is_int();
    initial = rewrite::Tensor::filled(type, has_zero ? grid.list()[1] : Attr(0));
  }

  ValueId& state(const std::string& name) {
    ValueId& value = state_[name];
    if (value) return value;
    const rewrite::Tensor& initial = context_.initial_state.at(name);
    value = role_ == Role::Initializer
                ? graph_.add_constant(initial)
                : graph_.add_input(name, initial.type(), role_ == Role::Method ? initial : rewrite::Tensor());
    return value;
  }

  Slot& slot(std::int64_t index) {
    Slot& found = slots_[index];
    if (found.value || !found.state.empty()) return found;
    const Tensor& stored = tensor(index);
    if (stored.is_variable()) {
      found.state = fmt::format("variable_{}_{}", index_, index);
      declare_state(found.state, stored);
    } else if (rewrite::Tensor contents = file_.contents_of(stored)) {
      found.value = graph_.add_constant(std::move(contents));
    } else {
      throw error("the file is damaged: tensor {} is read before it is written", index);
    }
    return found;
  }

  [[nodiscard]] bool is_handle(std::int64_t index) const { return tensor(index).element() == Element::Resource; }

  ValueId value_of(std::int64_t index) {
    if (is_handle(index)) throw error("tensor {} is the handle of a variable, where a value is needed", index);
    const Slot& found = slot(index);
    return found.value ? found.value : state(found.state);
  }

  void define(std::int64_t index, ValueId value) {
    if (const Type type = file_.type_of(tensor(index)); type != graph_.type(value))
      throw error("tensor {} is {}, but is given {}", index, to_string(type), to_string(graph_.type(value)));
    (tensor(index).is_variable() && !slot(index).value ? state(slot(index).state) : slots_[index].value) = value;
  }

  const std::string& state_named_by(std::int64_t index) {
    if (!is_handle(index) || slots_[index].state.empty())
      throw error("tensor {} is not the handle of a variable", index);
    return slots_[index].state;
  }

  void read_operators() {
    if (std::ranges::count(context_.callers, index_) > 0) throw error("subgraph {} calls itself", index_);
    if (std::ssize(context_.callers) > kMaxRegionDepth)
      throw error("subgraphs call each other more than {} deep", kMaxRegionDepth);
    context_.callers.push_back(index_);
    for (std::size_t position = 0; position < count_of(stored_.operators()); ++position) {
      const Operator& op = *stored_.operators()->Get(position);
      file_.spend(kItemsPerOperator);
      const Shape inputs = file_.numbers(op.inputs());
      const Shape outputs = file_.numbers(op.outputs());
      const Origin origin = origin_of(op_name(file_.kind_of(op), file_), position,
                                      outputs.empty() ? "" : file_.text(tensor(outputs.front()).name()));
      graph_.set_provenance(graph_.add_origin(origin));
      try {
        read_operator(op, origin.op, inputs, outputs);
      } catch (const Error& failure) {
        throw within(to_string(origin), failure);
      }
    }
    graph_.set_provenance({});
    context_.callers.pop_back();
  }

  void read_operator(const Operator& op, const std::string& name, const Shape& inputs, const Shape& outputs) {
    const auto require = [&](bool holds) {
      if (!holds) throw error("the file is damaged: its operands, results or options are missing");
    };
    if (calls_driver(file_.kind_of(op))) return read_delegate(inputs, outputs);
    switch (opcode_of(file_.kind_of(op))) {
      case Opcode::CALL_ONCE: return;
      case Opcode::VAR_HANDLE: {
        const HandleOptions* options = op.options_as_HandleOptions();
        require(options != nullptr && outputs.size() == 1 && count_of<char>(options->name()) > 0 &&
                is_handle(outputs[0]));
        const std::string container = file_.text(options->container());
        slots_[outputs[0]] = {.state = (container.empty() ? "" : container + "/") + file_.text(options->name())};
        return;
      }
      case Opcode::READ_VARIABLE:
        require(inputs.size() == 1 && outputs.size() == 1);
        declare_state(state_named_by(inputs[0]), tensor(outputs[0]));
        return define(outputs[0], state(state_named_by(inputs[0])));
      case Opcode::ASSIGN_VARIABLE: {
        require(inputs.size() == 2);
        declare_state(state_named_by(inputs[0]), tensor(inputs[1]));
        const ValueId value = value_of(inputs[1]);
        state(state_named_by(inputs[0])) = value;
        return;
      }
      case Opcode::IF:
        require(op.options_as_IfOptions() != nullptr && !inputs.empty());
        return read_if(*op.options_as_IfOptions(), inputs, outputs);
      case Opcode::WHILE:
        require(op.options_as_WhileOptions() != nullptr && inputs.size() == outputs.size());
        return read_while(*op.options_as_WhileOptions(), inputs, outputs);
      default: return read_computation(op, *context_.ops.find(name), inputs, outputs);
    }
  }

  void read_delegate(const Shape& inputs, const Shape& outputs) {
    const StoredCall& stored = context_.calls.emplace_back(read_driver_call(file_, index_, inputs, outputs));
    std::vector<ValueId> operands;
    for (const std::int64_t index : std::span(inputs).subspan(micro::kDriverOperands))
      operands.push_back(value_of(index));
    const NodeId node = graph_.add(builtin_op("delegate"), {context_.calls.size() - 1, operands}, stored.outputs);
    take_results(node, outputs, {});
  }

  void read_computation(const Operator& stored, const OpDef& op, const Shape& inputs, const Shape& outputs) {
    std::vector<Operand> operands;
    for (const std::int64_t index : inputs)
      operands.push_back(index == -1 ? Operand() : Operand{&tensor(index), value_of(index)});
    std::vector<const Tensor*> results;
    for (const std::int64_t index : outputs) results.push_back(&tensor(index));
    const auto [node, written] = add_operator(graph_, op, stored, operands, results, file_);
    for (std::size_t i = 0; i < outputs.size(); ++i) define(outputs[i], graph_.result(node, i));
    for (std::size_t i = 0; i < written.size(); ++i)
      define(inputs[written[i]], graph_.result(node, outputs.size() + i));
  }

  /// Handles are passed on while the file is read, so the graphs see only the other tensors.
  [[nodiscard]] Shape without_handles(Shape tensors) const {
    std::erase_if(tensors, [&](std::int64_t index) { return is_handle(index); });
    return tensors;
  }

  SubgraphReader callee(std::int64_t index, std::span<const std::int64_t> arguments) {
    SubgraphReader inner(context_, index, Graph::related_to(graph_), Role::Region);
    const Shape inputs = file_.numbers(inner.stored_.inputs());
    if (inputs.size() != arguments.size())
      throw error("subgraph {} takes {} tensors, but is given {}", index, inputs.size(), arguments.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (is_handle(arguments[i])) {
        inner.slots_[inputs[i]] = {.state = state_named_by(arguments[i])};
      } else {
        inner.define(inputs[i], inner.graph_.add_input({}, graph_.type(value_of(arguments[i]))));
      }
    }
    inner.read_operators();
    for (const std::int64_t output : inner.without_handles(file_.numbers(inner.stored_.outputs())))
      inner.graph_.add_output(inner.value_of(output));
    return inner;
  }

  /// Two subgraphs that one operator calls. Both take all the state that either touches, after their own inputs.
  struct Callees {
    std::array<Graph, 2> graphs;
    std::vector<std::string> state;
    std::vector<ValueId> arguments;
  };

  Callees callees(std::array<std::int64_t, 2> indices, const Shape& inputs, bool first_gives_state) {
    std::array readers{callee(indices[0], inputs), callee(indices[1], inputs)};
    Callees made{{Graph::related_to(graph_), Graph::related_to(graph_)}};
    for (const std::int64_t index : without_handles(inputs)) made.arguments.push_back(value_of(index));
    const std::size_t own = made.arguments.size();
    std::map<std::string, std::size_t> positions;
    for (const SubgraphReader& reader : readers) {
      for (const auto& [name, value] : reader.state_) {
        file_.spend(kItemsPerOperator + name.size());
        if (!positions.emplace(name, made.arguments.size()).second) continue;
        made.state.push_back(name);
        made.arguments.push_back(state(name));
      }
    }
    for (std::size_t i = 0; i < readers.size(); ++i) {
      SubgraphReader& reader = readers[i];
      for (const std::string& name : made.state) {
        const ValueId value = reader.state(name);
        if (i > 0 || first_gives_state) {
          reader.graph_.add_output(value);
        } else if (!reader.graph_.is_input(value)) {
          throw error("its condition writes to the variable `{}`", name);
        }
      }
      std::vector<ValueId> ordered;
      ordered.reserve(made.arguments.size());
      for (const ValueId argument : made.arguments)
        ordered.push_back(made.graphs[i].add_input({}, graph_.type(argument)));
      std::vector<ValueId> passed;
      for (const Input& input : reader.graph_.inputs())
        passed.push_back(ordered[passed.size() < own ? passed.size() : positions.at(input.name)]);
      for (const ValueId result : inline_graph(made.graphs[i], reader.graph_, passed))
        made.graphs[i].add_output(result);
    }
    return made;
  }

  void take_results(NodeId node, const Shape& outputs, const std::vector<std::string>& names) {
    if (graph_.result_count(node) != outputs.size() + names.size())
      throw error("it has {} results, but its subgraphs give another number", outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) define(outputs[i], graph_.result(node, i));
    for (std::size_t i = 0; i < names.size(); ++i) state(names[i]) = graph_.result(node, outputs.size() + i);
  }

  void read_if(const IfOptions& options, const Shape& inputs, const Shape& outputs) {
    const Callees both =
        callees({options.then_graph(), options.else_graph()}, {inputs.begin() + 1, inputs.end()}, true);
    take_results(
        add_cond(graph_, value_of(inputs[0]), {both.graphs[0], both.arguments}, {both.graphs[1], both.arguments}),
        without_handles(outputs), both.state);
  }

  void read_while(const WhileOptions& options, const Shape& inputs, const Shape& outputs) {
    const Callees both = callees({options.condition(), options.body()}, inputs, false);
    take_results(add_while(graph_, {both.graphs[0]}, {both.graphs[1]}, both.arguments), without_handles(outputs),
                 both.state);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (is_handle(outputs[i])) slots_[outputs[i]] = {.state = state_named_by(inputs[i])};
    }
  }

  Context& context_;
  ModelFile& file_;
  std::int64_t index_;
  const Subgraph& stored_;
  Graph graph_;
  Role role_;
  std::map<std::int64_t, Slot> slots_;
  std::map<std::string, ValueId> state_;  ///< as it is now
};

/// What any method calls once gives the state of all its initial contents.
std::set<std::int64_t> initializers_of(const ModelFile& file) {
  std::set<std::int64_t> found;
  for (const Subgraph* subgraph : *file.model().subgraphs()) {
    if (subgraph->operators() == nullptr) continue;
    for (const Operator* op : *subgraph->operators()) {
      if (const CallOnceOptions* options = op->options_as_CallOnceOptions()) found.insert(options->graph());
    }
  }
  return found;
}

}  // namespace

Graph read_method(ModelFile& file, const OpTable& ops, std::int64_t subgraph, const PortNames& names,
                  std::vector<StoredCall>& calls) {
  require_known_ops(file, ops, kStructuralOpcodes);
  Context context{file, ops, calls};
  SubgraphReader reader(context, subgraph, {}, SubgraphReader::Role::Method);
  for (const std::int64_t index : initializers_of(file))
    SubgraphReader(context, index, {}, SubgraphReader::Role::Initializer).initialize();
  return std::move(reader).method(names);
}

}  // namespace rewrite::tflite_file
