// The post-training quantizer: makes a float graph one with explicit `quantize` and `dequantize` ops.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "ir/support/progress.hpp"
#include "passes/coding.hpp"
#include "patterns/driver.hpp"

namespace rewrite {

/// How the range of an activation is chosen.
enum class RangeMethod : std::uint8_t {
  MinMax,     ///< all that the samples reach
  Histogram,  ///< narrower, where clipping a few values lowers the squared error
};

/// Calibration data.
struct Samples {
  std::size_t count = 0;
  /// One tensor for each of the graph's inputs. It is called from several threads, and more than once for a sample.
  std::function<std::vector<Tensor>(std::size_t)> at;
  /// The right class for each row of the first output; may be empty.
  std::function<Tensor(std::size_t)> label;
};

/// How many bits a layer wants for its activations. Of the layers that share a grid, the highest rank decides.
struct Width {
  bool is_wide = false;  ///< 16 bits, not 8
  std::size_t rank = 0;
  bool claims_operands = true;  ///< whether it holds for what other layers hand to it, too
  bool stays_float = false;     ///< then no rule splits it or fuses it with another
};

/// A place where the quantizer put integers for floats.
struct Rounding {
  ValueId value;  ///< made by a dequantize op
  Tensor exact;   ///< what a constant was before; an activation has a `quantize` op instead
  /// The same for values that share a grid. Weights and biases have none.
  std::optional<std::size_t> grid;
  /// A layer is an op of the user's model, with the activation that is fused into it and the ops that keep its grid.
  OriginId layer;
  /// For a weight: the arguments of its `unrounded` and `correlated` ops, in quantize/weights.rules.
  struct Inputs {
    Tensor typical;
    Tensor means;  ///< no tensor if the likeness of inputs is not known
    Tensor products;
    std::int64_t windows = 0;  ///< in all samples
  };
  std::optional<Inputs> inputs;
};

struct QuantizerOptions {
  RangeMethod method = RangeMethod::Histogram;
  /// Which nodes to quantize; all, if it is empty.
  std::function<bool(NodeId)> selects;
  /// If set, this decides for each layer, in place of the feature `a16w8`.
  std::function<Width(OriginId)> width;
  ProgressListener progress;
  /// If set, and at least 1 for a layer, its grids reach at least so many times as far as calibration saw.
  std::function<double(OriginId)> headroom;
  /// The layer that the rounding of each input counts as. Without one, it is the first that reads the input.
  IdMap<ValueId, OriginId> input_layers;
  /// By the origin of an op with dense weights: the layer that its operand counts as. If other ops read that tensor
  /// too, as a residual connection does, the op then rounds it anew, and reads 8 bits unless this layer is wide as
  /// well.
  IdMap<OriginId, OriginId> operand_layers;
  /// Grids that are settled already, by the name of an input. Those of state hold for its update too.
  std::map<std::string, Coding> input_grids;
};

/// Takes a graph of core ops on which the `decompose` phase has run. The features `a16w8` and `per_tensor` of the
/// engine choose the scheme. What is quantized already keeps its scales.
std::vector<Rounding> quantize(Graph& graph, const Engine& engine, const Samples& samples,
                               const QuantizerOptions& options);

}  // namespace rewrite
