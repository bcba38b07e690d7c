// Shows a rule's author what the engine does: each rewrite, how often each rule fires, and why one doesn't.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "patterns/driver.hpp"

namespace rewrite {

struct TraceOptions {
  bool traces = false;
  bool counts = false;
  std::optional<std::int64_t> stop_after;
  /// A rule, an op or a phase whose matches are listed, and not rewritten.
  std::optional<std::string> listed;
  /// A rule whose closest misses are kept.
  std::optional<std::string> explained;

  [[nodiscard]] bool any() const { return traces || counts || stop_after || listed || explained; }
};

class Tracer : public Watcher {
 public:
  /// Throws if an option names a rule that the library lacks.
  Tracer(const Library& library, TraceOptions options, std::function<void(std::string_view)> write);

  bool permit(const Graph& graph, const Rewrite& rewrite) override;
  [[nodiscard]] bool wants_misses(const Rule& rule) const override { return rule.name.text() == options_.explained; }
  void missed(const Graph& graph, const Rule& rule, NodeId node, const Miss& miss) override;

  /// Writes what is only known at the end.
  void finish() const;

 private:
  /// Delegates have graphs of their own, so an id alone doesn't tell a node.
  using NodeKey = std::pair<const Graph*, NodeId>;
  struct NearMiss {
    std::size_t order;
    std::string node;
    Miss miss;
  };

  void note_miss(const Graph& graph, NodeId node, const Miss& miss);
  [[nodiscard]] std::string statistics() const;
  [[nodiscard]] std::string explanation() const;

  TraceOptions options_;
  std::function<void(std::string_view)> write_;
  std::vector<const Rule*> explained_;
  std::int64_t rewrites_ = 0;
  std::string last_rewrite_;
  std::map<std::string_view, std::pair<const Rule*, std::int64_t>> counts_;
  std::set<std::pair<NodeKey, std::string_view>> listed_;
  std::map<NodeKey, NearMiss> misses_;
};

}  // namespace rewrite
