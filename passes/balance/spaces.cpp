#include "passes/balance/spaces.hpp"

#include <algorithm>
#include <array>

#include "ir/eval/compute.hpp"
#include "ir/eval/fold.hpp"
#include "ir/order.hpp"

namespace rewrite {
namespace {

constexpr std::string_view kOnHost = "remix_on_host";

Attr name_of(Change change) {
  constexpr std::array<std::string_view, 6> kNames{"offset", "scale", "growth", "order", "rotation", "scale"};
  return Symbol(kNames[static_cast<std::size_t>(change)]);
}

bool host_can_make(Change change) { return change == Change::Offset || change == Change::Scale; }

bool is_state(const Graph& graph, ValueId value) {
  return std::ranges::any_of(graph.inputs(), [&](const Input& input) { return input.value == value && input.state; });
}

bool is_update(const Graph& graph, NodeId node) {
  return std::ranges::any_of(graph.outputs(), [&](const Output& each) { return each.node == node && each.updates; });
}

Remix inverse_of(const Remix& change) {
  Remix inverse{.matrix = change.matrix ? permute(change.matrix, {1, 0}) : Tensor(),
                .order = inverse_permutation(change.order)};
  for (const double factor : change.factors) inverse.factors.push_back(1 / factor);
  for (std::size_t i = 0; i < change.offsets.size(); ++i)
    inverse.offsets.push_back(-change.offsets[i] * inverse.factors[i]);
  return inverse;
}

ValueId add_remix(Graph& graph, const Engine& engine, Channels channels, const Remix& change, std::string_view op) {
  const auto vector = [&](const std::vector<double>& values) {
    return values.empty() ? Attr() : graph.add_constant(cast(tensor_from(values), DType::F32));
  };
  std::vector<Attr> arguments{channels.value, channels.axis, vector(change.factors), vector(change.offsets)};
  if (op == kOnHost) return graph.apply(engine.op(op), std::move(arguments));
  arguments.push_back(change.matrix ? graph.add_constant(change.matrix) : Attr());
  arguments.push_back(change.order.empty() ? Attr() : change.order);
  return graph.apply(engine.op(op), std::move(arguments));
}

/// `changed` reads `value`, and takes over its other uses.
void interpose(Graph& graph, ValueId value, ValueId changed) {
  graph.replace_uses(value, changed);
  graph.set_operand(graph.producer(changed), 0, value);
}

}  // namespace

Attr SpaceFinder::ask(std::string_view function, const std::vector<Attr>& arguments) const {
  return engine_.call(graph_, "balance.channels", function, arguments);
}

std::vector<Channels> SpaceFinder::seeds() const {
  std::vector<Channels> seeds;
  for (const NodeId node : topological_order(graph_)) {
    if (graph_.result_count(node) != 1 || graph_.operands(node).empty()) continue;
    const Attr axis = ask("channel_axis", {graph_.result(node)});
    if (axis.is_none()) continue;
    if (graph_.op(node).has(Trait::Multiplies)) seeds.push_back({graph_.operands(node).front(), axis.integer()});
    seeds.push_back({graph_.result(node), axis.integer()});
  }
  std::erase_if(seeds, [&](Channels each) {
    const Type type = graph_.type(each.value);
    return type.size() == 0 || type.dim(each.axis) == 1 || is_static(graph_, each.value);
  });
  return seeds;
}

std::vector<Channels> SpaceFinder::sources_of(Channels channels, Change change) const {
  const Attr found = ask("same_channels", {channels.value, channels.axis, name_of(change)});
  std::vector<Channels> sources;
  if (found.is_none()) return sources;
  for (const Attr& pair : found.list()) sources.push_back({pair.list()[0].value(), pair.list()[1].integer()});
  return sources;
}

void SpaceFinder::join(Space& space, Channels channels) {
  if (members_.insert(channels).second) space.members.push_back(channels);
}

bool SpaceFinder::follow_writer(Space& space, Channels channels) {
  const auto [value, axis] = channels;
  if (graph_.type(value).dtype() != DType::F32) return false;
  if (graph_.is_input(value)) {
    space.writers.push_back(channels);
    space.has_port = true;
    return host_can_make(space.change) && !is_state(graph_, value);
  }
  const NodeId node = graph_.producer(value);
  if (graph_.result_count(node) != 1) return false;
  if (space.change == Change::Groups && ask("is_splittable", {value, axis}).boolean()) {
    space.tables.push_back(channels);
    return true;
  }
  if (const Attr runs = ask("runs_made", {value, axis, name_of(space.change)}); !runs.is_none()) {
    space.writers.push_back(channels);
    std::int64_t start = 0;
    for (const std::int64_t length : runs.integers()) {
      for (std::int64_t i = 1; i < length; ++i) space.ties.insert(start + i);
      start += length;
    }
    return true;
  }
  const std::vector<Channels> sources = sources_of(channels, space.change);
  const std::span<const ValueId> operands = graph_.operands(node);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto source = std::ranges::find(sources, operands[i], &Channels::value);
    if (source == sources.end()) continue;
    is_constant(graph_, operands[i]) ? space.constants.push_back({node, i, source->axis}) : join(space, *source);
  }
  return !sources.empty();
}

