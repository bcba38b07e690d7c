#include "serialize/tflite/listing.hpp"

#include <algorithm>
#include <cctype>

#include <range/v3/view/zip.hpp>

#include "ir/order.hpp"
#include "ir/regions.hpp"
#include "ir/support/diagnostic.hpp"
#include "serialize/tflite/shared_grids.hpp"

namespace rewrite::micro {
namespace {

SlotIndex add_handle(Routine& routine, const std::string& variable) {
  const SlotIndex handle = routine.add({.type = Type(DType::I32, {}), .is_handle = true});
  routine.steps.push_back({"VAR_HANDLE", {}, {handle}, {{"container", Symbol("")}, {"name", Symbol(variable)}}});
  return handle;
}

class RoutineLister {
 public:
  RoutineLister(Listing& listing, const Graph& graph, const MemoryPlan& plan)
      : listing_(listing), graph_(graph), plan_(plan), grids_(graph, plan.order) {}

  /// Returns its index. A region has no edges.
  std::size_t list(std::span<const Edge> inputs, std::span<const Edge> outputs) && {
    const std::size_t index = listing_.size();
    listing_.emplace_back();
    const std::vector<ValueId> passed = passed_values();
    const std::vector<ValueId> returned = returned_values();
    for (const auto& [value, edge] : ranges::views::zip(passed, inputs)) grids_.propose(value, edge.grid);
    for (const auto& [value, edge] : ranges::views::zip(returned, outputs)) grids_.propose(value, edge.grid);
    grids_.settle();

    for (const ValueId value : passed) routine_.inputs.push_back(define(value));
    for (const auto& [slot, edge] : ranges::views::zip(routine_.inputs, inputs)) routine_.slots[slot].name = edge.name;
    for (const Input& input : graph_.inputs()) {
      if (input.state) variables_[input.value] = &input;
    }
    for (const NodeId node : plan_.order) add_node(node);
    for (std::size_t i = 0; i < returned.size(); ++i) add_output(returned[i], i < outputs.size() ? outputs[i] : Edge());
    add_updates();
    listing_[index] = std::move(routine_);
    return index;
  }

 private:
  [[nodiscard]] std::vector<ValueId> passed_values() const {
    std::vector<ValueId> values;
    for (const Input& input : graph_.inputs()) {
      if (!input.state) values.push_back(input.value);
    }
    return values;
  }

  [[nodiscard]] std::vector<ValueId> returned_values() const {
    std::vector<ValueId> values;
    for (const Output& output : graph_.outputs()) {
      if (!output.updates) values.push_back(graph_.value_of(output));
    }
    return values;
  }

  SlotIndex define(ValueId value) {
    if (graph_.type(value).size() == 0)
      throw error("TFLite Micro takes no empty tensors, and the model has {}", to_string(graph_.type(value)));
    return *(slots_[value] = routine_.add({.type = graph_.type(value), .grid = grids_.of(value)}));
  }

  /// A tensor has one grid, so an operator that wants another gets a second tensor in the same place.
  SlotIndex read(ValueId value, const Attr& grid = {}) {
    if (const std::optional<Bytes> contents = constants_.get(value))
      return routine_.add({.type = graph_.type(value), .grid = grid, .contents = contents});
    if (!slots_.get(value)) {
      const SlotIndex handle = add_handle(routine_, variables_.get(value)->name);
      routine_.steps.push_back({"READ_VARIABLE", {handle}, {define(value)}});
    }
    const SlotIndex held = *slots_.get(value);
    return grid.is_none() || grid == routine_.slots[held].grid ? held : twin_of(held, grid);
  }

  SlotIndex twin_of(SlotIndex held, const Attr& grid) {
    const SlotIndex twin = routine_.add({.type = routine_.slots[held].type, .grid = grid});
    routine_.steps.push_back(reshaping(routine_, held, twin));
    return twin;
  }

  std::vector<SlotIndex> read_all(std::span<const ValueId> values) {
    std::vector<SlotIndex> slots;
    for (const ValueId value : values) slots.push_back(read(value));
    return slots;
  }

  std::vector<SlotIndex> define_results(NodeId node) {
    std::vector<SlotIndex> slots;
    for (const ValueId value : graph_.results(node)) slots.push_back(define(value));
    return slots;
  }

  void add_node(NodeId node) {
    const std::string& op = graph_.op(node).name;
    if (op == "const") {
      constants_[graph_.result(node)] = graph_.constant(graph_.result(node))->bytes();
    } else if (op == "view") {
      add_view(graph_.operands(node).front(), graph_.result(node));
    } else if (op == "delegate") {
      routine_.steps.push_back({.opcode = std::string(kDriverOperator),
                                .inputs = read_all(graph_.operands(node)),
                                .outputs = define_results(node),
                                .delegate = graph_.argument(node, "index").integer()});
    } else if (graph_.op(node).has(Trait::HasRegions)) {
      add_control_flow(node);
    } else if (op.starts_with(kBuiltinPrefix)) {
      add_builtin(node);
    } else if (op != "input" && op != "output") {
      throw error("TFLite has no operator for `{}`", op).with_note("while writing " + describe(graph_, node));
    }
  }

  void add_view(ValueId operand, ValueId result) {
    constants_[result] = constants_.get(operand);
    if (constants_.get(result)) return;
    const SlotIndex from = read(operand);
    routine_.steps.push_back(reshaping(routine_, from, define(result)));
  }

