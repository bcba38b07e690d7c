// Turns a graph of core ops back into PyTorch's, for `opt -o M.pt2`.
#pragma once

#include "patterns/driver.hpp"

namespace rewrite {

/// Keeps a user's own PyTorch ops from being replaced by their definitions. All else it leaves to another watcher.
class CustomOpKeeper : public Watcher {
 public:
  /// `next` may be null.
  explicit CustomOpKeeper(Watcher* next) : next_(next) {}
  /// Whether the library has any such op. Rules run faster without a watcher.
  [[nodiscard]] static bool is_needed_for(const Library& library);

  bool permit(const Graph& graph, const Rewrite& rewrite) override;
  [[nodiscard]] bool wants_misses(const Rule& rule) const override;
  void missed(const Graph& graph, const Rule& rule, NodeId node, const Miss& miss) override;

 private:
  Watcher* next_;
};

/// Applies the rules of the phases `export` and `host` until only PyTorch's ops are
/// left. Throws an `Error` that names an op for which there is none.
void lower_for_pytorch(Graph& graph, const Library& library, Watcher* watcher);

}  // namespace rewrite
