#include "ir/functionalize.hpp"

#include <algorithm>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/reverse.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/order.hpp"
#include "ir/regions.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"
#include "ir/writing_flow.hpp"

namespace rewrite {
namespace {

/// The one op that addresses its operand's memory, and not its elements.
bool reads_storage(const OpDef& op) {
  return op.name.starts_with("aten.as_strided") && op.find_param("storage_offset") && op.params.size() == 4;
}

/// Sizes and strides with the axes that step as one merged. Two tensors walk memory alike if these are equal.
std::vector<std::pair<std::int64_t, std::int64_t>> walk_of(const Shape& shape, const Shape& strides) {
  std::vector<std::pair<std::int64_t, std::int64_t>> walk;
  for (const auto& [size, stride] : ranges::views::zip(shape, strides)) {
    if (size == 1) continue;
    if (!walk.empty() && size > 0 && walk.back().second % size == 0 && walk.back().second / size == stride) {
      walk.back() = {walk.back().first * size, stride};
    } else {
      walk.emplace_back(size, stride);
    }
  }
  return walk;
}

/// An op over a list of tensors, as `einsum` is, gives a view if there is one and nothing is computed on it.
bool only_rearranges(const Graph& graph, NodeId node) {
  if (graph.operands(node).size() != 1) return false;
  Graph definition;
  const ValueId operand = definition.add_input({}, graph.type(graph.operands(node).front()));
  std::vector<Attr> arguments = graph.stored_arguments(node);
  for (Attr& argument : arguments) argument = argument.map_values([&](ValueId) { return operand; });
  ValueId value = graph.op(node).expand(definition, arguments, true).front();
  for (; value != operand; value = definition.operands(definition.producer(value)).front()) {
    if (!definition.op(definition.producer(value)).has(Trait::Rearranges)) return false;
  }
  return true;
}

class Functionalizer {
 public:
  Functionalizer(const Graph& source, const StorageLayouts& layouts, const OpTable& ops)
      : source_(source), layouts_(layouts), ops_(ops), out_(Graph::related_to(source)) {}

  Graph run() && {
    for (const Input& input : source_.inputs())
      define(input.value, out_.add_input(input.name, source_.type(input.value), input.state));
    for (NodeId node{0}; node < source_.next_node(); ++node.index) {
      if (!source_.is_live(node) || source_.result_count(node) == 0 || source_.is_input(source_.result(node))) continue;
      try {
        visit(node);
      } catch (const Error& failure) {
        throw failure.with_note("in " + describe(source_, node));
      }
    }
    add_outputs();
    out_.erase_unused();
    out_.set_provenance({});
    return std::move(out_);
  }

 private:
  /// A value of the source graph, as a name for memory.
  struct Memory {
    ValueId base;           ///< the value that owns the memory
    ValueId parent;         ///< what this is a view of, if anything
    ValueId contents;       ///< in the new graph
    std::uint32_t version;  ///< of a base, how often it was written; of a view, the base's when `contents` was made
  };

  void define(ValueId value, ValueId contents) { memory_[value] = {value, {}, contents, 0}; }
  /// An in-place op's result is its operand under another name.
  [[nodiscard]] ValueId canonical(ValueId value) const { return same_as_.get(value) ? same_as_.get(value) : value; }

  [[nodiscard]] Shape strides_of(ValueId value) const {
    Shape strides = layouts_.strides.get(value);
    return std::ssize(strides) == source_.type(value).rank() ? strides : row_major_strides(source_.type(value).shape());
  }

  [[nodiscard]] bool is_view(NodeId node) const {
    const OpDef& op = source_.op(node);
    if (source_.operands(node).empty() || !op.expand) return false;
    const bool takes_a_list = !source_.stored_arguments(node).front().is_value();
    if (!op.has(Trait::MayAlias)) return op.has(Trait::Aliases) && (!takes_a_list || only_rearranges(source_, node));
    const ValueId from = source_.operands(node).front();
    const ValueId to = source_.result(node);
    if (op.find_param("copy") && source_.argument(node, "copy") == Attr(true)) return false;
    return source_.type(from).dtype() == source_.type(to).dtype() &&
           walk_of(source_.type(from).shape(), strides_of(from)) == walk_of(source_.type(to).shape(), strides_of(to));
  }

