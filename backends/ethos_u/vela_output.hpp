// Reading the files that Vela writes: its arrays, its summary and its debug database.
#pragma once

#include <string_view>

#include "backends/ethos_u/vela.hpp"

namespace rewrite {

constexpr std::string_view kVelaName = "Vela";
/// The one among `VelaResult::files` that holds the program.
constexpr std::string_view kVelaArrays = "vela.npz";

/// Fills in the payload and the costs from `compiled.files`. Throws a `VendorRefusal` if they don't fit the graph.
void read_vela_output(const Graph& graph, VelaResult& compiled);

/// The payload that gives the driver this call, for a program that was stored without one.
[[nodiscard]] Bytes payload_making(const DriverCall& call, std::span<const Type> inputs, std::span<const Type> outputs);

/// Whether the payload has the commands and the weights of these arrays.
[[nodiscard]] bool is_vela_output_of(const Bytes& arrays, const Bytes& payload);

}  // namespace rewrite
