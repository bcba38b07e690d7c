// Reading the text form of graphs; docs/reference/formats.md describes it.
//
//   (x: f32[2,3])
//     y = add(x, f32[3]{1.0, 2.0, 3.0})
//   -> view(y, [6])
#pragma once

#include <string_view>

#include "ir/op_table.hpp"
#include "ir/program.hpp"
#include "ir/text/lexer.hpp"

namespace rewrite {

/// Version 2 adds regions. A program without any is still written as version 1.
constexpr std::int64_t kTextVersion = 2;

/// A whole `.rir` file.
[[nodiscard]] Program parse_program(const SourceFile& file, OpTable& ops);
/// One graph, from where the lexer stands.
[[nodiscard]] Graph parse_graph(Lexer& lexer, OpTable& ops);
/// One graph that is all of `text`.
[[nodiscard]] Graph parse_graph(std::string_view text, OpTable& ops);

}  // namespace rewrite
