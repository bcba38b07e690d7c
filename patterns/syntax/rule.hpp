// Rules, the phases that they run in, and the tests that stand beside them.
#pragma once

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

/// In the order in which they first run; docs/rules.md gives the job of each.
enum class Phase : std::uint8_t {
  Import,
  Canonicalize,
  Decompose,
  Annotate,
  Quantize,
  Prepare,
  Lower,
  Legalize,
  Cleanup,
  Tune,
  Workaround,
  Host
};

constexpr std::array<std::string_view, 12> kPhaseNames{"import",   "canonicalize", "decompose", "annotate",
                                                       "quantize", "prepare",      "lower",     "legalize",
                                                       "cleanup",  "tune",         "workaround", "host"};

[[nodiscard]] inline std::string_view to_string(Phase phase) { return kPhaseNames[static_cast<std::size_t>(phase)]; }
[[nodiscard]] std::optional<Phase> parse_phase(std::string_view name);

/// All that rules may know about the target and the options.
struct Capabilities {
  std::set<std::string, std::less<>> features;
  std::map<std::string, Attr, std::less<>> settings;

  [[nodiscard]] bool has(std::string_view feature) const { return features.contains(feature); }
};

class Library;

/// A rule, or an op's definition, which is the rule that replaces the op by its meaning.
struct Rule {
  Symbol name;
  std::optional<Phase> phase;           ///< none for a definition
  const Function* condition = nullptr;  ///< that of its `phase` line
  std::int64_t priority = 0;
  Tolerance tolerance;
  bool is_definition = false;
  std::uint32_t batch = 0;  ///< 0 for the shipped rules, and one more for each later load

  const OpDef* root = nullptr;
  const Library* library = nullptr;  ///< set if what follows may not have been read yet; see `read_whole`
  Pattern pattern;                   ///< unused in a definition, whose parameters are the op's
  std::uint32_t orders = 1;          ///< of commutative operands
  Function body;

  [[nodiscard]] Span span() const { return body.span; }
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
