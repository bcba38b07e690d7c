// Which files a compile can write, and those of them that are not for a board.
#pragma once

#include <string>
#include <vector>

#include "driver/compile.hpp"
#include "driver/payloads.hpp"
#include "passes/pipeline.hpp"

namespace rewrite {

/// Throws for what can be told from the names of the files alone.
void check_file_names(const Request& request);
/// Throws a `UsageError` unless the target makes such a file.
void check_output_format(const std::string& output, const Target& target);
/// As opposed to one delegate alone.
[[nodiscard]] bool holds_whole_program(const std::string& output);

/// The contents of a file in a format that is not for a board.
[[nodiscard]] std::vector<Bytes> plain_output(const std::string& path, const Compiled& compiled,
                                              const PayloadMaker& payloads);

}  // namespace rewrite
