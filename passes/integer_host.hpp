// Gets what stays on the host ready for kernels that compute on codes, and take images with their channels last.
#pragma once

#include "patterns/driver.hpp"
#include "targets/target.hpp"

namespace rewrite {

[[nodiscard]] inline bool has_integer_kernels(const Target& host) { return host.capabilities.has("integer_kernels"); }

/// Treats the graph as a delegate's is: the rules of `arrange` call the kernels that need an order of axes, the layout
/// pass chooses one for the ops between them, and those of `polish` tidy up. The phase `host` lowers the rest.
void lay_out_for_host(Graph& graph, const Target& host, const Engine& engine);

}  // namespace rewrite
