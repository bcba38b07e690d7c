// The part of `Matcher` that matches numbers, and sums and products in any order and grouping.
#include <cmath>
#include <deque>

#include "ir/eval/fold.hpp"
#include "patterns/engine/matcher.hpp"
#include "patterns/engine/terms.hpp"

namespace rewrite {
namespace {

/// How many ops one sum or product may span.
constexpr int kMostOpened = 16;

bool holds_one_number(const Graph& graph, ValueId value) {
  return (is_constant(graph, value) || graph.type(value).size() == 1) && is_splat(graph, value);
}

/// Whether `found` is what becomes of `wanted` in this dtype. It may have been rounded as an inverse, or in pieces.
bool is_rounding_of(double found, double wanted, DType dtype) {
  if (found == wanted || !is_float(dtype)) return found == wanted;
  if (Tensor::filled(Type(dtype, {}), wanted).at(0).real() == wanted) return false;
  const int digits = dtype == DType::BF16 ? 8 : dtype == DType::F16 ? 11 : dtype == DType::F32 ? 24 : 53;
  return std::abs(found - wanted) <= std::ldexp(std::abs(wanted), 1 - digits);
}

struct Summand {
  ValueId value;
  bool inverted;
};

/// The terms of the op that makes `whole`, from the last to the first. None if it is no part of a sum or a product.
std::vector<Summand> opened(const Graph& graph, Summand whole, bool is_sum) {
  const std::span<const OpDef* const> ops = ops_opened_by(is_sum ? Pattern::Kind::Sum : Pattern::Kind::Product);
  const auto [plain, second_inverted, inverse] = std::tuple(ops[0], ops[1], ops[2]);
  const NodeId node = graph.producer(whole.value);
  const OpDef* op = &graph.op(node);
  const DType dtype = graph.type(whole.value).dtype();
  const std::span<const ValueId> operands = graph.operands(node);
  if (dtype == DType::Bool || (op != plain && !is_sum && !is_float(dtype))) return {};
  if (op == inverse) return {{operands[0], !whole.inverted}};
  if (op != plain && op != second_inverted) return {};
  return {{operands[1], whole.inverted != (op == second_inverted)}, {operands[0], whole.inverted}};
}

}  // namespace

/// One attempt at one sum or product.
class Matcher::Terms {
 public:
  Terms(Matcher& matcher, const Pattern& pattern)
      : matcher_(matcher), graph_(matcher.graph_), kind_(pattern.kind), is_sum_(kind_ == Pattern::Kind::Sum) {
    for (const Pattern& part : pattern.parts) add(part, matcher.frame_, part.inverted);
  }

  bool match(ValueId value) {
    if (!cut(value)) return false;
    const Type type = graph_.type(value);
    Shape shape;
    for (const Summand& leaf : leaves_) shape = broadcast_shapes(shape, graph_.type(leaf.value).shape());
    if (shape != type.shape()) return false;
    if (scalars_ == 0 ? !is_rounding_of(found_, wanted_, type.dtype()) : scalars_ > 1 || numbers_found_ == 0)
      return false;
    return std::ranges::all_of(steps_, [&](const Step& step) { return take(step, type.dtype()); });
  }

 private:
  struct Step {
    const Pattern* pattern;
    Frame frame;
    bool inverted;
    Frame inner;  ///< set for a named pattern whose terms were the steps before
  };

  void combine(double& total, double number, bool inverted) const {
    total = is_sum_ ? total + (inverted ? -number : number) : inverted ? total / number : total * number;
  }

  /// Lists the steps of a term. One that is such a sum or product itself gives its own terms.
  void add(const Pattern& term, Frame frame, bool inverted) {
    if (term.kind == kind_) {
      for (const Pattern& part : term.parts) add(part, frame, inverted != part.inverted);
    } else if (term.kind == Pattern::Kind::Either) {
      add(matcher_.in(frame).choose_side(term), frame, inverted);
    } else if (term.kind == Pattern::Kind::Named && !term.named->reads_result) {
      const Frame inner = frames_.emplace_back(term.named->slots);
      add(term.named->pattern.value(), inner, inverted);
      steps_.push_back({&term, frame, inverted, inner});
    } else if (term.kind == Pattern::Kind::Number) {
      combine(wanted_, term.literal.real(), inverted);
      takes_numbers_ = true;
    } else {
      takes_numbers_ |= term.kind == Pattern::Kind::Scalar;
      ++(term.kind == Pattern::Kind::Scalar ? scalars_ : tensors_);
      steps_.push_back({&term, frame, inverted});
    }
  }

