#include "serialize/c/nest.hpp"

#include <algorithm>
#include <utility>

#include "ir/eval/compute.hpp"
#include "ir/order.hpp"
#include "ir/support/words.hpp"
#include "serialize/c/scalar.hpp"
#include "serialize/c/spelling.hpp"

namespace rewrite::c {
namespace {

/// Each may add three parameters, and C promises 127.
constexpr int kMostFusedNodes = 40;

bool is_reduction(const OpDef& op) { return is_among(op.name, {"strided_reduce", "strided_dot"}); }

Attr identity_of(std::string_view op, DType dtype) {
  if (op == "maximum") return least_value(dtype);
  return op == "minimum" ? greatest_value(dtype) : Attr(op == "mul" ? 1 : 0);
}

}  // namespace

Fusion::Fusion(const Graph& fused) : graph(fused) {
  IdMap<NodeId, NodeId> homes;  // the node for one of whose elements a node reads its operands
  const std::vector<NodeId> order = topological_order(graph);
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    homes[*node] = *node;
    if (graph.result_count(*node) != 1 || !graph.is_used(*node)) continue;
    const std::vector<NodeId> users = graph.users(graph.result(*node));
    const NodeId home = homes.get(users.front());
    if (!home || std::ranges::any_of(users, [&](NodeId user) { return homes.get(user) != home; })) continue;
    has_one_reader[*node] = true;
    const bool keeps_position = graph.op(*node).has(Trait::Pointwise) && graph.result_count(home) == 1 &&
                                graph.type(graph.result(*node)).size() >= graph.type(graph.result(home)).size();
    if (keeps_position || graph.op(*node).name == "view") homes[*node] = home;
  }
}

ValueId behind_views(const Graph& graph, ValueId value) {
  while (graph.op(graph.producer(value)).name == "view") value = graph.operands(graph.producer(value)).front();
  return value;
}

bool gives_single_elements(const Graph& graph, NodeId node) {
  const OpDef& op = graph.op(node);
  return op.has(Trait::Pointwise) || is_reduction(op) || is_among(op.name, {"strided", "take", "fill", "iota"});
}

Index stepped(const std::vector<Index>& positions, std::span<const std::int64_t> steps, std::int64_t start) {
  Index index{start};
  for (std::size_t i = 0; i < positions.size(); ++i) index.add(positions[i], steps[i]);
  return index;
}

Nest::Nest(Fusion& fusion, std::vector<ValueId> writes, bool fuses)
    : fusion_(fusion),
      graph_(fusion.graph),
      code_{.writes = std::move(writes)},
      nodes_left_(fuses ? kMostFusedNodes : 0) {}

void Nest::loop(const Shape& shape, const std::function<void(const std::vector<Index>&)>& body) {
  if (product(shape) == 0) return;
  if (product(shape) > INT32_MAX) throw error("a loop over {} is past the limit of 2^31 elements", to_string(shape));
  const int outer_depth = depth_;
  const double outer_turns = turns_;
  const std::size_t outer_known = known_.size();
  std::vector<Index> positions(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const std::string name = fmt::format("i{}", depth_);
    line(fmt::format("for (int32_t {0} = 0; {0} < {1}; ++{0}) {{", name, shape[axis]));
    positions[axis].terms = {{name, shape[axis], 1}};
    ++depth_;
    turns_ *= static_cast<double>(shape[axis]);
    code_.turns += turns_;
  }
  body(positions);
  while (depth_ > outer_depth) {
    --depth_;
    line("}");
  }
  turns_ = outer_turns;
  known_.resize(outer_known);
}

void Nest::for_each_element(const Shape& shape, const std::function<void(const Index&)>& body) {
  loop(shape, [&](const std::vector<Index>& positions) { body(stepped(positions, row_major_strides(shape))); });
}

bool Nest::may_compute(NodeId node) const {
  if (nodes_left_ <= 0 || !gives_single_elements(graph_, node) || fusion_.is_stored.get(node)) return false;
  const std::string& op = graph_.op(node).name;
  if (is_among(op, {"strided", "fill", "iota"})) return true;
  const bool repeats_none = turns_ <= static_cast<double>(graph_.type(graph_.result(node)).size());
  // Storing the floats would take four times the room of the codes.
  if (op == "dequantize") return repeats_none || graph_.constant(graph_.operands(node).front()) != nullptr;
  return repeats_none && !is_shared_ && fusion_.has_one_reader.get(node);
}

