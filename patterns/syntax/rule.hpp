// Rules, the phases that they run in, and the tests that stand beside them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/compare.hpp"
#include "ir/text/lexer.hpp"
#include "patterns/syntax/syntax.hpp"

namespace rewrite {

/// In the order in which they first run; docs/reference/rule-language.md gives the job of each.
enum class Phase : std::uint8_t {
  Import,
  Canonicalize,
  Find,
  Balance,
  Decompose,
  Annotate,
  Quantize,
  Prepare,
  Lower,
  Legalize,
  Cleanup,
  Arrange,
  Turn,
  Polish,
  Tune,
  Workaround,
  Host,
  Export
};

constexpr std::array<std::string_view, 18> kPhaseNames{
    "import",   "canonicalize", "find",    "balance", "decompose", "annotate", "quantize",   "prepare", "lower",
    "legalize", "cleanup",      "arrange", "turn",    "polish",    "tune",     "workaround", "host",    "export"};

[[nodiscard]] inline std::string_view to_string(Phase phase) { return kPhaseNames[static_cast<std::size_t>(phase)]; }
[[nodiscard]] std::optional<Phase> parse_phase(std::string_view name);
/// The phase in whose order its rules have their places: `cleanup` for those that only run along with it.
[[nodiscard]] constexpr Phase leader_of(Phase phase) {
  return phase > Phase::Cleanup && phase < Phase::Tune ? Phase::Cleanup : phase;
}

/// A target has the feature of this prefix and the name of each op that it lists under `accepts`.
constexpr std::string_view kAcceptsPrefix = "accepts ";

/// All that rules may know about the target and the options.
struct Capabilities {
  std::set<std::string, std::less<>> features;
  std::map<std::string, Attr, std::less<>> settings;
  /// What an op costs, for `if cheaper`: a function of its parameters and `result`.
  std::map<const OpDef*, const Function*> cycles;

  [[nodiscard]] bool has(std::string_view feature) const { return features.contains(feature); }
};

/// The declaration of a feature or a setting.
struct Capability {
  std::string name;
  Span span;
  std::optional<AttrType> type;  ///< none for a feature
  Attr default_value;
};

/// A place that names a feature, or gives a setting its value.
struct CapabilityUse {
  std::string name;
  Span span;
  std::optional<Attr> value;
};

/// What a rule of version 2 says about its place among the others.
struct Order {
  enum class Tier : std::uint8_t { First, Plain, Last };

  Tier tier = Tier::Plain;
  std::vector<Token> before;
  std::vector<Token> after;
  bool overrides = false;
};

class Library;

/// A rule, or an op's definition, which is the rule that replaces the op by its meaning.
struct Rule {
  Symbol name;
  std::optional<Phase> phase;           ///< none for a definition
  const Function* condition = nullptr;  ///< that of its `phase` line
  int version = 1;
  std::int64_t priority = 0;  ///< in version 1
  Order order;
  Tolerance tolerance;
  bool only_if_cheaper = false;
  bool is_definition = false;
  bool is_claim = false;    ///< it states what a case of an analysis ensures, and is only ever tested and checked
  std::uint32_t batch = 0;  ///< 0 for the shipped rules, and one more for each later load

  const OpDef* root = nullptr;       ///< the first of `roots`
  std::vector<const OpDef*> roots;   ///< the ops at which its pattern can match
  const Library* library = nullptr;  ///< set if what follows may not have been read yet; see `read_whole`
  Pattern pattern;                   ///< unused in a definition, whose parameters are the op's
  std::uint32_t orders = 1;          ///< of commutative operands, in version 1
  Function body;

  [[nodiscard]] Span span() const { return body.span; }
  [[nodiscard]] bool is_rooted_at(const OpDef& op) const { return std::ranges::find(roots, &op) != roots.end(); }
  [[nodiscard]] bool has_several_roots() const {
    return pattern.kind == Pattern::Kind::Every || pattern.kind == Pattern::Kind::Roots;
  }
};

/// A `test` or an `example`. Its graphs are parsed only when it runs.
struct RuleTest {
  std::string subject;  ///< the name of a rule, an op or a phase
  Span span;
  const Rule* example_of = nullptr;
  Capabilities capabilities;
  Lexer text;  ///< stands at the given graph, which `expect` may follow
};

}  // namespace rewrite
