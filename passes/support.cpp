#include "passes/support.hpp"

#include <algorithm>

#include "ir/order.hpp"
#include "patterns/test_runner.hpp"

namespace rewrite {
namespace {

/// The uses of the op in its example that say something about ordinary models, each given an origin of its own.
std::vector<OriginId> mark_uses(Graph& graph, const OpDef& op) {
  std::vector<NodeId> uses = topological_order(graph);
  std::erase_if(uses, [&](NodeId node) { return &graph.op(node) != &op; });
  const auto is_unusual = [&](NodeId node) {
    const std::vector<Type> types = graph.operand_types(node);
    return std::any_of(types.begin(), types.end(), [](Type type) { return type.dtype() != DType::F32; });
  };
  if (!std::all_of(uses.begin(), uses.end(), is_unusual)) std::erase_if(uses, is_unusual);
  std::vector<OriginId> origins;
  for (const NodeId node : uses) graph.set_origin(node, origins.emplace_back(graph.add_origin({op.name})));
  return origins;
}

void note_use_on_host(OpSupport& support, const std::string& reason) {
  if (support.uses_on_host++ == 0) support.reason = reason;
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
  for (const RuleTest* test : library.tests()) {
    const Rule* rule = test->example_of;
    if (rule == nullptr || !rule->is_definition || rule->root->vocabulary != Vocabulary::Framework) continue;
    Graph graph = parse_test(*test, library.ops()).given;
    const std::vector<OriginId> uses = mark_uses(graph, *rule->root);
    OpSupport& support = survey[rule->root->name];
    support.uses += uses.size();

    CompileOptions options{.quantize = scheme,
                           .last_phase = target.vocabulary == TargetVocabulary::Host ? Phase::Host : Phase::Legalize};
    options.quantizer.method = RangeMethod::MinMax;
    options.calibration = [inputs = test_inputs(graph, 0)] {
      return Samples{1, [inputs](std::size_t) { return inputs; }};
    };
    try {
      const std::vector<HostOp> left = compile(std::move(graph), library, target, host, options).host_ops;
      for (const OriginId use : uses) {
        const auto found = std::find_if(left.begin(), left.end(), [&](const HostOp& op) { return op.origin == use; });
        if (found != left.end()) note_use_on_host(support, found->why.reason);
      }
    } catch (const Error& failure) {
      for (std::size_t i = 0; i < uses.size(); ++i) note_use_on_host(support, failure.message());
    }
  }
  return survey;
}

}  // namespace rewrite
