#include "backends/tosa/backend.hpp"

#include "serialize/tosa/tosa.hpp"

namespace rewrite {
namespace {

class TosaBackend : public Backend {
 public:
  TosaBackend() : Backend({.payload = "tosa", .format = GraphFormat::Tosa}) {}

  std::optional<Graph> graph_in(const Bytes& payload, const std::string& name, OpTable& /*ops*/) const override {
    if (!is_tosa(payload)) return std::nullopt;
    return read_tosa(payload, name);
  }

 private:
  [[nodiscard]] Built make(const BuildJob& job) const override { return {job.file}; }
};

}  // namespace

const Backend& tosa_backend() {
  static const TosaBackend backend;
  return backend;
}

}  // namespace rewrite
