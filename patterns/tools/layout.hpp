// What the style asks of each token of a pattern file or a descriptor. It needs no names, and so no library.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "ir/text/lexer.hpp"

namespace rewrite {

struct StyledToken {
  /// Where a token goes if it starts a line.
  struct Indent {
    enum class From : std::uint8_t { Edge, Token, LineOfToken };
    From from = From::Edge;
    std::size_t token = 0;
    std::size_t columns = 0;
  };
  /// What a line break before it would part, from the best place to the worst.
  enum class Break : std::uint8_t {
    Always,
    Body,
    Statement,
    Loop,
    Comma,
    Branch,
    Either,
    Both,
    Sum,
    Factor,
    Comparison,
    Hang,
    Never
  };

  Token token;
  std::vector<std::string_view> above;  ///< the lines before it, each a comment or empty
  std::string_view remark;              ///< the comment that follows it on its line
  std::size_t spaces = 1;               ///< before it, unless it starts a line
  Indent indent;
  Break line_break = Break::Never;
  std::size_t depth = 0;  ///< in brackets; the less, the better a break
  bool starts_declaration = false;
  bool starts_paragraph = false;  ///< a blank line may stand above it
  bool is_reason = false;         ///< of a descriptor's limit
};

/// The last is the end of the file. Throws at a stray character, or at a bracket without its partner.
[[nodiscard]] std::vector<StyledToken> styled_tokens(const SourceFile& file);

}  // namespace rewrite