std::string Nest::read(ValueId value, const Index& index) {
  const bool was_shared = is_shared_;
  for (; graph_.op(graph_.producer(value)).name == "view"; value = graph_.operands(graph_.producer(value)).front())
    is_shared_ = is_shared_ || !fusion_.has_one_reader.get(graph_.producer(value));
  const NodeId node = graph_.producer(value);
  const Type type = graph_.type(value);
  const std::pair key{value, index.text()};
  const Tensor* constant = graph_.constant(value);
  std::optional<std::string> element;
  if (const auto known = std::ranges::find(known_, key, [](const auto& each) { return each.first; });
      known != known_.end()) {
    element = known->second;
  } else if (type.size() == 0 || (constant != nullptr && constant->is_splat())) {
    element = number(type.size() == 0 ? Attr(0) : constant->at(0), type.dtype());
  } else if (may_compute(node)) {
    --nodes_left_;
    is_shared_ = is_shared_ || !fusion_.has_one_reader.get(node);
    element = compute(node, index);
  }
  is_shared_ = was_shared;
  if (!element) {
    element = variable(type.dtype(), loaded(fmt::format("{}[{}]", pointer(value), key.second), type.dtype()));
    code_.accesses += turns_;
  }
  known_.emplace_back(key, *element);
  return *element;
}

std::optional<std::string> Nest::compute(NodeId node, const Index& index) {
  const OpDef& op = graph_.op(node);
  const Type type = graph_.type(graph_.result(node));
  std::optional<std::string> element;
  if (op.name == "fill") {
    element = number(graph_.argument(node, "value"), type.dtype());
  } else if (op.name == "iota") {
    element = variable(type.dtype(),
                       narrowed(converted(variable(DType::I32, index.text()), DType::I32, type.dtype()), type.dtype()));
  } else if (op.name == "strided") {
    const std::optional<Index> source = restrided(index, type.shape(), graph_.argument(node, "steps").integers(),
                                                  graph_.argument(node, "start").integer());
    if (source) element = read(graph_.operands(node).front(), *source);
  } else {
    element = op.name == "take" ? taken(node, index) : is_reduction(op) ? reduced(node, index) : pointwise(node, index);
  }
  if (element) count(node);
  return element;
}

/// An integer gets a variable, since compilers warn of what they can tell from a literal.
std::string Nest::number(const Attr& value, DType dtype) {
  return is_float(dtype) ? literal(value, dtype) : variable(dtype, literal(value, dtype));
}

std::optional<std::string> Nest::pointwise(NodeId node, const Index& index) {
  const Type type = graph_.type(graph_.result(node));
  std::vector<Index> positions;
  for (const Type operand : graph_.operand_types(node)) {
    std::optional<Index> position = restrided(index, type.shape(), broadcast_steps(operand.shape(), type.shape()));
    if (!position) return std::nullopt;
    positions.push_back(std::move(*position));
  }
  std::vector<std::string> operands;
  for (const ValueId operand : graph_.operands(node)) operands.push_back(read(operand, positions[operands.size()]));
  return variable(type.dtype(), narrowed(expression(node, std::move(operands)), type.dtype()));
}

std::string Nest::expression(NodeId node, std::vector<std::string> operands) {
  const std::string& op = graph_.op(node).name;
  const DType from = graph_.operand_types(node).back().dtype();
  const DType to = graph_.type(graph_.result(node)).dtype();
  const auto argument = [&](std::string_view name) { return graph_.argument(node, name); };
  if (op == "cast") return converted(operands.front(), from, to);
  if (op == "dequantize") {
    const DType real = to == DType::F64 ? DType::F64 : DType::F32;
    return fmt::format("({} - {}) * {}", converted(operands.front(), from, real), literal(argument("zero"), real),
                       literal(argument("scale"), real));
  }
  if (op == "quantize") {
    const std::string code =
        variable(DType::F32,
                 fmt::format("nearbyintf({} * {}) + {}", converted(operands.front(), from, DType::F32),
                             literal(1 / argument("scale").real(), DType::F32), literal(argument("zero"), DType::F32)));
    return saturated(code, DType::F32, to, argument("min").integer(), argument("max").integer());
  }
  if (is_float(from)) return scalar_op(op, from, operands);
  // Compilers warn of a variable that is compared with itself.
  if (operands.size() == 2 && operands[0] == operands[1]) operands[1] = variable(from, operands[0]);
  if (op == "div" || op == "fmod") fail_if(operands[1] + " == 0", "zeroDivisor");
  return scalar_op(op, from, operands);
}

std::optional<std::string> Nest::taken(NodeId node, const Index& index) {
  const ValueId x = graph_.operands(node).front();
  const ValueId indices = graph_.operands(node).back();
  const AroundAxis around(graph_.type(x).shape(), graph_.argument(node, "axis").integer());
  const Shape shape{around.outer, graph_.type(indices).size(), around.inner};
  std::optional<Index> source = restrided(index, shape, {around.size * around.inner, 0, 1});
  const std::optional<Index> which = restrided(index, shape, {0, 1, 0});
  if (!source || !which) return std::nullopt;
  return read(x, source->add(read_position(indices, *which, around.size), around.inner));
}

