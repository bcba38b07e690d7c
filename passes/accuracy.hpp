// What quantization costs in accuracy, as a ratio of signal to noise in decibels, and what was done about it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/ids.hpp"

namespace rewrite {

/// Figures are always finite: no noise at all gives this one, and NaN gives its negative.
inline constexpr double kExactDb = 150;
/// Below this, the noise is a third of the signal's amplitude or more.
inline constexpr double kRuinedDb = 10;

struct LayerAccuracy {
  OriginId origin;
  double snr_db = 0;        ///< float against quantized, at this layer's output
  double alone_snr_db = 0;  ///< of the model's outputs if only this layer were quantized: the lower, the more damage
};

/// The shares of the rows, from 0 to 1, whose largest element is the right one.
struct TopOne {
  double agreement = 0;  ///< with the float model
  std::optional<double> right;
  std::optional<double> right_in_float;
};

/// What a program costs on its chip.
struct Price {
  std::optional<std::int64_t> cycles;  ///< if the backend has an estimate
  std::int64_t sram_bytes = 0;
  std::vector<OriginId> on_host;
  IdMap<OriginId, std::int64_t> layer_cycles;
  std::int64_t payload_bytes = 0;
  IdMap<OriginId, std::int64_t> layer_sram_bytes;  ///< the most that is in use while it runs
};

/// How a quantized graph is to be compiled.
struct Terms {
  bool has_coarse_tables = false;          ///< whether the layers that got 16 bits do with tables that are right to 11
  std::optional<std::int64_t> sram_bytes;  ///< that the backend is asked to stay within, if it doesn't by itself
};

/// How the quantizer changed the model to make it more accurate.
struct Remedies {
  double plain_snr_db = 0;  ///< without any
  std::size_t equalized = 0;
  std::size_t rotated = 0;
  std::size_t scaled_on_host = 0;
  std::size_t folded = 0;     ///< gains and normalizations that weights took over
  std::size_t unclipped = 0;  ///< layers whose rare, large values matter
  bool corrects_drift = false;
  std::vector<OriginId> grouped;
  Terms terms;
  std::string obstacle;  ///< the error that kept any from being tried, if one did
  /// Before and after the groups and the 16 bits, if there are any.
  std::optional<Price> price_before;
  std::optional<Price> price_after;
};

/// A way to quantize the model that the backend has compiled.
struct Choice {
  std::string name;
  double snr_db = 0;
  Price price;
};

/// What was given up for weights that compress.
struct Compression {
  Choice before;
  Choice after;
  std::size_t coarse_layers = 0;
  std::size_t sparse_layers = 0;

  [[nodiscard]] double loss_db() const { return before.snr_db - after.snr_db; }
};

struct Accuracy {
  double snr_db = 0;                  ///< of the model's worst output, or of the worst part of one
  std::vector<LayerAccuracy> layers;  ///< in model order; only if asked for
  std::vector<OriginId> widened;      ///< the layers that got 16 bits, in the order in which they were chosen
  std::string worst_part;             ///< as "elements 4 to 6 along axis 1 of output 0"; empty for a whole output
  std::size_t samples = 0;            ///< that it was measured on
  std::size_t held_out = 0;           ///< those of them that calibration didn't see
  double unseen_loss_db = 0;          ///< by how much those do worse than the others
  std::optional<TopOne> top_one;      ///< for a classifier
  Remedies remedies;
  /// The positions of the outputs that are zero on every sample. The figure says nothing of them.
  std::vector<std::size_t> silent_outputs;
  bool has_signal = true;  ///< if not, all are silent, and `snr_db` means nothing
  std::optional<Compression> compression;
  std::vector<Choice> choices;  ///< all that were tried, in their order
};

/// Whether so little of the model's answer is left that the user must be told.
[[nodiscard]] inline bool is_ruined(const Accuracy& accuracy) { return accuracy.snr_db < kRuinedDb; }

}  // namespace rewrite
