// The ways to compile one delegate in less memory: other forms, other aims, another order, and patches.
#pragma once

#include <algorithm>
#include <map>

#include "driver/footprint.hpp"
#include "driver/payloads.hpp"
#include "passes/patches/plan.hpp"

namespace rewrite {

using Payloads = std::vector<const BuiltPayload*>;

template <typename Measure>
[[nodiscard]] const BuiltPayload* least(const Payloads& choices, const Measure& measure) {
  return *std::min_element(choices.begin(), choices.end(),
                           [&](const BuiltPayload* a, const BuiltPayload* b) { return measure(a) < measure(b); });
}

[[nodiscard]] inline std::int64_t own_ram(const BuiltPayload* built) {
  return Footprint().with(built->costs).ram_bytes();
}

class DelegateWays {
 public:
  /// Builds each form for size.
  DelegateWays(Delegate& delegate, PayloadMaker& payloads, const Target& target, const Library& library);

  [[nodiscard]] Delegate& delegate() const { return delegate_; }
  /// The one that the delegate came with.
  [[nodiscard]] const BuiltPayload& first() const { return *ways_.front(); }
  /// Of those that depend on no budget, so that a refusal can name what it needs.
  [[nodiscard]] const BuiltPayload& leanest() const { return *leanest_; }
  /// Builds it with its branches in another order, and in the smallest patches that are worth their cycles.
  void try_other_graphs();
  /// Those that fit beside what the `host` needs, after trying for the fastest that does.
  [[nodiscard]] Payloads within(const Footprint& host, std::int64_t budget);
  /// How it is cut into patches, or nothing.
  [[nodiscard]] std::optional<std::string> describe_patches(const BuiltPayload& built) const;

 private:
  /// Null if the backend rejects it.
  const BuiltPayload* add(const BuiltPayload& form, const Aim& aim);
  /// A form that is not built yet.
  [[nodiscard]] BuiltPayload form_with(Graph graph) const;
  /// Nothing if no patches are needed, or if none will do.
  [[nodiscard]] std::optional<BuiltPayload> in_patches(std::int64_t bytes);
  void try_patches_within(const Footprint& host, std::int64_t budget);

  Delegate& delegate_;
  PayloadMaker& payloads_;
  const Target& target_;
  Engine engine_;
  Payloads ways_;
  const BuiltPayload* leanest_;
  const BuiltPayload* leanest_whole_;  ///< without patches
  Graph whole_graph_;                  ///< of that, once there is a planner
  std::optional<PatchPlanner> planner_;
  std::int64_t least_planned_ = 0;
  std::map<std::shared_ptr<const DelegateForm>, std::string> descriptions_;
};

}  // namespace rewrite