  /// The inverse of `add_operator`.
  void add_builtin(NodeId node) {
    const OpDef& op = graph_.op(node);
    const ValueId result = graph_.result(node);
    Step step{op.name.substr(kBuiltinPrefix.size())};
    std::ranges::transform(step.opcode, step.opcode.begin(), [](unsigned char c) { return std::toupper(c); });
    for (const Param& param : op.params) {
      const Attr argument = graph_.argument(node, param.name);
      if (param.type.base != AttrType::Base::Tensor) {
        step.options[param.name] = argument;
        continue;
      }
      if (argument.is_none()) step.inputs.push_back(kLeftOut);
      for (const ValueId value : argument.values())
        step.inputs.push_back(read(value, grids_.wanted(node, param.name, value)));
    }
    while (step.inputs.back() == kLeftOut) step.inputs.pop_back();
    // The reader leaves these to the types.
    if (step.opcode == "DEPTHWISE_CONV_2D")
      step.options["multiplier"] = graph_.type(result).dim(3) / graph_.operand_types(node).front().dim(3);
    if (step.opcode == "ARG_MAX") step.options["index_type"] = Symbol("I32");

    const Attr given = grid_argument(graph_, node, "result");
    const SlotIndex made =
        routine_.add({.type = graph_.type(result), .grid = given.is_none() ? grids_.of(result) : given});
    step.outputs = {made};
    routine_.steps.push_back(std::move(step));
    slots_[result] = routine_.slots[made].grid == grids_.of(result) ? made : twin_of(made, grids_.of(result));
  }

  /// A WHILE carries all that its routines read, so the body hands back what is fixed.
  void add_control_flow(NodeId node) {
    const bool repeats = graph_.op(node).name == "flow.while";
    Step step{repeats ? "WHILE" : "IF", read_all(graph_.operands(node)), define_results(node)};
    const std::vector<const Graph*> regions = regions_of(graph_, node);
    for (const auto& [region, plan] : ranges::views::zip(regions, plan_.regions.at(node)))
      step.callees.push_back(RoutineLister(listing_, *region, plan).list({}, {}));
    step.options[repeats ? "condition" : "then_graph"] = step.callees[0];
    step.options[repeats ? "body" : "else_graph"] = step.callees[1];
    for (std::size_t i = step.outputs.size(); repeats && i < step.inputs.size(); ++i) {
      Routine& body = listing_[step.callees[1]];
      body.outputs.push_back(body.inputs[i]);
      step.outputs.push_back(routine_.add({routine_.slots[step.inputs[i]].type}));
    }
    routine_.steps.push_back(std::move(step));
  }

  /// Each output is a tensor of its own, in the arena.
  void add_output(ValueId value, const Edge& edge) {
    SlotIndex slot = read(value, edge.grid);
    if (routine_.slots[slot].contents || !routine_.slots[slot].name.empty())
      slot = twin_of(slot, Attr(routine_.slots[slot].grid));
    routine_.slots[slot].name = edge.name;
    routine_.outputs.push_back(slot);
  }

  /// All is read before anything is overwritten.
  void add_updates() {
    std::vector<std::pair<const Input*, SlotIndex>> updates;
    for (const Output& output : graph_.outputs()) {
      if (output.updates) updates.emplace_back(&graph_.inputs()[*output.updates], read(graph_.value_of(output)));
    }
    for (const auto& [input, contents] : updates) {
      if (!input->state) {
        throw error("the model overwrites its input `{}`, which a .tflite can't", input->name)
            .with_help("return the new value instead, or keep it in a buffer");
      }
      const SlotIndex handle = add_handle(routine_, input->name);
      routine_.steps.push_back({"ASSIGN_VARIABLE", {handle, contents}});
    }
  }

  Listing& listing_;
  const Graph& graph_;
  const MemoryPlan& plan_;
  SharedGrids grids_;
  Routine routine_;
  IdMap<ValueId, std::optional<SlotIndex>> slots_;
  IdMap<ValueId, std::optional<Bytes>> constants_;  ///< and views of them
  IdMap<ValueId, const Input*> variables_;
};

}  // namespace

Step reshaping(Routine& routine, SlotIndex from, SlotIndex to) {
  const Shape& shape = routine.slots[to].type.shape();
  const std::vector<std::int32_t> sizes(shape.begin(), shape.end());
  const Bytes contents(std::string(reinterpret_cast<const char*>(sizes.data()), std::span(sizes).size_bytes()));
  return {"RESHAPE", {from, routine.add({.type = Type(DType::I32, {std::ssize(sizes)}), .contents = contents})}, {to}};
}

Listing list_operators(const Graph& main, const MemoryPlan& plan, const std::vector<Edge>& inputs,
                       const std::vector<Edge>& outputs) {
  Listing listing;
  RoutineLister(listing, main, plan).list(inputs, outputs);
  Routine first_call;
  for (const Input& input : main.inputs()) {
    if (!input.state) continue;
    const SlotIndex handle = add_handle(first_call, input.name);
    const SlotIndex contents = first_call.add({.type = input.state.type(), .contents = input.state.bytes()});
    first_call.steps.push_back({"ASSIGN_VARIABLE", {handle, contents}});
  }
  if (first_call.steps.empty()) return listing;
  std::vector<Step>& steps = listing.front().steps;
  steps.insert(steps.begin(),
               {.opcode = "CALL_ONCE", .options = {{"graph", listing.size()}}, .callees = {listing.size()}});
  listing.push_back(std::move(first_call));
  return listing;
}

}  // namespace rewrite::micro
