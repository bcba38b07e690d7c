// The memory and the cycles of a run of passes, whole or for one row of patches.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "passes/patches/chip_passes.hpp"
#include "passes/patches/parts.hpp"

namespace rewrite {

class PatchCosts {
 public:
  /// The passes from `first` through `last`.
  struct Span {
    std::size_t first;
    std::size_t last;

    friend auto operator<=>(Span, Span) = default;
  };
  /// How a row of patches gets its source, and where it puts its result.
  struct Row {
    std::int64_t height = 0;
    std::int64_t columns = 1;
    bool reads_bands = false;
    bool keeps_bands = false;

    friend auto operator<=>(const Row&, const Row&) = default;
  };
  struct Need {
    /// Beyond what is live before: the least, and with room to buffer weights.
    std::array<std::int64_t, 2> bytes{};
    double cycles = 0;
    /// Set if the row begins by copying all that it needs of the pass before the first, which no other pass reads.
    std::optional<std::int64_t> only_copy;
    std::int64_t source_rows = 0;  ///< that it reads of the pass before the first
  };

  PatchCosts(Graph& graph, const Engine& engine);

  [[nodiscard]] const std::vector<ChipPass>& passes() const { return passes_; }
  [[nodiscard]] Type type_of(std::size_t pass) const { return graph_.type(passes_[pass].result); }
  [[nodiscard]] std::int64_t live_before(std::size_t pass) const { return live_before_[pass]; }
  /// Whether the pass can hand its rows straight to the next.
  [[nodiscard]] bool cascades_into_next(std::size_t pass) const;
  /// Of one pass, or of a cascade.
  [[nodiscard]] Need whole(Span span) const;
  /// The first pass of the longest stage that ends with `last`; past it if there is none.
  [[nodiscard]] std::size_t earliest_start(std::size_t last);
  /// It counts on no cascade, since a vendor's compiler rarely finds the best ones inside a patch.
  [[nodiscard]] const Need& of_row(Span span, const Row& row);
  [[nodiscard]] static double cycles_to_copy(double bytes);

 private:
  /// The shares of a tensor that the patches along one axis take.
  struct Share {
    double largest = 0;
    double total = 0;
  };
  /// By pass: what it computes, and what it reads of the pass before it.
  using Shares = std::map<std::size_t, std::pair<Share, Share>>;

  /// For the passes from `first` on, as far back as each has something to read.
  Shares shares_for(Span span, const std::vector<Box>& boxes);
  const Shares& shares_of_rows(std::size_t last, std::int64_t height);
  const Shares& shares_of_columns(std::size_t last, std::int64_t columns);
  /// Whether the pass writes its result over a source.
  [[nodiscard]] bool works_in_place(std::size_t pass) const;
  /// For a pass that is in no cascade.
  [[nodiscard]] double weight_buffer_bytes(std::size_t pass) const;

  Graph& graph_;
  Parts parts_;
  std::vector<ChipPass> passes_;
  std::vector<std::int64_t> live_before_;
  std::map<std::size_t, std::size_t> starts_;
  std::map<std::pair<std::size_t, std::int64_t>, Shares> rows_;
  std::map<std::pair<std::size_t, std::int64_t>, Shares> columns_;
  std::map<std::pair<Span, Row>, Need> needs_;
};

}  // namespace rewrite
