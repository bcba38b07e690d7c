// The inputs and outputs of a program, and how the caller's numbers are coded in them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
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

/// What is asked of one port, in place of what is asked of all.
struct PortChoice {
  /// Its own, or `input_N` or `output_N` by its position.
  std::string name;
  std::optional<DType> codes;  ///< i8, u8 or i16; or f32, to keep its floats
  /// If it is set, these two are those of the codes, whatever calibration finds.
  std::optional<double> scale;
  std::int64_t zero = 0;
  std::optional<bool> channels_last;
};

/// What the caller is willing to do itself.
struct PortOptions {
  std::optional<DType> codes;    ///< i8, u8 or i16 in place of floats
  bool channels_last = false;    ///< for tensors of rank 4
  std::vector<PortChoice> each;  ///< later ones win
  /// By position. Without any they are the model's own, and an empty one is `output_N`.
  std::vector<std::string> output_names;

  [[nodiscard]] bool changes_anything() const { return codes || channels_last || !each.empty(); }
  [[nodiscard]] bool has_codes() const;
};

/// The names of the outputs that the graph returns. A given one that is empty, taken or unfit for a file is `output_N`.
[[nodiscard]] std::vector<std::string> names_of_outputs(const Graph& graph, std::span<const std::string> given);

/// Every name by which a `PortChoice` may call one of the graph's ports.
[[nodiscard]] std::vector<std::string> names_of_ports(const Graph& graph, const PortOptions& options);

/// For a graph that is about to be quantized to `activations`: puts the ports with a fixed scale on their grids, so
/// that the layers next to them read and write those codes.
void fix_port_grids(Graph& graph, const PortOptions& options, DType activations);

/// Takes a graph whose `quantize` and `dequantize` ops are at its edges, and removes or adds what the options ask for.
/// Throws if an input or an output is not quantized that way.
[[nodiscard]] Ports arrange_ports(Graph& graph, const PortOptions& options);

/// For a graph that still takes and returns floats: the same, with the rounding that the caller's codes will add.
[[nodiscard]] Graph with_rounding_of_ports(Graph graph, const PortOptions& options);

/// A tensor for each of the model's own inputs, state included, as the caller of a graph with these `inputs` passes it.
[[nodiscard]] std::vector<Tensor> as_passed(const Ports& ports, std::span<const Input> inputs,
                                            std::vector<Tensor> sample);

}  // namespace rewrite
