#include "passes/support.hpp"

#include <algorithm>

#include <range/v3/view/zip.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/support/os/parallel.hpp"
#include "patterns/tools/test_inputs.hpp"
#include "patterns/tools/test_runner.hpp"

namespace rewrite {
namespace {

/// A framework's signatures say what a tensor is for only by its name.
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
      if (as_floats && tensor.dtype() != DType::Bool &&
          !is_named_like(param.name, {"index", "indices", "_ids", "_lens", "seqlen"}))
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

/// What became of one use of an op.
struct UseOutcome {
  std::optional<std::string> obstacle;  ///< why some of it can't run on the target, if so
  bool shows_scheme = false;            ///< it is work on real numbers, which the target does in the scheme's
};

bool is_dtype_of(std::optional<Scheme> scheme, DType dtype) {
  return !scheme ? is_float(dtype) : dtype == (scheme == Scheme::Int8 ? DType::I8 : DType::I16);
}

bool computes_in(std::optional<Scheme> scheme, const Graph& graph) {
  return std::ranges::any_of(topological_order(graph), [&](NodeId node) {
    return std::ranges::any_of(graph.operands(node), [&](ValueId value) {
      return graph.constant(value) == nullptr && is_dtype_of(scheme, graph.type(value).dtype());
    });
  });
}

/// Whether the host turns codes back into floats for the target, which then gains nothing from the scheme.
bool hands_over_floats(const Graph& main) {
  static const OpDef& delegate_call = builtin_op("delegate");
  return std::ranges::any_of(topological_order(main), [&](NodeId node) {
    return &main.op(node) == &delegate_call && std::ranges::any_of(main.operands(node), [&](ValueId value) {
      return main.op(main.producer(value)).has(Trait::Dequantizes);
    });
  });
}

UseOutcome outcome_of(Graph graph, const Library& library, const Target& target, const Target& host,
                      std::optional<Scheme> scheme) {
  const bool is_real = std::ranges::all_of(graph.input_types(), [](Type type) { return is_float(type.dtype()); }) &&
                       is_float(graph.output_types().front().dtype());
  CompileOptions options{.optimize = true,
                         .quantize = scheme,
                         .last_phase = target.vocabulary == TargetVocabulary::Host ? Phase::Host : Phase::Legalize};
  options.quantizer.method = RangeMethod::MinMax;
  options.tries_remedies = false;
  options.calibration = [inputs = test_inputs(graph, 0)] {
    return Samples{1, [inputs](std::size_t) { return inputs; }};
  };
  try {
    const Compiled compiled = compile(std::move(graph), library, target, host, options);
    if (!compiled.host_ops.empty()) return {compiled.host_ops.front().why.reason};
    if (scheme && hands_over_floats(compiled.program.main))
      return {fmt::format("{} runs it only in float", target.name)};
    const auto shows_scheme = [&](const Delegate& delegate) { return computes_in(scheme, delegate.graph); };
    return {std::nullopt, is_real && std::ranges::any_of(compiled.program.delegates, shows_scheme)};
  } catch (const Error& failure) {
    return {failure.message()};
  }
}

/// Those that its features allow. Only TOSA needs one for int8.
std::vector<std::optional<Scheme>> schemes_to_try(const Target& target) {
  if (target.vocabulary == TargetVocabulary::Host) return {std::nullopt};
  std::vector<std::optional<Scheme>> schemes;
  if (!target.is_integer_only()) schemes.emplace_back();
  if (target.vocabulary == TargetVocabulary::Tosa && !target.capabilities.has("int")) return schemes;
  schemes.emplace_back(Scheme::Int8);
  if (target.capabilities.has("int16")) schemes.emplace_back(Scheme::A16W8);
  return schemes;
}

}  // namespace

std::string_view to_string(std::optional<Scheme> scheme) {
  return !scheme ? "float" : scheme == Scheme::Int8 ? "int8" : "a16w8";
}

std::vector<Survey> survey_support(Library& library, const Target& target, const Target& host) {
  std::map<std::string, OpSupport> ops;
  std::vector<std::pair<std::string, Graph>> uses;
  for (const RuleTest* test : library.tests()) {
    const Rule* rule = test->example_of;
    if (rule == nullptr || !rule->is_definition || rule->root->vocabulary != Vocabulary::Framework) continue;
    OpSupport& support = ops[rule->root->name];
    for (Graph& use : ordinary_uses(parse_test(*test, library.ops()).given, *rule->root)) {
      uses.emplace_back(rule->root->name, std::move(use));
      ++support.uses;
    }
  }
  std::vector<Survey> shown;
  std::vector<Survey> others;
  for (const std::optional<Scheme> scheme : schemes_to_try(target)) {
    std::vector<UseOutcome> outcomes(uses.size());
    parallel_for(std::ssize(uses), [&](std::int64_t i) {
      // Copies, because a target caches what it has checked.
      outcomes[i] = outcome_of(uses[i].second, library, Target(target), Target(host), scheme);
    });
    Survey survey{scheme, ops};
    for (const auto& [use, outcome] : ranges::views::zip(uses, outcomes)) {
      OpSupport& support = survey.ops[use.first];
      if (outcome.obstacle && support.uses_on_host++ == 0) support.reason = *outcome.obstacle;
    }
    (std::ranges::any_of(outcomes, &UseOutcome::shows_scheme) ? shown : others).push_back(std::move(survey));
  }
  return shown.empty() ? others : shown;
}

}  // namespace rewrite
