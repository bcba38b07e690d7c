// The one style of pattern files and descriptors. `rewrite fmt --help` describes it.
#pragma once

#include <string>

#include "patterns/syntax/file_parser.hpp"

namespace rewrite {

/// The same tokens and comments, in that style. Throws if the file has a syntax error.
[[nodiscard]] std::string formatted(const SourceFile& file, const TargetParser& parse_target);

}  // namespace rewrite
