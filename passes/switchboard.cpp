#include "passes/switchboard.hpp"

#include <algorithm>

namespace rewrite {
namespace {

/// Before layout or after it.
std::set<const Rule*> rules_for_delegates(Engine engine) {
  const std::vector<const Rule*> before = rules_of(engine.library, {Phase::Cleanup}, engine.capabilities);
  engine.capabilities.features.emplace("laid_out");
  const std::vector<const Rule*> after = rules_of(engine.library, {Phase::Cleanup, Phase::Tune}, engine.capabilities);
  std::set<const Rule*> all(before.begin(), before.end());
  all.insert(after.begin(), after.end());
  return all;
}

}  // namespace

Switchboard::Switchboard(const Engine& engine, const std::set<std::string>& tried, const Switches& switches)
    : usual_(engine), switches_(switches), engine_(engine) {
  for (const auto& [feature, places] : switches) {
    if (!usual_.capabilities.has(feature)) {
      engine_.capabilities.features.insert(feature);
    } else if (places.empty()) {
      engine_.capabilities.features.erase(feature);
    }
  }
  const std::set<const Rule*> with_all = rules_for_delegates(engine_);
  for (const std::string& feature : tried) {
    Engine lacking = engine_;
    if (lacking.capabilities.features.erase(feature) == 0) continue;
    const std::set<const Rule*> left = rules_for_delegates(lacking);
    for (const Rule* rule : with_all) {
      if (!left.contains(rule)) features_of_.emplace(rule, feature);
    }
  }
}

bool Switchboard::admit(const Rule& rule, OriginId place) {
  const auto [first, last] = features_of_.equal_range(&rule);
  const auto is_on = [&](const auto& entry) {
    const auto found = std::ranges::find(switches_, entry.second, &Switch::feature);
    const bool is_switched = found != switches_.end() && (found->places.empty() || found->places.contains(place));
    return usual_.capabilities.has(entry.second) != is_switched;
  };
  if (!std::all_of(first, last, is_on)) return false;
  std::for_each(first, last, [&](const auto& entry) { applied_[entry.second].insert(place); });
  return true;
}

}  // namespace rewrite
