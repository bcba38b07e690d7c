#include "backends/backend.hpp"

#include "backends/vendor_tool.hpp"
#include "ir/order.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "serialize/rwb/rwb.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {

Bytes Backend::encode(const Graph& graph) const {
  return about.format == GraphFormat::Tosa ? write_tosa(graph) : Bytes::joined(write_rwb({graph}));
}

std::string_view Backend::graph_extension() const { return about.format == GraphFormat::Tosa ? ".tosa" : ".rwb"; }

std::vector<NodeId> Backend::nodes_in_file(const Graph& graph) const {
  return about.format == GraphFormat::Tosa ? nodes_of_tosa_operators(graph) : topological_order(graph);
}

std::variant<Built, Rejection> Backend::build(const BuildJob& job) const {
  try {
    return make(job);
  } catch (const VendorRefusal& refusal) {
    return Rejection{Rejection::Cause::Backend, refusal.message()};
  }
}

DriverCall Backend::driver_call(const Built& /*built*/) const {
  throw error("a `{}` payload needs a runtime to load it", about.payload);
}

std::optional<bool> Backend::file_holds(const std::string& path, const Bytes& payload) {
  return path_exists(path) ? std::optional(read_file(path).text() == payload.text()) : std::nullopt;
}

}  // namespace rewrite
