// Tests rules for soundness; docs/writing-rules/checking.md describes how.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/support/progress.hpp"
#include "patterns/library.hpp"

namespace rewrite {

constexpr std::int64_t kDefaultInstances = 200;

struct CheckOptions {
  /// The files whose rules and ops are checked, named as they were loaded. With none, all are.
  std::vector<std::string> files;
  /// Only those with this in their name.
  std::string only;
  std::uint64_t seed = 0;
  /// How many instances a rule should fire on. The members of a large family get fewer each.
  std::int64_t instances = kDefaultInstances;
  /// If set, only this member of its family.
  const Rule* member = nullptr;
  /// Whether to try to prove each rule that passes its tests, which takes several times as long.
  bool proves = false;
  ProgressListener progress;
};

/// How far one rule, or one member of a family, has been checked.
struct RuleVerdict {
  const Rule* rule = nullptr;
  bool is_proved = false;
  std::string text;           ///< "proved within these bounds: ...", "tested on 200 instances; ..." or "failed: ..."
  bool lacks_solver = false;  ///< whether Z3 might have proved it
};

struct CheckReport {
  /// In the order of the rules, and at most one for each declaration.
  std::vector<Diagnostic> findings;
  std::vector<RuleVerdict> verdicts;  ///< one for each rule, and none for a definition
  std::size_t rules = 0;              ///< each member of a family counts
  std::size_t definitions = 0;
  std::size_t instances = 0;  ///< on which rules fired

  [[nodiscard]] std::size_t count(Severity severity) const;
};

/// Uses all cores, and gives the same report with any number of them.
[[nodiscard]] CheckReport check_rules(Library& library, const CheckOptions& options = {});

/// Checks one rule or definition, and says in a line how far that went, or what is wrong with it.
[[nodiscard]] std::string how_checked(Library& library, const Rule& rule);

namespace check {

/// How many instances each member of a family of this size gets.
[[nodiscard]] std::int64_t share_of_instances(std::int64_t instances, std::int64_t members);

}  // namespace check
}  // namespace rewrite