  /// Chooses how far to look into the ops behind `value`, so that there is a leaf for each term.
  bool cut(ValueId value) {
    enum class Use : std::uint8_t { Number, Leaf, Open };
    std::vector<Summand> pending = opened(graph_, {value, false}, is_sum_);
    if (pending.empty()) return false;
    for (int ops = 1; !pending.empty();) {
      const Summand next = pending.back();
      pending.pop_back();
      const std::vector<Summand> inside = opened(graph_, next, is_sum_);
      const bool has_room = leaves_.size() < tensors_;
      std::vector<Use> uses;
      if (takes_numbers_ && holds_one_number(graph_, next.value)) uses.push_back(Use::Number);
      if (has_room) uses.push_back(Use::Leaf);
      if (has_room && !inside.empty() && ops < kMostOpened && has_room_for(pending, inside)) uses.push_back(Use::Open);
      if (uses.empty()) return false;
      switch (uses[matcher_.choices_.choose(uses.size())]) {
        case Use::Number:
          combine(found_, first_element(graph_, next.value).real(), next.inverted);
          ++numbers_found_;
          break;
        case Use::Leaf: leaves_.push_back(next); break;
        case Use::Open: pending.insert(pending.end(), inside.begin(), inside.end()); ++ops;
      }
    }
    return leaves_.size() == tensors_;
  }

  /// Whatever is no number ends as at least one leaf.
  [[nodiscard]] bool has_room_for(const std::vector<Summand>& pending, const std::vector<Summand>& inside) const {
    const auto needs_leaf = [&](const Summand& each) {
      return !takes_numbers_ || !holds_one_number(graph_, each.value);
    };
    return std::cmp_less_equal(
        std::ssize(leaves_) + std::ranges::count_if(pending, needs_leaf) + std::ranges::count_if(inside, needs_leaf),
        tensors_);
  }

  bool take(const Step& step, DType dtype) {
    Matcher matcher = matcher_.in(step.frame);
    if (!step.inner.empty()) return matcher.finish_named(*step.pattern, step.inner);
    if (step.pattern->kind == Pattern::Kind::Scalar) {
      double rest = is_sum_ ? 0 : 1;
      combine(rest, found_, step.inverted);
      combine(rest, wanted_, !step.inverted);
      if (is_float(dtype)) return matcher.matches(step.pattern->parts.front(), rest);
      return rest == std::trunc(rest) && std::abs(rest) < 0x1p53 &&
             matcher.matches(step.pattern->parts.front(), static_cast<std::int64_t>(rest));
    }
    const auto fitting =
        std::ranges::stable_partition(leaves_, [&](const Summand& leaf) { return leaf.inverted != step.inverted; });
    if (fitting.empty()) return false;
    const auto chosen = fitting.begin() + static_cast<std::ptrdiff_t>(matcher_.choices_.choose(fitting.size()));
    const ValueId leaf = chosen->value;
    leaves_.erase(chosen);
    return matcher.matches(*step.pattern, leaf);
  }

  Matcher& matcher_;
  const Graph& graph_;
  Pattern::Kind kind_;
  bool is_sum_;
  std::vector<Step> steps_;
  std::deque<std::vector<Attr>> frames_;
  std::size_t tensors_ = 0;
  std::size_t scalars_ = 0;
  bool takes_numbers_ = false;
  double wanted_ = is_sum_ ? 0 : 1;
  double found_ = wanted_;
  int numbers_found_ = 0;
  std::vector<Summand> leaves_;
};

bool Matcher::matches_terms(const Pattern& pattern, const Attr& value) {
  look_outside();
  const int progress = miss_ != nullptr ? miss_->progress : 0;
  if (value.is_value() && Terms(*this, pattern).match(value.value())) return true;
  // A term that was tried has said more.
  return miss_ != nullptr && miss_->progress == progress &&
         mismatch(pattern, value, fmt::format("`{}`", pattern.span.text()));
}

bool Matcher::matches_number(const Pattern& pattern, const Attr& value) {
  const bool is_any = pattern.kind == Pattern::Kind::Scalar;
  const auto fail = [&] {
    return miss_ != nullptr && mismatch(pattern, value, is_any ? "a number" : to_string(pattern.literal));
  };
  if (!value.is_value()) {
    if (is_any && value.is_number()) return matches(pattern.parts.front(), value);
    return (!is_any && same_value(pattern.literal, value)) || fail();
  }
  look_outside();
  if (!holds_one_number(graph_, value.value()) || enlarges_reader(value.value())) return fail();
  const Attr number = first_element(graph_, value.value());
  if (is_any) return matches(pattern.parts.front(), number);
  const DType dtype = graph_.type(value.value()).dtype();
  return same_value(pattern.literal, number) ||
         (is_float(dtype) && is_rounding_of(number.real(), pattern.literal.real(), dtype)) || fail();
}

bool Matcher::enlarges_reader(ValueId number) const {
  if (!reader_ || !graph_.op(reader_).has(Trait::Pointwise)) return false;
  Shape shape;
  for (const ValueId operand : graph_.operands(reader_)) {
    if (operand != number) shape = broadcast_shapes(shape, graph_.type(operand).shape());
  }
  return shape != graph_.type(graph_.result(reader_)).shape();
}

}  // namespace rewrite
