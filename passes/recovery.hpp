// What to do when a backend fails on a delegate: find the few ops at fault, and give up as little as can be.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "passes/delegate_graph.hpp"

namespace rewrite {

class Recovery {
 public:
  /// Builds a delegate of some units of a group, in topological order, and says why if that fails.
  using Build = std::function<std::optional<Rejection>(std::span<const NodeId> group, std::span<const NodeId> units)>;

  /// It changes `placement` and `options`, by which `build` works.
  Recovery(const Graph& graph, const Target& target, Placement& placement, DelegateOptions& options, Build build);

  /// Takes the mildest step against one fault: another form of its ops, a cut between them, or the host for the last.
  /// The group may have further faults, so it must be built again.
  void recover(std::span<const NodeId> group, Rejection why);
  /// A sentence for each fault that was got round without the host.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  std::optional<Rejection> trial(std::span<const NodeId> group, std::span<const NodeId> units);
  bool repair(std::span<const NodeId> group, std::span<const NodeId> units, const Rejection& why);
  void note(std::span<const NodeId> units, const Rejection& why, std::string_view step);

  const Graph& graph_;
  const Target& target_;
  Placement& placement_;
  DelegateOptions& options_;
  Build build_;
  int trials_left_;
  std::vector<std::string> notes_;
};

}  // namespace rewrite