Index Nest::read_position(ValueId indices, const Index& index, std::int64_t size) {
  const std::string position = read(indices, index);
  fail_if(fmt::format("{0} < 0 || {0} >= {1}", position, size), "badIndex");
  return {0, {{"(int32_t)" + position, size, 1}}};
}

std::optional<std::string> Nest::reduced(NodeId node, const Index& index) {
  const Type type = graph_.type(graph_.result(node));
  const DType dtype = type.dtype();
  const bool is_dot = graph_.op(node).name == "strided_dot";
  struct Factor {
    ValueId value;
    Index first;
    Shape window_steps;
    std::int64_t zero;
  };
  std::vector<Factor> factors;
  for (const ValueId operand : graph_.operands(node)) {
    const std::string prefix = !is_dot ? "" : factors.empty() ? "a_" : "b_";
    const Shape steps = graph_.argument(node, prefix + "steps").integers();
    const std::optional<Index> first = restrided(index, type.shape(), steps);
    if (!first) return std::nullopt;
    factors.push_back({operand, *first, Shape(steps.begin() + type.rank(), steps.end()),
                       is_dot ? graph_.argument(node, prefix + "zero").integer() : 0});
  }
  const std::string_view by = is_dot ? "add" : graph_.argument(node, "by").string();
  const std::string total = variable(dtype, literal(identity_of(by, dtype), dtype));
  loop(graph_.argument(node, "window").integers(), [&](const std::vector<Index>& positions) {
    std::vector<std::string> terms;
    for (const Factor& factor : factors) {
      const std::string element = read(factor.value, stepped(positions, factor.window_steps).add(factor.first, 1));
      terms.push_back(converted(element, graph_.type(factor.value).dtype(), dtype));
      if (factor.zero != 0) terms.back() = fmt::format("({} - {})", terms.back(), literal(factor.zero, dtype));
    }
    accumulate(total, by, dtype, is_dot ? "(" + scalar_op("mul", dtype, terms) + ")" : terms.front());
  });
  return is_float(dtype) && byte_size(dtype) == 2 ? variable(dtype, narrowed(total, dtype)) : total;
}

std::string Nest::pointer(ValueId value) {
  value = behind_views(graph_, value);
  if (const auto found = std::ranges::find(code_.writes, value); found != code_.writes.end())
    return fmt::format("out{}", found - code_.writes.begin());
  if (std::ranges::count(code_.reads, value) == 0) code_.reads.push_back(value);
  fusion_.is_stored[graph_.producer(value)] = true;
  return fmt::format("in{}", std::ranges::find(code_.reads, value) - code_.reads.begin());
}

void Nest::write(ValueId value, const Index& index, const std::string& element) {
  line(fmt::format("{}[{}] = {};", pointer(value), index.text(), stored(element, graph_.type(value).dtype())));
  code_.accesses += turns_;
}

std::string Nest::variable(DType dtype, const std::string& expression) {
  std::string name = fmt::format("v{}", names_++);
  line(fmt::format("{} {} = {};", variable_type(dtype), name, expression));
  return name;
}

void Nest::accumulate(const std::string& total, std::string_view op, DType dtype, const std::string& term) {
  const std::string next = scalar_op(op, dtype, std::array{total, term});
  line(fmt::format("{} = {};", total, is_float(dtype) ? next : narrowed(next, dtype)));
}

void Nest::line(std::string_view text) {
  const std::string margin(2 * static_cast<std::size_t>(depth_), ' ');
  body_ += margin + indented(std::string(text), margin) + "\n";
}

void Nest::count(NodeId node, double elements) { code_.elements[node] += turns_ * elements; }

void Nest::fail_if(const std::string& condition, std::string_view status) {
  line(fmt::format("if ({}) return {};", condition, status));
  code_.may_fail = true;
}

NestCode Nest::finish() && {
  std::vector<std::string> parameters;
  for (const auto& [values, qualifier] : {std::pair{&code_.reads, "const "}, std::pair{&code_.writes, ""}}) {
    for (const ValueId value : *values)
      parameters.push_back(
          fmt::format("{}{} *restrict {}", qualifier, element_type(graph_.type(value).dtype()), pointer(value)));
  }
  code_.text = fmt::format("({}) {{\n{}{}}}\n", joined(parameters), body_, code_.may_fail ? "  return 0;\n" : "");
  return std::move(code_);
}

}  // namespace rewrite::c
