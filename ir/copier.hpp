// Copying nodes from one graph into another.
#pragma once

#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

/// Keeps track of which value became which.
class GraphCopier {
 public:
  GraphCopier(const Graph& from, Graph& to) : from_(from), to_(to) {}

  /// Its operands must have been copied or mapped. Inputs and outputs are added as such.
  void copy(NodeId node);
  void map(ValueId original, ValueId copy) { copies_[original] = copy; }
  /// No id if it has been neither copied nor mapped.
  [[nodiscard]] ValueId operator[](ValueId original) const { return copies_.get(original); }
  [[nodiscard]] std::vector<Attr> arguments(NodeId node) const;

 private:
  const Graph& from_;
  Graph& to_;
  IdMap<ValueId, ValueId> copies_;
  std::size_t inputs_copied_ = 0;
  std::size_t outputs_copied_ = 0;
};

}  // namespace rewrite
