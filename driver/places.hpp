// Tells from the cycles of the layers in which places a switched feature pays.
#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "passes/hooks.hpp"

namespace rewrite {

/// By the user's op that they are spent on.
using LayerCycles = std::map<OriginId, std::int64_t>;

struct MeasuredForm {
  const DelegateForm& form;
  LayerCycles cycles;
};

/// The switches of the `others`, each in the places where it saves most over the `usual` form. One that has no places,
/// since its feature turns no rules on, is taken whole if it saves anything.
[[nodiscard]] Switches best_in_each_place(const MeasuredForm& usual, std::span<const MeasuredForm> others);

}  // namespace rewrite
