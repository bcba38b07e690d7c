// Tests rules for soundness; docs/checking.md describes how.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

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
};

struct CheckReport {
  /// In the order of the rules, and at most one for each declaration.
  std::vector<Diagnostic> findings;
  std::size_t rules = 0;  ///< each member of a family counts
  std::size_t definitions = 0;
  std::size_t instances = 0;  ///< on which rules fired

  [[nodiscard]] std::size_t count(Severity severity) const;
};

/// Uses all cores, and gives the same report with any number of them.
[[nodiscard]] CheckReport check_rules(Library& library, const CheckOptions& options = {});

namespace check {

/// How many instances each member of a family of this size gets.
[[nodiscard]] std::int64_t share_of_instances(std::int64_t instances, std::int64_t members);

}  // namespace check
}  // namespace rewrite
