#include "driver/places.hpp"

#include <numeric>

namespace rewrite {
namespace {

/// Origins are numbered in the order of the model. There is at least one place.
OriginId nearest_place(const Places& places, OriginId layer) {
  const auto after = places.lower_bound(layer);
  if (after == places.begin()) return *after;
  const OriginId before = *std::prev(after);
  return after == places.end() || layer.index - before.index <= after->index - layer.index ? before : *after;
}

/// A form also changes what the layers around it cost, as when one has to copy its input.
LayerCycles savings_by_place(const Places& places, const LayerCycles& usual, const LayerCycles& other) {
  LayerCycles savings;
  for (const auto& [layer, cycles] : usual) savings[nearest_place(places, layer)] += cycles;
  for (const auto& [layer, cycles] : other) savings[nearest_place(places, layer)] -= cycles;
  return savings;
}

Places places_of(const Switch& switched, const DelegateForm& usual, const DelegateForm& other) {
  Places places = switched.places;
  for (const DelegateForm* form : {&usual, &other}) {
    if (switched.places.empty() && form->applied.contains(switched.feature))
      places.merge(Places(form->applied.at(switched.feature)));
  }
  return places;
}

std::int64_t total_of(const LayerCycles& cycles) {
  return std::accumulate(cycles.begin(), cycles.end(), std::int64_t{0},
                         [](std::int64_t sum, const auto& entry) { return sum + entry.second; });
}

}  // namespace

Switches best_in_each_place(const MeasuredForm& usual, std::span<const MeasuredForm> others) {
  struct Best {
    std::int64_t saving = 0;
    std::string feature;
  };
  std::map<OriginId, Best> best;
  std::map<std::string, Places> chosen;
  for (const auto& [form, cycles] : others) {
    std::map<OriginId, std::string> features;
    Places all;
    for (const Switch& switched : form.switches) {
      const Places places = places_of(switched, usual.form, form);
      if (places.empty() && total_of(cycles) < total_of(usual.cycles)) chosen[switched.feature];
      for (const OriginId place : places) features.emplace(*all.insert(place).first, switched.feature);
    }
    if (all.empty()) continue;
    for (const auto& [place, saving] : savings_by_place(all, usual.cycles, cycles)) {
      if (saving > best[place].saving) best[place] = {saving, features.at(place)};
    }
  }
  for (const auto& [place, each] : best) {
    if (each.saving > 0) chosen[each.feature].insert(place);
  }
  Switches switches;
  for (auto& [feature, places] : chosen) switches.push_back({feature, std::move(places)});
  return switches;
}

}  // namespace rewrite
