// Splits a graph into delegates and what stays on the host.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "passes/hooks.hpp"
#include "patterns/driver.hpp"
#include "targets/target.hpp"

namespace rewrite {

/// An op that stays on the host, and why.
struct HostOp {
  const OpDef* op = nullptr;
  OriginId origin;
  Rejection why;
  bool is_float = false;
  bool o2_would_delegate = false;
};

struct PartitionOptions {
  /// The nodes that soft limits judge.
  std::function<bool(const Graph&, NodeId)> is_judged_softly;
  Phase last_phase = Phase::Workaround;
  PayloadBuilder build_payload;  ///< may be empty
  /// Gives the reason if a node must stay on the host, whatever the target could do; may be empty.
  std::function<std::optional<Rejection>(const Graph&, NodeId)> veto;
  FormChooser choose_form;  ///< may be empty
  /// If not, only the ops that stay on the host are found, and the program is empty.
  bool assembles = true;
  EarlyCleanups early_cleanups;  ///< may be empty
  /// A real tensor for each of the graph's inputs; may be empty.
  std::function<std::vector<Tensor>()> sample;
  std::size_t first_delegate = 0;  ///< the index by which the graph is to call the first of its own
};

struct Partitioned {
  Program program;  ///< its main graph still holds core ops
  /// Less control flow, views and the conversions at the edges of delegates, unless a soft limit is what keeps them
  /// there.
  std::vector<HostOp> host_ops;
  /// A sentence for each fault of the backend that was got round without the host.
  std::vector<std::string> repairs;
};

[[nodiscard]] Partitioned partition(Graph graph, const Target& target, const Engine& engine,
                                    const PartitionOptions& options);

}  // namespace rewrite
