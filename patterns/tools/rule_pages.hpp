// What `rewrite rules` prints: a list of rules and other names, and a page about one.
#pragma once

#include <optional>
#include <string>

#include "patterns/library.hpp"

namespace rewrite {

struct RuleQuery {
  std::string text;  ///< a name, or words that a name and its doc must hold
  std::optional<std::string> kind;
  std::optional<std::string> op;
  std::optional<Phase> phase;
};

/// Checks each rule that gets a page. Throws if nothing fits.
[[nodiscard]] std::string describe_rules(Library& library, const RuleQuery& query);

}  // namespace rewrite
