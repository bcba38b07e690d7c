// Backtracking by replay. A match is run again from its start with the next set of choices, until one fits.
#pragma once

#include <array>
#include <cstdint>

#include "ir/support/diagnostic.hpp"

namespace rewrite {

class Choices {
 public:
  /// Version 1 numbers the orders of commutative operands, and tries those from `order` up to `orders`.
  explicit Choices(std::uint32_t orders = 1, std::uint32_t order = 0) : order_(order), orders_(orders) {}

  [[nodiscard]] std::uint32_t order() const { return order_; }

  /// A number below `count`: the one of the last run, unless it is this choice's turn to move on.
  std::size_t choose(std::size_t count) {
    if (count == 1) return 0;
    if (made_ == kept_) {
      if (kept_ == digits_.size()) throw error("matching takes more than the limit of {} choices", digits_.size());
      digits_[kept_++] = {0, static_cast<std::uint32_t>(count)};
    }
    return digits_[made_++].chosen;
  }

  /// Prepares another run. False once all have been made.
  bool next() {
    kept_ = made_;
    made_ = 0;
    while (kept_ > 0 && ++digits_[kept_ - 1].chosen == digits_[kept_ - 1].count) --kept_;
    return kept_ > 0 || ++order_ < orders_;
  }

 private:
  struct Digit {
    std::uint32_t chosen;
    std::uint32_t count;
  };

  std::array<Digit, 128> digits_;
  std::size_t made_ = 0;  ///< in this run
  std::size_t kept_ = 0;
  std::uint32_t order_;
  std::uint32_t orders_;
};

}  // namespace rewrite
