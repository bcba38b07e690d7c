#include "serialize/pte/jumps.hpp"

#include <map>

#include "ir/regions.hpp"
#include "serialize/pte/container.hpp"

namespace rewrite::pte {
namespace {

using Steps = flatbuffers::Vector<flatbuffers::Offset<schema::Step>>;

Error tangled(std::int64_t step) { return error("the jump in instruction {} makes neither a branch nor a loop", step); }

/// Branches are `jump to A unless c; first; jump to B; A: second; B:`,
/// and a loop is `A: first; jump to B unless c; second; jump to A; B:`.
class Structurer {
 public:
  Structurer(const schema::Method& method, const Steps& steps) : method_(method), steps_(steps) {
    for (std::int64_t at = 0; at < steps.size(); ++at) {
      const schema::Jump* jump = jump_at(at);
      if (jump != nullptr && jump->destination() <= at) loop_ends_.emplace(jump->destination(), at);
    }
  }

  Statements between(std::int64_t at, std::int64_t end, int depth) {
    if (depth > kMaxRegionDepth) throw error("control flow nests deeper than the limit of {}", kMaxRegionDepth);
    Statements statements;
    while (at < end) {
      if (const std::optional<std::int64_t> back = take_loop_at(at)) {
        statements.push_back(loop(at, *back, end, depth));
        at = *back + 1;
      } else if (jump_at(at) != nullptr) {
        statements.push_back(branches(at, end, depth));
      } else {
        statements.push_back({steps_.Get(at++)});
      }
    }
    return statements;
  }

 private:
  [[nodiscard]] const schema::Jump* jump_at(std::int64_t at) const { return steps_.Get(at)->action_as_Jump(); }

  [[nodiscard]] bool always_jumps(std::int64_t at) const {
    const schema::Jump* jump = jump_at(at);
    if (jump == nullptr) return false;
    const schema::BoolValue* flag = item_of(method_.values(), jump->condition(), "value")->content_as_BoolValue();
    return flag != nullptr && !flag->value();
  }

  /// The last step of the outermost loop that starts here and has not been entered.
  std::optional<std::int64_t> take_loop_at(std::int64_t start) {
    const auto [first, past] = loop_ends_.equal_range(start);
    if (first == past) return std::nullopt;
    return loop_ends_.extract(std::prev(past)).mapped();
  }

  Statement loop(std::int64_t start, std::int64_t back, std::int64_t end, int depth) {
    if (back >= end || !always_jumps(back)) throw tangled(back);
    for (std::int64_t at = start; at < back; ++at) {
      const schema::Jump* exit = jump_at(at);
      if (exit != nullptr && exit->destination() == back + 1)
        return {nullptr, true, exit->condition(), between(start, at, depth + 1), between(at + 1, back, depth + 1)};
    }
    throw tangled(back);
  }

  /// Moves `at` past them.
  Statement branches(std::int64_t& at, std::int64_t end, int depth) {
    const std::int64_t start = at;
    const std::int64_t second = jump_at(start)->destination();
    if (second <= start + 1 || second > end || !always_jumps(second - 1)) throw tangled(start);
    at = jump_at(second - 1)->destination();
    if (at < second || at > end) throw tangled(start);
    return {nullptr, false, jump_at(start)->condition(), between(start + 1, second - 1, depth + 1),
            between(second, at, depth + 1)};
  }

  const schema::Method& method_;
  const Steps& steps_;
  std::multimap<std::int64_t, std::int64_t> loop_ends_;  ///< by the first step
};

}  // namespace

Statements structure_of(const schema::Method& method, const Steps& steps) {
  return Structurer(method, steps).between(0, steps.size(), 0);
}

}  // namespace rewrite::pte
