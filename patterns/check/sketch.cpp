#include "patterns/check/sketch.hpp"

#include <algorithm>
#include <deque>
#include <numeric>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"
#include "patterns/check/values.hpp"

namespace rewrite::check {
namespace {

constexpr std::size_t kResultsPerStep = 1 << 16;
constexpr std::size_t kNowhere = SIZE_MAX;

std::size_t result_of(ValueId reference) { return reference.index % kResultsPerStep; }

bool is_unused(const Sketch& sketch, std::size_t result) {
  return result < 64 && ((sketch.unused_results >> result) & 1) != 0;
}

/// Recurses no deeper than a sketch has steps.
std::size_t place(std::vector<Step>& old, std::size_t index, std::vector<std::size_t>& places,
                  std::vector<Step>& sorted) {
  if (places[index] != kNowhere) return places[index];
  for (Attr& argument : old[index].arguments) {
    argument = argument.map_values(
        [&](ValueId operand) { return reference(place(old, step_of(operand), places, sorted), result_of(operand)); });
  }
  sorted.push_back(std::move(old[index]));
  return places[index] = sorted.size() - 1;
}

/// The nearest shape with this many elements: each axis keeps what it can of its size, and one takes the rest.
Shape with_size(Shape shape, std::int64_t size, Random& random) {
  if (shape.empty()) return {size};
  const std::size_t elastic = random.below(shape.size());
  for (auto&& [axis, length] : ranges::views::enumerate(shape)) {
    if (axis == elastic) continue;
    length = std::gcd(std::max<std::int64_t>(length, 1), size);
    size /= length;
  }
  shape[elastic] = size;
  return shape;
}

void fit_channels(Step& step, std::int64_t channels, Random& random) {
  std::vector<double> scales = step.argument("scales")->reals();
  Shape zeros = step.argument("zeros")->integers();
  if (scales.empty() || zeros.empty()) return;
  while (std::ssize(scales) < channels) scales.push_back(scales.front() * random.real(0.5, 1.5));
  scales.resize(channels);
  zeros.resize(channels, Shape::value_type{zeros.back()});
  *step.argument("scales") = scales;
  *step.argument("zeros") = zeros;
}

void fit_codes(Step& step, DType codes) {
  for (const std::string_view param : {"zero", "min", "max"}) {
    if (Attr* code = step.argument(param); code != nullptr && is_integer(codes))
      *code = std::clamp(code->integer(), lowest_integer(codes), highest_integer(codes));
  }
}

/// Without this, few changes of a shape would type-check.
void fit_arguments(const Sketch& sketch, Step& step, Random& random) {
  if (step.op->infer == nullptr || step.arguments.empty() || !step.arguments.front().is_value()) return;
  const Type x = sketch.type(step.arguments.front().value());
  if (Attr* shape = step.argument("shape")) {
    const Shape sizes = shape->integers();
    (void)x.with_shape(sizes);  // throws unless their product is in range
    if (product(sizes) != x.size()) *shape = with_size(sizes, x.size(), random);
  }
  if (step.argument("scale") != nullptr)
    fit_codes(step, step.argument("min") != nullptr ? step.argument("dtype")->dtype() : x.dtype());
  const Attr* axis = step.argument("axis");
  if (axis == nullptr || axis->integer() < 0 || axis->integer() >= x.rank()) return;
  const std::int64_t length = x.dim(axis->integer());
  if (Attr* stop = step.argument("stop")) {
    *stop = std::min(stop->integer(), length);
    *step.argument("start") = std::min(step.argument("start")->integer(), stop->integer());
  }
  if (step.argument("scales") != nullptr) fit_channels(step, length, random);
}

std::string unused_name(const Graph& graph, std::string_view wanted) {
  const auto is_taken = [&](const std::string& name) {
    return std::ranges::any_of(graph.inputs(), [&](const Input& each) { return each.name == name; });
  };
  std::string name(wanted.empty() ? "x" : wanted);
  for (int number = 2; is_taken(name); ++number) name = fmt::format("x{}", number);
  return name;
}

NodeId add_leaf(Instance& instance, Step& leaf, Random& random) {
  Graph& graph = instance.graph;
  if (leaf.contents) leaf.contents = values_like(leaf.contents, leaf.types.front(), random);
  if (leaf.is_constant) return graph.producer(graph.add_constant(leaf.contents));
  instance.models.push_back(leaf.contents);
  return graph.producer(graph.add_input(unused_name(graph, leaf.name.text()), leaf.types.front()));
}

NodeId add_op(Graph& graph, Step& step, const std::vector<NodeId>& nodes) {
  std::vector<Attr> arguments = step.arguments;
  for (Attr& argument : arguments) {
    argument = argument.map_values([&](ValueId operand) {
      const NodeId producer = nodes[step_of(operand)];
      if (result_of(operand) >= graph.result_count(producer)) throw error("a result is gone");
      return graph.result(producer, result_of(operand));
    });
  }
  if (!step.op->infers_types()) return graph.add(*step.op, std::move(arguments), step.types);
  const NodeId node = graph.add(*step.op, std::move(arguments));
  step.types = graph.result_types(node);
  if (step.types.empty()) throw error("an op has no results");
  return node;
}

std::vector<NodeId> whole_cone_of(const Graph& graph, std::span<const ValueId> values) {
  return cone_of(graph, values, [](ValueId) { return false; });
}

/// What is read outside the `cone` becomes an output.
Sketch sketch_of_cone(const Graph& graph, const std::vector<NodeId>& cone, NodeId root) {
  if (cone.size() > kMostSteps) throw error("an example is past the limit of {} nodes", kMostSteps);
  const auto leaves_cone = [&](ValueId value) {
    return graph.any_user(value, [&](NodeId user) { return std::ranges::find(cone, user) == cone.end(); });
  };
  IdMap<NodeId, std::size_t> places;
  Sketch sketch;
  for (const NodeId node : cone) {
    const ValueId first = graph.result(node);
    Step step{.types = graph.result_types(node)};
    step.has_other_use = node != root && std::ranges::any_of(graph.results(node), leaves_cone);
    if (const Tensor* constant = graph.constant(first)) {
      step.contents = *constant;
      step.is_constant = true;
    } else if (graph.is_input(first)) {
      const Input& input = *std::ranges::find(graph.inputs(), first, &Input::value);
      step.contents = input.state;
      step.name = Symbol(input.name);
    } else {
      step.op = &graph.op(node);
      for (const Attr& argument : graph.arguments(node)) {
        step.arguments.push_back(argument.map_values([&](ValueId operand) {
          return reference(places[graph.producer(operand)], graph.result_position(operand));
        }));
      }
    }
    places[node] = step_of(sketch.add(std::move(step)));
  }
  sketch.root = places[root];
  for (std::size_t i = 0; i < std::min<std::size_t>(graph.result_count(root), 64); ++i) {
    if (!leaves_cone(graph.result(root, i))) sketch.unused_results |= std::uint64_t{1} << i;
  }
  return sketch;
}

}  // namespace

Attr* Step::argument(std::string_view param) {
  const std::optional<std::size_t> found = op != nullptr ? op->find_param(param) : std::nullopt;
  return found ? &arguments[*found] : nullptr;
}

ValueId reference(std::size_t step, std::size_t result) {
  return {static_cast<std::uint32_t>((step * kResultsPerStep) + result)};
}

std::size_t step_of(ValueId reference) { return reference.index / kResultsPerStep; }

Type Sketch::type(ValueId reference) const {
  const std::vector<Type>& types = steps[step_of(reference)].types;
  return types[std::min(result_of(reference), types.size() - 1)];
}

ValueId Sketch::add(Step step) {
  steps.push_back(std::move(step));
  return reference(steps.size() - 1);
}

void Sketch::tidy() {
  std::vector<Step> old = std::exchange(steps, {});
  std::vector<std::size_t> places(old.size(), kNowhere);
  steps.reserve(old.size());
  root = place(old, root, places, steps);
  for (std::size_t index = 0; index < old.size(); ++index) {
    if (places[index] == kNowhere && old[index].has_other_use) place(old, index, places, steps);
  }
}

std::uint64_t Sketch::fingerprint() const {
  std::uint64_t hash = mixed(unused_results, target);
  const auto add_text = [&](std::string_view text) {
    for (const char c : text) hash = (hash * 1'000'003) + static_cast<unsigned char>(c);
  };
  for (const Step& step : steps) {
    hash = mixed(hash, step.is_leaf() ? static_cast<std::uint64_t>(step.types.front().dtype()) : step.op->id + 100);
    hash = mixed(hash, step.has_other_use ? 1 : 0);
    for (const std::int64_t size : step.types.front().shape()) hash = mixed(hash, size);
    for (const Attr& argument : step.arguments) add_text(to_string(argument));
    if (step.is_constant) add_text(step.contents.bytes().text());
  }
  return hash;
}

Sketch sketch_of(const Graph& graph, NodeId root) {
  return sketch_of_cone(graph, whole_cone_of(graph, graph.results(root)), root);
}

Sketch sketch_around(const Graph& graph, NodeId root) {
  std::vector<ValueId> ends{graph.result(root)};
  std::vector<NodeId> cone = whole_cone_of(graph, ends);
  std::deque<NodeId> pending(cone.begin(), cone.end());
  for (; !pending.empty(); pending.pop_front()) {
    for (const ValueId value : graph.results(pending.front())) {
      for (const NodeId user : graph.users(value)) {
        if (graph.result_count(user) == 0 || std::ranges::find(cone, user) != cone.end()) continue;
        ends.push_back(graph.result(user));
        std::vector<NodeId> wider = whole_cone_of(graph, ends);
        if (wider.size() > kMostSteps) return sketch_of_cone(graph, cone, root);
        std::ranges::copy_if(wider, std::back_inserter(pending),
                             [&](NodeId node) { return std::ranges::find(cone, node) == cone.end(); });
        cone = std::move(wider);
      }
    }
  }
  return sketch_of_cone(graph, cone, root);
}

std::optional<Instance> build(Sketch& sketch, std::int64_t most_elements, Random& random) {
  if (sketch.steps.size() > kMostSteps) return std::nullopt;
  Instance instance;
  Graph& graph = instance.graph;
  std::vector<NodeId> nodes;
  const auto is_large = [&](Type type) { return type.size() > most_elements; };
  try {
    for (Step& step : sketch.steps) {
      if (step.is_leaf() && is_large(step.types.front())) return std::nullopt;
      if (!step.is_leaf()) fit_arguments(sketch, step, random);
      nodes.push_back(step.is_leaf() ? add_leaf(instance, step, random) : add_op(graph, step, nodes));
      if (std::ranges::any_of(step.types, is_large)) return std::nullopt;
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  instance.root = nodes[sketch.root];
  for (std::size_t i = 0; i < graph.result_count(instance.root); ++i) {
    if (!is_unused(sketch, i)) graph.add_output(graph.result(instance.root, i));
  }
  for (const auto& [step, node] : ranges::views::zip(sketch.steps, nodes)) {
    if (!step.has_other_use || node == instance.root) continue;
    for (const ValueId result : graph.results(node)) graph.add_output(result);
  }
  if (!graph.is_used(instance.root)) return std::nullopt;
  return instance;
}

Instance rebuilt(Sketch sketch) {
  Random random(0);
  return build(sketch, kMaxElements, random).value();
}

}  // namespace rewrite::check
