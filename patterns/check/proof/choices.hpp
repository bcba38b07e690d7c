// Lets straight-line code visit every instance: it asks for choices, and is run again until all have been made.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/attr.hpp"
#include "patterns/check/random.hpp"

namespace rewrite::proof {

/// A choice that has nothing to do with shapes: a dtype, a number, the target, an alternative, or the op that makes a
/// free tensor.
struct Variant {
  std::uint64_t site;  ///< where in the pattern it is made
  std::string_view name;
  Attr value;
  std::size_t position;  ///< among the values that it might have had
};

/// The names of the variants that have none in the rule.
constexpr std::string_view kTarget = "";
constexpr std::string_view kSide = "|";

class Choices {
 public:
  /// Holds the `fixed` variants at their values. With `random`, it makes any choices, and never ends.
  explicit Choices(std::vector<Variant> fixed = {}, check::Random* random = nullptr)
      : fixed_(std::move(fixed)), random_(random) {}

  /// `count` is at least 1, and follows from the choices so far.
  std::size_t below(std::size_t count) {
    if (count == 1) return 0;
    if (next_ == path_.size()) path_.push_back({random_ != nullptr ? random_->below(count) : 0, count});
    return path_[next_++].taken;
  }
  /// Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(below(high - low + 1));
  }
  bool either() { return below(2) == 1; }

  Attr variant(std::uint64_t site, std::string_view name, std::span<const Attr> values) {
    const auto fixed = std::ranges::find(fixed_, site, &Variant::site);
    auto value = fixed == fixed_.end() ? values.end() : std::ranges::find(values, fixed->value);
    if (value == values.end()) value = values.begin() + static_cast<std::ptrdiff_t>(below(values.size()));
    variants_.push_back({site, name, *value, static_cast<std::size_t>(value - values.begin())});
    return *value;
  }

  /// Of an alternative in the pattern. It counts as a variant.
  std::size_t side(std::uint64_t site, std::size_t count) {
    const auto fixed = std::ranges::find(fixed_, site, &Variant::site);
    const std::size_t taken = fixed != fixed_.end() ? fixed->position : below(count);
    variants_.push_back({site, kSide, {}, taken});
    return taken;
  }

  /// Those of this run.
  [[nodiscard]] const std::vector<Variant>& variants() const { return variants_; }
  /// How many runs there would be if all were like this one. Over random runs, its mean is their true number.
  [[nodiscard]] double breadth() const {
    double runs = 1;
    for (const Fork& fork : path_) runs *= static_cast<double>(fork.count);
    return runs;
  }

  /// Makes the same choices again.
  void rewind() {
    next_ = 0;
    variants_.clear();
  }
  /// False once every run has been made.
  bool advance() {
    rewind();
    while (!path_.empty() && (random_ != nullptr || ++path_.back().taken == path_.back().count)) path_.pop_back();
    return random_ != nullptr || !path_.empty();
  }

 private:
  struct Fork {
    std::size_t taken;
    std::size_t count;
  };

  std::vector<Variant> fixed_;
  check::Random* random_;
  std::vector<Fork> path_;
  std::size_t next_ = 0;
  std::vector<Variant> variants_;
};

}  // namespace rewrite::proof
