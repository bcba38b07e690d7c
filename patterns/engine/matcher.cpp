#include "patterns/engine/matcher.hpp"

#include <algorithm>

#include <range/v3/view/zip.hpp>

#include "ir/eval/fold.hpp"
#include "ir/text/print.hpp"
#include "patterns/engine/interpreter.hpp"

namespace rewrite {

namespace {

/// How many ops `through` passes, so that a match costs constant time.
constexpr std::size_t kMostMoves = 64;

std::uint32_t swap_bits_of(const Pattern& pattern) {
  std::uint32_t bits = pattern.swap_bit;
  for (const Pattern& part : pattern.parts) bits |= swap_bits_of(part);
  return bits;
}

}  // namespace

std::string describe(const Graph& graph, const Attr& value) {
  return abridged(value, [&](ValueId tensor) {
    const Tensor* constant = graph.constant(tensor);
    return constant != nullptr && constant->size() == 1 ? print_constant(*constant) : to_string(graph.type(tensor));
  });
}

bool only_rearranges(const Graph& graph, ValueId value) {
  const NodeId node = graph.producer(value);
  return graph.op(node).has(Trait::Rearranges) && graph.operands(node).size() == 1 &&
         graph.operand_types(node).front().size() == graph.type(value).size();
}

Matcher::Matcher(Interpreter& interpreter, Frame frame, Choices& choices, Miss* miss, Sight* sight)
    : interpreter_(interpreter),
      graph_(interpreter.graph()),
      frame_(frame),
      choices_(choices),
      miss_(miss),
      sight_(sight) {}

bool Matcher::matches_rule(const Pattern& pattern, NodeId node, std::vector<ValueId>& roots) {
  if (pattern.kind == Pattern::Kind::Op) return matches_node(pattern, node, Place::Root);
  if (sight_ != nullptr) sight_->note_match(graph_, node);
  if (pattern.kind != Pattern::Kind::Every && pattern.kind != Pattern::Kind::Roots)
    return matches(pattern, graph_.result(node), Place::Root);
  look_outside();
  return matches_roots(pattern, graph_.result(node), roots);
}

bool Matcher::mismatch(const Pattern& pattern, const Attr& found, std::string_view wanted) {
  if (miss_ == nullptr) return false;
  std::string text = describe(graph_, found);
  if (found.is_value()) text = fmt::format("`{}` ({})", graph_.op(graph_.producer(found.value())).name, text);
  miss_->span = pattern.span;
  miss_->text =
      fmt::format("wanted {}, but found {}", wanted.empty() ? fmt::format("`{}`", pattern.name) : wanted, text);
  return false;
}

bool Matcher::matches_parts(const Pattern& pattern, const Attr& value, Place place) {
  return pattern.parts.empty() || matches(pattern.parts.front(), value, place);
}

void Matcher::look_outside() {
  if (sight_ != nullptr) sight_->went_outside = true;
}

bool Matcher::matches(const Pattern& pattern, const Attr& value, Place place) {
  switch (pattern.kind) {
    case Pattern::Kind::Wildcard: return true;
    case Pattern::Kind::Bind: frame_[pattern.slot] = value; return matches_parts(pattern, value, place);
    case Pattern::Kind::Same:
      if (value.holds_values()) look_outside();
      if (same_value(frame_[pattern.slot], value)) return matches_parts(pattern, value, place);
      return miss_ != nullptr &&
             mismatch(pattern, value,
                      fmt::format("`{}` again, which is {}", pattern.name, describe(graph_, frame_[pattern.slot])));
    case Pattern::Kind::Literal:
      return same_value(pattern.literal, value) ||
             (miss_ != nullptr && mismatch(pattern, value, to_string(pattern.literal)));
    case Pattern::Kind::List:
      if (!value.is_list() || value.list().size() != pattern.parts.size())
        return mismatch(pattern, value, "a list of that length");
      return std::equal(pattern.parts.begin(), pattern.parts.end(), value.list().begin(),
                        [&](const Pattern& part, const Attr& item) { return matches(part, item); });
    case Pattern::Kind::Constant:
      look_outside();
      if (!value.is_value() || !is_constant(graph_, value.value())) return mismatch(pattern, value, "a constant");
      return matches_parts(pattern, value, place);
    case Pattern::Kind::Only:
      if (!matches_parts(pattern, value, place)) return false;
      look_outside();
      return (value.is_value() && graph_.has_one_use(value.value())) ||
             mismatch(pattern, value, "a value with no other use");
    case Pattern::Kind::Each: return matches_each(pattern, value);
    case Pattern::Kind::Number:
    case Pattern::Kind::Scalar: return matches_number(pattern, value);
    case Pattern::Kind::Through: return matches_through(pattern, value);
    case Pattern::Kind::Either: return matches(choose_side(pattern), value, place);
    case Pattern::Kind::Sum:
    case Pattern::Kind::Product: return matches_terms(pattern, value);
    case Pattern::Kind::Named: return matches_named(pattern, value, place);
    case Pattern::Kind::Every:
    case Pattern::Kind::Roots: return false;  // these stand inside no other pattern
    case Pattern::Kind::Op: break;
  }
  if (place == Place::Outside && value.is_value()) look_outside();
  if (!value.is_value() || &graph_.op(graph_.producer(value.value())) != pattern.op)
    return mismatch(pattern, value, {});
  if (std::cmp_not_equal(graph_.result_position(value.value()), pattern.result.value_or(0))) {
    return mismatch(pattern, value, "another of its results");
  }
  return matches_node(pattern, graph_.producer(value.value()), place);
}

bool Matcher::matches_argument(const Pattern& pattern, NodeId node, std::size_t param, Place place) {
  const Attr& stored = graph_.stored_arguments(node)[param];
  if (!stored.holds_values()) return matches(pattern, stored);
  reader_ = node;
  if (!stored.is_value()) return matches(pattern, graph_.argument(node, param));
  const std::size_t position = stored.value().index;
  return matches(pattern, graph_.operands(node)[position], place_of_operand(place, position));
}

bool Matcher::matches_node(const Pattern& pattern, NodeId node, Place place) {
  if (sight_ != nullptr) sight_->note_match(graph_, node);
  const bool swapped = pattern.commutes &&
                       (pattern.swap_bit != 0 ? (choices_.order() & pattern.swap_bit) != 0 : choices_.choose(2) == 1);
  for (std::size_t i = 0; i < pattern.parts.size(); ++i) {
    if (miss_ != nullptr) ++miss_->progress;
    const Pattern& part = pattern.parts[i];
    if (part.kind == Pattern::Kind::Wildcard || matches_argument(part, node, swapped && i < 2 ? 1 - i : i, place))
      continue;
    if (miss_ != nullptr && (part.kind == Pattern::Kind::Literal || part.kind == Pattern::Kind::Number)) {
      const bool left_out = part.span.offset == pattern.span.offset;
      miss_->text = fmt::format("for `{}`{}: {}", pattern.op->params[i].name,
                                left_out ? ", which the pattern leaves out" : "", miss_->text);
    }
    return false;
  }
  return true;
}

bool Matcher::matches_each(const Pattern& pattern, const Attr& list) {
  if (!list.is_list()) return mismatch(pattern, list, "a list");
  std::vector<std::vector<Attr>> columns(pattern.bound.size());
  const std::uint32_t swappable = swap_bits_of(pattern);
  for (const Attr& item : list.list()) {
    // Each item makes its own choices. For version 1, `swaps` runs through the subsets of its ops' bits.
    std::uint32_t swaps = 0;
    Choices choices(0, choices_.order());
    while (!Matcher(interpreter_, frame_, choices, miss_, sight_).matches_parts(pattern, item, Place::Outside)) {
      if (interpreter_.retry(choices, pattern)) continue;
      swaps = (swaps - swappable) & swappable;
      if (swaps == 0) return false;
      choices = Choices(0, choices_.order() ^ swaps);
    }
    for (auto&& [column, slot] : ranges::views::zip(columns, pattern.bound)) column.push_back(frame_[slot]);
  }
  for (auto&& [column, slot] : ranges::views::zip(columns, pattern.bound)) frame_[slot] = std::move(column);
  return true;
}

const Pattern& Matcher::choose_side(const Pattern& either) {
  for (const std::uint32_t slot : either.bound) frame_[slot] = {};
  return either.parts[choices_.choose(either.parts.size())];
}

bool Matcher::matches_through(const Pattern& pattern, const Attr& value) {
  if (!value.is_value()) return mismatch(pattern, value, "a tensor");
  look_outside();
  std::vector<ValueId> steps{value.value()};
  while (steps.size() <= kMostMoves && only_rearranges(graph_, steps.back()))
    steps.push_back(graph_.operands(graph_.producer(steps.back())).front());
  // The furthest comes first, so that a plain name gets the source.
  return matches(pattern.parts.front(), steps[steps.size() - 1 - choices_.choose(steps.size())]);
}

bool Matcher::matches_named(const Pattern& pattern, const Attr& value, Place place) {
  std::vector<Attr> inner(pattern.named->slots);
  inner.front() = value;
  Matcher matcher = in(inner);
  matcher.reader_ = reader_;
  return matcher.matches(pattern.named->pattern.value(), value, place) && finish_named(pattern, inner);
}

/// Runs the guards of a named pattern that has matched, and matches the arguments against its parameters.
bool Matcher::finish_named(const Pattern& pattern, Frame inner) {
  if (!interpreter_.passes_guards(*pattern.named, inner, miss_)) return false;
  reader_ = {};
  for (const auto& [part, slot] : ranges::views::zip(pattern.parts, pattern.named->param_slots)) {
    if (!matches(part, inner[slot])) return false;
  }
  return true;
}

}  // namespace rewrite
