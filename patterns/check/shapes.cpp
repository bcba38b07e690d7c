#include "patterns/check/shapes.hpp"

#include <algorithm>

#include <range/v3/view/enumerate.hpp>

namespace rewrite::check {
namespace {

std::vector<Step*> sources_of(Sketch& sketch) {
  std::vector<Step*> sources;
  for (Step& step : sketch.steps) {
    if (is_source(step)) sources.push_back(&step);
  }
  return sources;
}

Shape shape_of(const Step& source) { return source.types.front().shape(); }

void set_shape(Step& source, const Shape& shape) {
  source.types.front() = source.types.front().with_shape(shape);
  if (!source.is_leaf()) source.arguments.front() = shape;
}

/// One axis that is put into, or taken out of, tensors of some rank.
struct RankChange {
  std::int64_t rank;
  std::int64_t axis;
  bool grows;

  [[nodiscard]] std::int64_t moved(std::int64_t other) const {
    return grows ? other + (other >= axis ? 1 : 0) : other - (other > axis || other == rank - 1 ? 1 : 0);
  }
  /// For a list that stands for the last axes.
  [[nodiscard]] Shape applied(Shape items, std::int64_t item) const {
    const std::int64_t position = axis - (rank - std::ssize(items));
    if (position < 0) return items;
    if (grows) {
      items.insert(items.begin() + position, item);
    } else {
      items.erase(items.begin() + position);
    }
    return items;
  }
};

Attr with_rank_changed(const Attr& argument, const Param& param, const RankChange& change, Random& random) {
  if (argument.is_int() && (param.name == "axis" || param.name == "dim") && argument.integer() >= 0)
    return change.moved(argument.integer());
  std::optional<Shape> items = integers_of(argument);
  if (!items || param.name == "shape" || param.name == "zeros" || std::ssize(*items) > change.rank) return argument;
  if (param.name == "order" || param.name == "dims" || param.name == "axes" || param.name == "dim") {
    const bool lists_all = std::ssize(*items) == change.rank && param.name != "axes";
    if (!change.grows) std::erase(*items, change.axis);
    for (std::int64_t& item : *items) item = change.moved(item);
    if (change.grows && lists_all) items->insert(items->begin() + random.between(0, change.rank), change.axis);
    return *items;
  }
  return change.applied(*items, !items->empty() ? random.pick(*items) : param.name == "times" ? 1 : 0);
}

}  // namespace

bool is_source(Step& step) {
  return step.is_leaf() || (step.op->infer != nullptr && step.argument("shape") == step.arguments.data());
}

void set_size(Step* source, std::size_t axis, std::int64_t size) {
  if (source == nullptr || axis >= shape_of(*source).size()) return;
  Shape shape = shape_of(*source);
  shape[axis] = size;
  set_shape(*source, shape);
}

std::optional<std::int64_t> length_indexed_by(Sketch& sketch, const Step& leaf) {
  if (!is_integer(leaf.types.front().dtype())) return std::nullopt;
  for (Step& step : sketch.steps) {
    const Attr* indices = step.argument(step.argument("index") != nullptr ? "index" : "indices");
    if (indices == nullptr || leaf_behind(sketch, *indices) != &leaf || !step.arguments.front().is_value()) continue;
    const Type x = sketch.type(step.arguments.front().value());
    const Attr* named = step.argument(step.argument("dim") != nullptr ? "dim" : "axis");
    const std::int64_t unnamed = step.op->vocabulary == Vocabulary::Tosa ? 1 : 0;
    const std::int64_t axis = named != nullptr && named->is_int() ? named->integer() : unnamed;
    if (axis >= -x.rank() && axis < x.rank()) return x.dim(axis < 0 ? axis + x.rank() : axis);
  }
  return std::nullopt;
}

Step* leaf_behind(Sketch& sketch, const Attr& tensor) {
  const Attr* link = &tensor;
  while (link->is_value()) {
    Step& step = sketch.steps[step_of(link->value())];
    if (step.is_leaf()) return &step;
    if (step.arguments.empty()) break;
    link = &step.arguments.front();
  }
  return nullptr;
}

void replace_size(Sketch& sketch, AttributeSource& source, Random& random) {
  const std::vector<Step*> sources = sources_of(sketch);
  if (sources.empty()) return;
  const Shape chosen = shape_of(*random.pick(sources));
  if (chosen.empty()) return;
  const std::int64_t old = random.pick(chosen);
  const std::int64_t size = random.one_in(4) && old > 1 ? random.pick(chosen) : source.any_size();
  replace_size_by(sketch, old, size);
}

void replace_size_by(Sketch& sketch, std::int64_t old, std::int64_t size) {
  for (Step* each : sources_of(sketch)) {
    Shape shape = shape_of(*each);
    std::ranges::replace(shape, old, size);
    set_shape(*each, shape);
  }
  for (Step& step : sketch.steps) {
    for (const std::string_view param : {"shape", "size", "stop", "count"}) {
      Attr* argument = step.argument(param);
      if (argument == nullptr) continue;
      if (*argument == Attr(old)) *argument = size;
      if (std::optional<Shape> sizes = integers_of(*argument)) {
        std::ranges::replace(*sizes, old, size);
        *argument = *sizes;
      }
    }
  }
}

void resize_axis(Sketch& sketch, AttributeSource& source, Random& random) {
  const std::vector<Step*> sources = sources_of(sketch);
  if (sources.empty()) return;
  Step* chosen = random.pick(sources);
  const Shape shape = shape_of(*chosen);
  if (shape.empty()) return;
  const std::size_t axis = random.below(shape.size());
  const std::int64_t size = source.any_size();
  if (random.one_in(2)) return set_size(chosen, axis, size);
  for (Step* each : sources) {
    const Shape other = shape_of(*each);
    const std::size_t aligned = axis + other.size() - shape.size();
    if (aligned < other.size() && other[aligned] == shape[axis]) set_size(each, aligned, size);
  }
}

void change_rank(Sketch& sketch, AttributeSource& /*source*/, Random& random) {
  const std::vector<Step*> sources = sources_of(sketch);
  std::int64_t rank = 0;
  for (const Step* each : sources) rank = std::max(rank, std::ssize(shape_of(*each)));
  const bool grows = rank == 0 || (rank < 8 && random.one_in(2));
  const RankChange change{rank, random.between(0, grows ? rank : rank - 1), grows};
  const std::int64_t size = random.between(1, 3);
  for (Step* each : sources) {
    // A vector beside tensors of a higher rank is mostly a bias or a list of indices.
    if (std::ssize(shape_of(*each)) >= std::min<std::int64_t>(rank, 2))
      set_shape(*each, change.applied(shape_of(*each), size));
  }
  for (Step& step : sketch.steps) {
    for (auto&& [i, argument] : ranges::views::enumerate(step.arguments))
      argument = with_rank_changed(argument, step.op->params[i], change, random);
  }
}

void change_broadcast(Sketch& sketch, AttributeSource& source, Random& random) {
  const std::vector<Step*> sources = sources_of(sketch);
  if (sources.empty()) return;
  Step& chosen = *random.pick(sources);
  Shape shape = random.one_in(2) ? shape_of(chosen) : shape_of(random.pick(sketch.steps));
  switch (random.below(5)) {
    case 0: shape.erase(shape.begin(), shape.begin() + random.between(0, std::ssize(shape))); break;
    case 1: shape.insert(shape.begin(), random.one_in(2) ? 1 : source.any_size()); break;
    case 2: random.shuffle(shape); break;
    case 3:
      for (std::int64_t& size : shape) size = random.one_in(2) ? 1 : size;
      break;
    default: break;
  }
  set_shape(chosen, shape);
}

void regroup(Sketch& sketch, AttributeSource& source, Random& random) {
  const auto layer = std::ranges::find_if(sketch.steps, [](Step& step) {
    return step.argument("groups") != nullptr && step.argument("weight") != nullptr && step.argument("bias") != nullptr;
  });
  if (layer == sketch.steps.end()) return resize_axis(sketch, source, random);
  const std::int64_t groups = random.between(1, 3);
  const std::int64_t inputs = random.between(1, 3);
  const std::int64_t outputs = groups * random.between(1, 3);
  // `repair` fits the other layers' weights.
  for (Step& other : sketch.steps) {
    if (other.argument("groups") != nullptr && !random.one_in(4)) *other.argument("groups") = groups;
  }
  *layer->argument("groups") = groups;
  set_size(leaf_behind(sketch, layer->arguments.front()), 1, groups * inputs);
  set_size(leaf_behind(sketch, *layer->argument("weight")), 0, outputs);
  set_size(leaf_behind(sketch, *layer->argument("weight")), 1, inputs);
  set_size(leaf_behind(sketch, *layer->argument("bias")), 0, outputs);
}

}  // namespace rewrite::check
