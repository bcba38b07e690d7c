// A rough model of what 16 bits and groups of channels cost on an accelerator. It only ranks them: the backend has the
// last word.
#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "passes/quantize/quantize.hpp"

namespace rewrite {

/// Each rounding of an activation ends one pass of the accelerator over it.
class PassCosts {
 public:
  PassCosts(const Graph& quantized, std::span<const Rounding> roundings, const Capabilities& target);

  /// At least 1.
  [[nodiscard]] double cycles() const { return cycles_; }
  /// What it adds if one more layer gets 16 bits, beside those that have them and those in `wide`.
  [[nodiscard]] double cycles_to_widen(OriginId layer, const std::set<OriginId>& wide) const;
  [[nodiscard]] double cycles_to_split(OriginId layer, std::size_t groups) const;
  /// The most that one of the layer's passes holds, over the most that any pass holds now.
  [[nodiscard]] double memory_ratio(OriginId layer, bool if_widened) const;
  /// The layers whose results a layer reads, and itself.
  [[nodiscard]] std::set<OriginId> feeding(OriginId layer) const;
  /// The layers that read a layer's results, and itself.
  [[nodiscard]] std::set<OriginId> touched_with(OriginId layer) const;

 private:
  struct End {
    OriginId layer;
    double elements = 0;
    bool is_wide = false;
  };
  struct Pass {
    End result;
    std::vector<End> operands;
    double macs = 0;
    double weights = 0;
    bool is_table = false;
  };

  /// Those that write or read its results.
  [[nodiscard]] const std::set<std::size_t>& passes_of(OriginId layer) const;
  [[nodiscard]] double cycles_of(const Pass& pass, const std::set<OriginId>& wide, OriginId one_more) const;
  [[nodiscard]] double bytes_of(const Pass& pass, OriginId widened) const;

  std::vector<Pass> passes_;
  std::map<OriginId, std::set<std::size_t>> touched_by_;
  double macs_per_cycle_;
  double cycles_per_element_;
  double weights_per_cycle_;
  double passes_of_wide_table_;
  std::map<OriginId, double> constants_;  ///< the elements that would get 16 bits with a layer
  double all_constants_ = 1;
  double cycles_ = 1;
  double most_bytes_ = 1;
};

}  // namespace rewrite