  void visit(NodeId node) {
    const OpDef& op = source_.op(node);
    if (op.has(Trait::InPlace)) return visit_in_place(node);
    if (op.has(Trait::HasRegions)) return visit_flow(node);
    std::vector<ValueId> operands;
    for (const ValueId operand : source_.operands(node)) operands.push_back(read(operand));
    out_.set_provenance(source_.origin_id(node));
    const std::vector<ValueId> results =
        reads_storage(op) ? expand_view(node, operands.front()) : out_.results(out_.add_copy(source_, node, operands));
    const bool aliases = is_view(node);
    for (const auto& [i, result] : ranges::views::enumerate(results)) {
      define(source_.result(node, i), result);
      if (!aliases) continue;
      const ValueId parent = canonical(source_.operands(node).front());
      const ValueId base = memory_[parent].base;
      memory_[source_.result(node, i)] = {base, parent, result, memory_[base].version};
    }
  }

  void visit_in_place(NodeId node) {
    const OpDef& functional = *source_.op(node).functional;
    std::vector<Attr> arguments = source_.arguments(node);
    const bool to_out = source_.op(node).writes_to_out();
    const ValueId written = canonical((to_out ? arguments.back() : arguments.front()).value());
    arguments.resize(functional.params.size());
    for (Attr& argument : arguments) argument = argument.map_values([&](ValueId value) { return read(value); });

    out_.set_provenance(source_.origin_id(node));
    const Type type = source_.type(source_.result(node));
    ValueId contents = out_.result(functional.expand ? out_.add(functional, std::move(arguments))
                                                     : out_.add(functional, std::move(arguments), {&type, 1}));
    if (out_.type(contents).dtype() != type.dtype())
      contents = out_.apply(builtin_op("cast"), {contents, type.dtype()});
    if (out_.type(contents) != source_.type(written)) {
      if (!to_out) throw error("an in-place op can't change its operand's shape");
      return define(source_.result(node), contents);  // PyTorch gave `out` new memory of the right size
    }
    write(written, contents);
    same_as_[source_.result(node)] = written;
  }

  void visit_flow(NodeId node) {
    std::vector<Attr> arguments = source_.arguments(node);
    for (Attr& argument : arguments) argument = argument.map_values([&](ValueId value) { return read(value); });
    std::vector<Graph> regions;
    for (const Graph* region : regions_of(source_, node)) {
      const auto layouts = layouts_.regions.find(region);
      regions.push_back(
          functionalize(*region, layouts == layouts_.regions.end() ? StorageLayouts() : *layouts->second, ops_));
    }
    out_.set_provenance(source_.origin_id(node));
    const WritingFlow flow = add_writing_flow(out_, source_.op(node), std::move(arguments), regions);
    for (const auto& [i, result] : ranges::views::enumerate(flow.results)) define(source_.result(node, i), result);

    const std::vector<ValueId> fixed = source_.argument(node, "fixed").values();
    for (const auto& [position, contents] : flow.writes) {
      const ValueId written = canonical(fixed[position]);
      const auto shares_memory = [&](ValueId other) { return memory_[canonical(other)].base == memory_[written].base; };
      if (std::ranges::count_if(fixed, shares_memory) > 1)
        throw error("it writes to an operand that shares its memory with another").with_help("clone() one of them");
      write(written, contents);
    }
  }

  /// The value's contents now. A view that predates a write is taken again.
  ValueId read(ValueId value) {
    value = canonical(value);
    const std::uint32_t version = memory_[memory_[value].base].version;
    std::vector<ValueId> stale;
    for (ValueId each = value; memory_[each].version != version; each = memory_[each].parent) stale.push_back(each);
    for (const ValueId view : stale | ranges::views::reverse) {
      const NodeId node = source_.producer(view);
      out_.set_provenance(source_.origin_id(node));
      memory_[view].contents =
          expand_view(node, memory_[memory_[view].parent].contents).at(source_.result_position(view));
      memory_[view].version = version;
    }
    return memory_[value].contents;
  }

  void write(ValueId value, ValueId contents) {
    const OriginId origin = out_.origin_id(out_.producer(contents));
    (void)read(value);
    out_.set_provenance(origin);
    const std::uint32_t version = memory_[memory_[value].base].version + 1;
    for (; memory_[value].parent; value = memory_[value].parent) {
      memory_[value].contents = contents;
      memory_[value].version = version;
      contents = written_through(value, memory_[memory_[value].parent].contents, contents);
    }
    memory_[value].contents = contents;
    memory_[value].version = version;
  }

  /// The view op of the source graph, on `viewed`, in core ops. Its other operands tell only shapes.
  std::vector<ValueId> expand_view(NodeId node, ValueId viewed) {
    std::vector<Attr> arguments = source_.arguments(node);
    const auto contents_of = [&](ValueId value) {
      return value == source_.operands(node).front() ? viewed : memory_[canonical(value)].contents;
    };
    for (Attr& argument : arguments) argument = argument.map_values(contents_of);
    if (reads_storage(source_.op(node))) address_storage(source_.operands(node).front(), arguments);
    return source_.op(node).expand(out_, arguments, false);
  }

