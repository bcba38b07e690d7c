// Chooses which layers of a delegate to cut into patches, and how finely, to fit a limit for the fewest cycles.
#pragma once

#include <array>
#include <optional>

#include "passes/patches/cut.hpp"
#include "passes/patches/patch_costs.hpp"

namespace rewrite {

/// It goes by estimates, so the backend must be asked whether a plan fits.
class PatchPlanner {
 public:
  PatchPlanner(Graph& graph, const Engine& engine) : costs_(graph, engine) {}

  /// None if the graph fits as it is, or if no plan does.
  [[nodiscard]] std::vector<Stage> stages_within(std::int64_t bytes);
  /// The least limit that a plan meets with at most half as many cycles again.
  [[nodiscard]] std::int64_t least_bytes();

 private:
  /// The cheapest way to run the passes before some position.
  struct Route {
    double cycles = 0;
    std::size_t from = 0;  ///< where its last step starts
    bool from_bands = false;
    std::optional<Stage> stage;  ///< if that step is one, but for its nodes
  };
  /// Those that end with a whole tensor, and with one in bands.
  using Routes = std::array<std::optional<Route>, 2>;

  std::vector<Routes> routes_within(std::int64_t limit);
  void add_stages(std::vector<Routes>& routes, PatchCosts::Span span, std::int64_t limit);

  PatchCosts costs_;
};

}  // namespace rewrite
