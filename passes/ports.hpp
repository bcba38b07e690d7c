// The inputs and outputs of a program, and how the caller's numbers are coded in them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "passes/coding.hpp"

namespace rewrite {

struct Port {
  std::string name;
  Type type;  ///< as the caller passes or gets it
  /// If `type` is a float, this is what the program converts it to or from. Otherwise the caller applies it.
  std::optional<Coding> coding;
  bool channels_last = false;  ///< whether axis 1 of the model's tensor was moved to the end
};

struct Ports {
  std::vector<Port> inputs;  ///< less state
  std::vector<Port> outputs;
};

/// What the caller is willing to do itself.
struct PortOptions {
  std::optional<DType> codes;  ///< i8, u8 or i16 in place of floats
  bool channels_last = false;  ///< for tensors of rank 4

  [[nodiscard]] bool changes_anything() const { return codes || channels_last; }
};

/// Takes a graph whose `quantize` and `dequantize` ops are at its edges, and removes or adds what the options ask for.
/// Throws if an input or an output is not quantized that way.
[[nodiscard]] Ports arrange_ports(Graph& graph, const PortOptions& options);

/// For a graph that still takes and returns floats: the same, with the rounding that the caller's codes will add.
[[nodiscard]] Graph with_rounding_of_ports(Graph graph, const PortOptions& options);

/// A tensor for each of the model's own inputs, state included, as the caller of a graph with these `inputs` passes it.
[[nodiscard]] std::vector<Tensor> as_passed(const Ports& ports, std::span<const Input> inputs,
                                            std::vector<Tensor> sample);

}  // namespace rewrite
