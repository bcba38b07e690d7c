// What a user wants to know of targets, as text.
#pragma once

#include <string>
#include <vector>

#include "targets/catalog.hpp"

namespace rewrite {

[[nodiscard]] std::string list_targets(const TargetCatalog& catalog);
/// Every op with its signature.
[[nodiscard]] std::string list_ops(const OpTable& ops);
/// Its descriptor, and the frameworks' ops that it takes.
[[nodiscard]] std::string describe_target(Library& library, const Target& target, const Target& host);
[[nodiscard]] std::string compare_targets(Library& library, const Target& a, const Target& b, const Target& host);
/// In Markdown: a table for each framework, with a row for each op and a column for each way to run on each target.
[[nodiscard]] std::string support_table(Library& library, const std::vector<Target>& targets, const Target& host);

}  // namespace rewrite
