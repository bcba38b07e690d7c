// Formatting pattern files and descriptors in place.
#pragma once

#include <string>
#include <vector>

#include "ir/support/diagnostic.hpp"

namespace rewrite {

struct FormatRequest {
  std::vector<std::string> paths;  ///< a folder stands for the `.rules` and `.target` files under it
  bool writes = true;
  bool upgrades = false;           ///< from version 1 to 2: all of the files, or after a failure none
  std::vector<std::string> rules;  ///< what those need loaded, and don't import
};

struct FormatResult {
  std::vector<std::string> changed;  ///< or those that would have
  std::vector<Diagnostic> failures;  ///< their files are left alone
};

[[nodiscard]] FormatResult format_files(const FormatRequest& request);
/// Throws if the text has a syntax error.
[[nodiscard]] std::string format_text(const SourceFile& file);

}  // namespace rewrite
