// Which layers get 8 bits, 16 bits or floats by the user's patterns, and what the user asks of the rest.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "passes/accuracy.hpp"
#include "passes/quantize/quantize.hpp"

namespace rewrite {

enum class Precision : std::uint8_t { Int8, A16W8, Float };

struct ModulePrecision {
  std::string pattern;
  Precision precision = Precision::Int8;
};

struct PrecisionOptions {
  std::vector<ModulePrecision> modules;  ///< later ones win
  std::optional<double> min_snr_db;
  /// How many times its cycles and SRAM a model may take to become more accurate.
  std::optional<double> max_cost;
  /// How many decibels it may lose for weights that compress.
  std::optional<double> max_loss_db;
};

/// Whether the pattern, in which `*` is any text and `?` any character, matches the module or one that holds it.
[[nodiscard]] bool covers_module(std::string_view pattern, std::string_view module);
[[nodiscard]] bool covers_any_layer(std::string_view pattern, const Graph& graph);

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

}  // namespace rewrite
