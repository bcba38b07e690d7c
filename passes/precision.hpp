// Which layers get 8 bits, 16 bits or floats: by the user's patterns, and by search for a figure of accuracy.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "passes/accuracy.hpp"

namespace rewrite {

enum class Precision : std::uint8_t { Int8, A16W8, Float };

struct ModulePrecision {
  std::string pattern;
  Precision precision = Precision::Int8;
};

struct PrecisionOptions {
  std::vector<ModulePrecision> modules;  ///< later ones win
  std::optional<double> min_snr_db;
};

/// Whether the pattern, in which `*` is any text and `?` any character, matches the module or one that holds it.
[[nodiscard]] bool covers_module(std::string_view pattern, std::string_view module);

/// What the user's patterns say of each layer.
class PrecisionPlan {
 public:
  /// Throws an `Error` for a pattern that covers none of the graph's ops.
  PrecisionPlan(const Graph& graph, std::vector<ModulePrecision> modules);

  /// Null unless a pattern covers the layer.
  [[nodiscard]] const ModulePrecision* choice_for(OriginId layer) const;
  [[nodiscard]] bool keeps_float(OriginId layer) const;
  /// Nothing unless a pattern gives the layer integers.
  [[nodiscard]] std::optional<Width> width_of(OriginId layer) const;
  [[nodiscard]] bool is_empty() const { return modules_.empty(); }

 private:
  std::vector<ModulePrecision> modules_;
  IdMap<OriginId, std::optional<std::size_t>> choices_;
};

struct QuantizingJob {
  const Engine& engine;
  const PrecisionPlan& plan;
  Samples samples;
  QuantizerOptions quantizer;
  std::optional<double> min_snr_db;
  bool measures_layers = false;
};

/// Quantizes as `quantize` does, with each layer in its precision, and measures what that costs.
/// Throws an `Error` with the best figure there is, if that is less than `min_snr_db`.
[[nodiscard]] Accuracy quantize_and_measure(Graph& graph, const QuantizingJob& job);

}  // namespace rewrite
