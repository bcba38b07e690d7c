#include "passes/precision.hpp"

#include <set>

#include <range/v3/view/enumerate.hpp>

#include "ir/order.hpp"
#include "ir/regions.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

/// The user's patterns outrank the scheme and the search.
constexpr std::size_t kFirstPatternRank = 2;

/// `name` and the modules that hold it.
void add_with_parents(std::set<std::string_view>& names, std::string_view name) {
  while (!name.empty() && names.insert(name).second) {
    const std::size_t dot = name.rfind('.');
    name = name.substr(0, dot == std::string_view::npos ? 0 : dot);
  }
}

std::vector<OriginId> layers_of(const Graph& model) {
  std::vector<OriginId> layers;
  for (const Graph* graph : with_all_regions(model)) {
    for (const NodeId node : topological_order(*graph)) {
      if (graph->origin_id(node) && !graph->operands(node).empty() && graph->result_count(node) > 0)
        layers.push_back(graph->origin_id(node));
    }
  }
  return layers;
}

Error no_match(const std::string& pattern, const std::set<std::string_view>& modules) {
  const Error failure = error("the pattern `{}` of --precision matches no module", pattern);
  if (modules.empty()) return failure.with_help("the model has no submodules; `*` matches all of it");
  const std::string guess = did_you_mean(pattern, {modules.begin(), modules.end()});
  return failure
      .with_note("a module that is folded into another, as a batch norm into its convolution, goes by one name")
      .with_help(guess.empty() ? fmt::format("modules have names like `{}`; --accuracy lists more", *modules.rbegin())
                               : guess);
}

}  // namespace

bool covers_module(std::string_view pattern, std::string_view module) {
  // On a mismatch, only the latest star needs to take more.
  std::size_t in_pattern = 0;
  std::size_t in_module = 0;
  std::optional<std::pair<std::size_t, std::size_t>> retry;
  while (in_pattern < pattern.size() || (in_module < module.size() && module[in_module] != '.')) {
    const bool both_go_on = in_pattern < pattern.size() && in_module < module.size();
    if (in_pattern < pattern.size() && pattern[in_pattern] == '*') {
      retry = {++in_pattern, in_module};
    } else if (both_go_on && (pattern[in_pattern] == '?' || pattern[in_pattern] == module[in_module])) {
      ++in_pattern;
      ++in_module;
    } else if (retry && retry->second < module.size()) {
      in_pattern = retry->first;
      in_module = ++retry->second;
    } else {
      return false;
    }
  }
  return true;
}

bool covers_any_layer(std::string_view pattern, const Graph& graph) {
  return std::ranges::any_of(layers_of(graph),
                             [&](OriginId layer) { return covers_module(pattern, graph.origin(layer).module); });
}

PrecisionPlan::PrecisionPlan(const Graph& graph, std::vector<ModulePrecision> modules) : modules_(std::move(modules)) {
  if (modules_.empty()) return;
  std::set<std::string_view> names;
  std::vector<bool> matches(modules_.size());
  for (const OriginId layer : layers_of(graph)) {
    add_with_parents(names, graph.origin(layer).module);
    for (const auto& [i, choice] : ranges::views::enumerate(modules_)) {
      if (!covers_module(choice.pattern, graph.origin(layer).module)) continue;
      matches[i] = true;
      choices_[layer] = i;
    }
  }
  for (const auto& [i, choice] : ranges::views::enumerate(modules_)) {
    if (!matches[i]) throw no_match(choice.pattern, names);
  }
}

const ModulePrecision* PrecisionPlan::choice_for(OriginId layer) const {
  const std::optional<std::size_t> choice = choices_.get(layer);
  return choice ? &modules_[*choice] : nullptr;
}

bool PrecisionPlan::keeps_float(OriginId layer) const {
  const ModulePrecision* choice = choice_for(layer);
  return choice != nullptr && choice->precision == Precision::Float;
}

std::optional<Width> PrecisionPlan::width_of(OriginId layer) const {
  const std::optional<std::size_t> choice = choices_.get(layer);
  if (!choice || keeps_float(layer)) return std::nullopt;
  return Width{.is_wide = modules_[*choice].precision == Precision::A16W8, .rank = kFirstPatternRank + *choice};
}

}  // namespace rewrite
