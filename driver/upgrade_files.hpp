// Converting pattern files and descriptors from version 1 to version 2.
#pragma once

#include <string>
#include <vector>

#include "driver/open_rules.hpp"

namespace rewrite {

/// Converts the file at `path`, and those that it imports, as far as `originals` holds their formatted texts and
/// `upgraded` has none for them yet. Throws, and adds nothing, unless the result loads with its rules in the same
/// order.
void upgrade_with_imports(const std::string& path, const std::vector<std::string>& earlier,
                          const UnsavedTexts& originals, UnsavedTexts& upgraded);

}  // namespace rewrite
