// Chooses among groups of channels and 16 bits by the noise that each removes for a cycle, and learns from the backend
// what they really cost.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "passes/accuracy/damage.hpp"
#include "passes/balance/groups.hpp"
#include "passes/quantize/pass_costs.hpp"

namespace rewrite {

struct Offer {
  /// A layer's grids hold its extremes, which costs only some precision; it gets groups of channels; or 16 bits.
  enum class Kind : std::uint8_t { Extremes, Groups, Width };

  Kind kind = Kind::Width;
  OriginId layer;
  std::size_t split = 0;  ///< for groups: a position among `Groups::splits`

  friend auto operator<=>(const Offer&, const Offer&) = default;
};

[[nodiscard]] std::vector<OriginId> layers_with(std::span<const Offer> offers, Offer::Kind kind);

/// A quantized model, and how it measures.
struct Candidate {
  Graph graph;
  std::vector<Offer> taken;
  std::vector<Rounding> roundings;
  Accuracy accuracy;
};

class Shop {
 public:
  /// `start` has taken no offer. The layers in `narrow` don't get 16 bits. `max_cost` may be infinite.
  Shop(const Candidate& start, Price price, const Groups& groups, Capabilities target, std::set<OriginId> narrow,
       double max_cost);

  /// What the candidate has taken, and after that as much more as should reach the aim, or as may be spent.
  [[nodiscard]] std::vector<Offer> more_for(const Candidate& candidate, IdMap<OriginId, Damage> damage, double aim_db);
  /// What it has taken, and 16 bits for all other layers.
  [[nodiscard]] std::vector<Offer> everything_for(const Candidate& candidate) const;

  /// The most that may be used.
  [[nodiscard]] std::int64_t sram_bytes() const;

  struct Verdict {
    bool is_affordable = false;
    std::vector<Offer>
        kept;  ///< of those taken: as many as may be spent, without those that were much dearer than expected
  };
  /// It rules out the offers that move ops to the host, or take too much memory.
  Verdict learn(const Candidate& candidate, const Price& price);

 private:
  /// Cycles are a share of the start's, and noise is one of the signal.
  struct Quote {
    double cycles = 0;
    double removed_noise = 0;
    double memory_ratio = 0;
    bool is_measured = false;
    bool is_too_large = false;

    [[nodiscard]] double worth() const;
  };

  [[nodiscard]] bool is_open(const Offer& offer) const;
  [[nodiscard]] std::vector<OriginId> layers_helped(const Offer& offer) const;
  [[nodiscard]] double share_kept(const Offer& offer, const IdMap<OriginId, Damage>& damage) const;
  [[nodiscard]] double cycles_of(std::span<const Offer> offers) const;
  [[nodiscard]] std::map<Offer, double> real_cycles(std::span<const Offer> taken, const Price& price) const;
  [[nodiscard]] std::vector<Offer> seen_to_overflow(std::span<const Offer> taken, const Price& price) const;
  void rule_out_with_twins(const Offer& culprit);
  void rule_out_largest(std::vector<Offer> taken, double share_allowed);

  const Groups& groups_;
  Capabilities target_;
  PassCosts start_;
  Price before_;
  double all_cycles_;
  std::set<OriginId> narrow_;
  double max_cost_;
  double allowance_;  ///< of cycles
  std::map<Offer, Quote> quotes_;
};

}  // namespace rewrite
