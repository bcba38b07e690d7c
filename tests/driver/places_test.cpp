// How the cycles of layers decide where a feature is switched.
#include "driver/places.hpp"

#include "ir/support/words.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

/// The layers are numbered from 0.
LayerCycles layers_taking(const std::vector<std::int64_t>& cycles) {
  LayerCycles layers;
  for (std::uint32_t i = 0; i < cycles.size(); ++i) layers[{i}] = cycles[i];
  return layers;
}

std::string spelled(const Switches& switches) {
  return joined(switches, [](const Switch& each) {
    return each.feature + joined(each.places, [](OriginId place) { return fmt::format(" {}", place.index); }, "");
  });
}

TEST_CASE("places: a switch is kept where it saves more than it costs the layers around it") {
  const DelegateForm usual;
  const DelegateForm flat{.switches = {{"flat"}}, .applied = {{"flat", {{0}, {3}, {6}}}}};
  const std::vector<MeasuredForm> others{{flat, layers_taking({50, 100, 100, 50, 180, 100, 120})}};
  CHECK(spelled(best_in_each_place({usual, layers_taking(std::vector<std::int64_t>(7, 100))}, others)) == "flat 0");
}

TEST_CASE("places: each takes the switch that saves most there, and one without places is taken whole") {
  const DelegateForm usual{.applied = {{"folded", {{0}, {1}}}}};
  const DelegateForm unfolded{.switches = {{"folded"}}};
  const DelegateForm flat{.switches = {{"flat"}}, .applied = {{"flat", {{0}, {1}}}}};
  const DelegateForm turned{.switches = {{"turned"}}};
  const DelegateForm slow{.switches = {{"slow"}}};
  const std::vector<MeasuredForm> others{{unfolded, layers_taking({90, 60})},
                                         {flat, layers_taking({70, 80})},
                                         {turned, layers_taking({110, 80})},
                                         {slow, layers_taking({80, 130})}};
  CHECK(spelled(best_in_each_place({usual, layers_taking({100, 100})}, others)) == "flat 0, folded 1, turned");
}

}  // namespace
}  // namespace rewrite::testing