  /// Makes the operand of `as_strided` lie as it did in PyTorch's memory, and the offset count from its start.
  void address_storage(ValueId operand, std::vector<Attr>& arguments) {
    const Shape strides = strides_of(operand);
    Shape order = counting(std::ssize(strides));
    std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) { return strides[a] > strides[b]; });
    const Shape shape = permuted(source_.type(operand).shape(), order);
    if (walk_of(shape, permuted(strides, order)) != walk_of(shape, row_major_strides(shape))) {
      throw error("as_strided reads memory that its operand skips").with_help("call .contiguous() before it");
    }
    arguments.front() = out_.apply(builtin_op("permute"), {arguments.front(), order});
    if (arguments.back().is_int()) arguments.back() = arguments.back().integer() - layouts_.offsets.get(operand);
  }

  /// `whole` with the part that `view` shows replaced by `part`.
  ValueId written_through(ValueId view, ValueId whole, ValueId part) {
    const NodeId view_node = source_.producer(view);
    ValueId shown = expand_view(view_node, whole).at(source_.result_position(view));
    ValueId changed = part;
    while (shown != whole) {
      const NodeId step = out_.producer(shown);
      const std::string& name = out_.op(step).name;
      if (!out_.op(step).has(Trait::Rearranges)) return written_by_index(view, whole, part);
      shown = out_.operands(step).front();
      if (name == "view") {
        changed = out_.apply(out_.op(step), {changed, out_.type(shown).shape()});
      } else if (name == "permute") {
        changed = out_.apply(out_.op(step), {changed, inverse_permutation(out_.argument(step, "order").integers())});
      } else if (name == "slice") {
        changed = out_.apply(*ops_.find("set_slice"), {shown, changed, out_.argument(step, "axis"),
                                                       out_.argument(step, "start"), out_.argument(step, "step")});
      } else if (name == "take" && out_.type(out_.operands(step).back()).rank() == 1) {
        changed =
            out_.apply(builtin_op("put"), {shown, out_.operands(step).back(), changed, out_.argument(step, "axis")});
      } else {
        return written_by_index(view, whole, part);
      }
    }
    return changed;
  }

  /// For any other view: applied to the positions of the elements, it tells where each one goes.
  ValueId written_by_index(ValueId view, ValueId whole, ValueId part) {
    const OpDef& reshape = builtin_op("view");
    const auto flat = [&](ValueId value) { return out_.apply(reshape, {value, Shape{out_.type(value).size()}}); };
    const Type type = out_.type(whole);
    const ValueId all = out_.apply(reshape, {out_.apply(builtin_op("iota"), {type.size(), DType::I32}), type.shape()});
    const ValueId shown = flat(expand_view(source_.producer(view), all).at(source_.result_position(view)));
    const ValueId positions = out_.apply(builtin_op("cast"), {shown, DType::I32});
    return out_.apply(reshape, {out_.apply(builtin_op("put"), {flat(whole), positions, flat(part), 0}), type.shape()});
  }

  void add_outputs() {
    std::vector<bool> updated(source_.inputs().size());
    for (const Output& output : source_.outputs()) {
      out_.add_output(read(source_.value_of(output)), output.updates);
      if (output.updates) updated[*output.updates] = true;
    }
    for (std::size_t i = 0; i < updated.size(); ++i) {
      const Memory input = memory_[source_.inputs()[i].value];
      if (!updated[i] && input.version > 0) out_.add_output(input.contents, i);
    }
  }

  const Graph& source_;
  const StorageLayouts& layouts_;
  const OpTable& ops_;
  Graph out_;
  IdMap<ValueId, Memory> memory_;
  IdMap<ValueId, ValueId> same_as_;
};

/// Also in nodes that nothing uses, which `with_all_regions` passes over.
bool addresses_memory(const Graph& graph) {
  for (NodeId node{0}; node < graph.next_node(); ++node.index) {
    if (!graph.is_live(node)) continue;
    const OpDef& op = graph.op(node);
    if (op.has(Trait::InPlace) || reads_storage(op)) return true;
    if (op.has(Trait::HasRegions) &&
        std::ranges::any_of(regions_of(graph, node), [](const Graph* region) { return addresses_memory(*region); }))
      return true;
  }
  return false;
}

}  // namespace

Graph functionalize(Graph graph, const StorageLayouts& layouts, const OpTable& ops) {
  if (addresses_memory(graph)) return Functionalizer(graph, layouts, ops).run();
  apply_throughout(graph, [](Graph& each) { each.erase_unused(); });
  return graph;
}

}  // namespace rewrite
