#include "serialize/c/index.hpp"

#include <algorithm>
#include <cstdlib>

#include "ir/support/diagnostic.hpp"

namespace rewrite::c {
namespace {

struct Axis {
  std::int64_t size;
  std::int64_t step;
};

/// The innermost first, and as few as can be.
std::vector<Axis> merged_axes(const Shape& shape, const Shape& steps) {
  std::vector<Axis> axes;
  for (std::size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    if (!axes.empty() && steps[i] == axes.back().size * axes.back().step) {
      axes.back().size *= shape[i];
    } else {
      axes.push_back({shape[i], steps[i]});
    }
  }
  return axes;
}

}  // namespace

Index& Index::add(const Index& other, std::int64_t times) {
  start += other.start * times;
  for (const Term& term : other.terms) {
    const auto same = std::ranges::find(terms, term.variable, &Term::variable);
    (same != terms.end() ? *same : terms.emplace_back(Term{term.variable, term.extent, 0})).step += term.step * times;
  }
  std::erase_if(terms, [](const Term& term) { return term.step == 0 || term.extent == 1; });
  std::ranges::sort(
      terms, [](const Term& a, const Term& b) { return std::tie(b.step, a.variable) < std::tie(a.step, b.variable); });
  return *this;
}

std::string Index::text() const {
  std::string sum = start != 0 || terms.empty() ? std::to_string(start) : "";
  for (const Term& term : terms) {
    sum += term.step < 0 ? " - " : sum.empty() ? "" : " + ";
    sum += std::abs(term.step) == 1 ? term.variable : fmt::format("{} * {}", term.variable, std::abs(term.step));
  }
  return sum;
}

/// Splits the start and each step into a digit for each axis. That is right if no sum of them carries.
std::optional<Index> restrided(const Index& index, const Shape& shape, const Shape& steps, std::int64_t start) {
  Index result{start};
  std::int64_t unit = 1;
  for (const auto [size, step] : merged_axes(shape, steps)) {
    Index along{index.start / unit % size};
    std::int64_t lowest = along.start;
    std::int64_t highest = along.start;
    for (const Index::Term& term : index.terms) {
      const std::int64_t digit = term.step / unit % size;
      along.terms.push_back({term.variable, term.extent, digit});
      (digit < 0 ? lowest : highest) += digit * (term.extent - 1);
    }
    if (lowest < 0 || highest >= size) return std::nullopt;
    result.add(along, step);
    unit *= size;
  }
  return result;
}

Shape broadcast_steps(const Shape& operand, const Shape& shape) {
  Shape steps = row_major_strides(operand);
  for (std::size_t i = 0; i < operand.size(); ++i) steps[i] *= operand[i] == 1 ? 0 : 1;
  steps.insert(steps.begin(), shape.size() - operand.size(), 0);
  return steps;
}

}  // namespace rewrite::c
