#include "backends/graph/backend.hpp"

#include "serialize/rwb/rwb.hpp"

namespace rewrite {
namespace {

class GraphBackend : public Backend {
 public:
  GraphBackend() : Backend({.payload = "graph", .format = GraphFormat::Rwb}) {}

  std::optional<Graph> graph_in(const Bytes& payload, const std::string& name, OpTable& ops) const override {
    if (!is_rwb(payload)) return std::nullopt;
    return read_rwb(payload, name, ops).main;
  }

 private:
  [[nodiscard]] Built make(const BuildJob& job) const override { return {job.file}; }
};

}  // namespace

const Backend& graph_backend() {
  static const GraphBackend backend;
  return backend;
}

}  // namespace rewrite