bool SpaceFinder::follow_reader(Space& space, Channels channels, NodeId user) {
  const auto [value, axis] = channels;
  if (graph_.result_count(user) == 0) {
    space.readers.push_back({user, 0, axis});
    space.has_port = true;
    return host_can_make(space.change) && !is_update(graph_, user);
  }
  if (graph_.result_count(user) != 1) return false;
  const ValueId result = graph_.result(user);
  const auto uses = std::ranges::count(graph_.operands(user), value);
  if (uses == 1 && graph_.operands(user).front() == value) {
    const bool is_gain = space.change == Change::Rotation && ask("is_gain", {result, axis}).boolean();
    if (is_gain || ask("undoes", {result, axis, name_of(space.change)}).boolean()) {
      space.readers.push_back({user, 0, axis});
      space.gains += is_gain ? 1 : 0;
      return true;
    }
  }
  for (std::int64_t along = 0; along < graph_.type(result).rank(); ++along) {
    if (graph_.type(result).dim(along) != space.size) continue;
    if (std::ranges::count(sources_of({result, along}, space.change), channels) != uses) continue;
    // What reads the space can't also be a table that starts it.
    if (space.change == Change::Groups && ask("is_splittable", {result, along}).boolean()) return false;
    join(space, {result, along});
    return true;
  }
  return false;
}

std::optional<Space> SpaceFinder::find(Channels seed, Change change) {
  Space space{change, graph_.type(seed.value).dim(seed.axis)};
  members_.clear();
  join(space, seed);
  std::set<ValueId> values;
  for (std::size_t next = 0; next < space.members.size(); ++next) {
    const Channels channels = space.members[next];
    if (!visited_.emplace(change, channels).second || !values.insert(channels.value).second) return std::nullopt;
    if (!follow_writer(space, channels)) return std::nullopt;
    for (const NodeId user : graph_.users(channels.value)) {
      if (!follow_reader(space, channels, user)) return std::nullopt;
    }
  }
  return space;
}

void remix(Graph& graph, const Engine& engine, const Space& space, const Remix& change, const Shape& group_sizes) {
  const auto change_use = [&](const Space::Use& use, const Remix& how, std::string_view op) {
    const ValueId operand = graph.operands(use.user)[use.operand];
    const bool is_output = graph.result_count(use.user) == 0;
    graph.set_provenance(graph.origin_id(is_output ? graph.producer(operand) : use.user));
    graph.set_operand(use.user, use.operand,
                      add_remix(graph, engine, {operand, use.axis}, how, is_output ? kOnHost : op));
  };
  const Remix inverse = inverse_of(change);
  for (const Space::Use& use : space.readers) change_use(use, inverse, "unmix");
  for (const Space::Use& use : space.constants) change_use(use, change, "remix");
  for (const Channels writer : space.writers) {
    const bool is_input = graph.is_input(writer.value);
    graph.set_provenance(graph.origin_id(is_input ? graph.users(writer.value).front() : graph.producer(writer.value)));
    interpose(graph, writer.value, add_remix(graph, engine, writer, change, is_input ? kOnHost : "remix"));
  }
  for (const auto [table, axis] : space.tables) {
    std::vector<double> factors;
    for (std::size_t first = 0; const std::int64_t size : group_sizes)
      factors.push_back(change.factors[std::exchange(first, first + size)]);
    const ValueId layer = engine.call(graph, "balance.channels", "table_input", {table}).value();
    graph.set_provenance(graph.origin_id(graph.producer(layer)));
    interpose(graph, layer, graph.apply(engine.op("layer_in_runs"), {layer, group_sizes}));
    graph.set_provenance(graph.origin_id(graph.producer(table)));
    interpose(graph, table, graph.apply(engine.op("regroup"), {table, axis, group_sizes, factors}));
  }
  graph.set_provenance({});
}

}  // namespace rewrite
