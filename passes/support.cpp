#include "passes/support.hpp"

#include <algorithm>

#include <range/v3/view/zip.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/order.hpp"
#include "ir/support/os/parallel.hpp"
#include "patterns/tools/test_inputs.hpp"
#include "patterns/tools/test_runner.hpp"

namespace rewrite {
namespace {

/// PyTorch's signatures say what a tensor is for only by its name.
bool is_named_like(std::string_view param, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return param.find(part) != std::string_view::npos; });
}

/// Examples are awkward on purpose. This is one use from an example as a model would have it: with f32 data if
/// `as_floats`, 32-bit indices, constant weights, and only its first result read.
Graph ordinary_use(const Graph& example, NodeId use, const IdMap<ValueId, Tensor>& contents, bool as_floats) {
  const OpDef& op = example.op(use);
  Graph graph;
  std::vector<Attr> arguments = example.arguments(use);
  for (auto&& [argument, param] : ranges::views::zip(arguments, op.params)) {
    argument = argument.map_values([&](ValueId value) {
      Tensor tensor = contents.get(value);
      if (as_floats && tensor.dtype() != DType::Bool && !is_named_like(param.name, {"index", "indices"}))
        tensor = cast(tensor, DType::F32);
      const bool is_learned = is_named_like(param.name, {"weight", "bias", "running_", "params", "w_", "b_"});
      if (is_learned || example.constant(value) != nullptr) return graph.add_constant(tensor);
      if (tensor.dtype() == DType::I64) tensor = cast(tensor, DType::I32);
      return graph.add_input(param.name, tensor.type(), tensor);
    });
  }
  ValueId result = graph.result(graph.add(op, std::move(arguments)));
  if (graph.type(result).dtype() == DType::I64) result = graph.apply(builtin_op("cast"), {result, DType::I32});
  graph.add_output(result);
  return graph;
}

std::vector<Graph> ordinary_uses(const Graph& example, const OpDef& op) {
  IdMap<ValueId, Tensor> contents;
  (void)evaluate(example, test_inputs(example, 0),
                 [&](ValueId value, const Tensor& tensor) { contents[value] = tensor; });
  std::vector<Graph> uses;
  for (const NodeId node : topological_order(example)) {
    if (&example.op(node) != &op || example.type(example.result(node)).size() == 0) continue;
    try {
      uses.push_back(ordinary_use(example, node, contents, true));
    } catch (const Error&) {
      uses.push_back(ordinary_use(example, node, contents, false));  // it takes no floats
    }
  }
  return uses;
}

/// Why some of the graph can't run on the target, if so.
std::optional<std::string> obstacle_to(Graph graph, const Library& library, const Target& target, const Target& host,
                                       std::optional<Scheme> scheme) {
  CompileOptions options{.optimize = true,
                         .quantize = scheme,
                         .last_phase = target.vocabulary == TargetVocabulary::Host ? Phase::Host : Phase::Legalize};
  options.quantizer.method = RangeMethod::MinMax;
  options.calibration = [inputs = test_inputs(graph, 0)] {
    return Samples{1, [inputs](std::size_t) { return inputs; }};
  };
  try {
    const std::vector<HostOp> left = compile(std::move(graph), library, target, host, options).host_ops;
    return left.empty() ? std::nullopt : std::optional(left.front().why.reason);
  } catch (const Error& failure) {
    return failure.message();
  }
}

}  // namespace

std::vector<std::optional<Scheme>> schemes_of(const Target& target) {
  if (target.vocabulary != TargetVocabulary::Tosa) return {std::nullopt};
  std::vector<std::optional<Scheme>> schemes;
  if (!target.is_integer_only()) schemes.emplace_back();
  if (target.capabilities.has("int")) schemes.emplace_back(Scheme::Int8);
  if (target.capabilities.has("int") && target.capabilities.has("int16")) schemes.emplace_back(Scheme::A16W8);
  return schemes;
}

std::string_view to_string(std::optional<Scheme> scheme) {
  return !scheme ? "float" : scheme == Scheme::Int8 ? "int8" : "a16w8";
}

std::map<std::string, OpSupport> survey_support(Library& library, const Target& target, const Target& host,
                                                std::optional<Scheme> scheme) {
  std::map<std::string, OpSupport> survey;
  std::vector<std::pair<OpSupport*, Graph>> uses;
  for (const RuleTest* test : library.tests()) {
    const Rule* rule = test->example_of;
    if (rule == nullptr || !rule->is_definition || rule->root->vocabulary != Vocabulary::Framework) continue;
    OpSupport& support = survey[rule->root->name];
    for (Graph& use : ordinary_uses(parse_test(*test, library.ops()).given, *rule->root))
      uses.emplace_back(&support, std::move(use));
  }
  std::vector<std::optional<std::string>> obstacles(uses.size());
  parallel_for(std::ssize(uses), [&](std::int64_t i) {
    // Copies, because a target caches what it has checked.
    obstacles[i] = obstacle_to(std::move(uses[i].second), library, Target(target), Target(host), scheme);
  });
  for (auto&& [use, obstacle] : ranges::views::zip(uses, obstacles)) {
    OpSupport& support = *use.first;
    ++support.uses;
    if (obstacle && support.uses_on_host++ == 0) support.reason = std::move(*obstacle);
  }
  return survey;
}

}  // namespace rewrite
