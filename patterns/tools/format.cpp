#include "patterns/tools/format.hpp"

#include <algorithm>
#include <span>

#include "patterns/tools/layout.hpp"

namespace rewrite {
namespace {

using Break = StyledToken::Break;

constexpr std::size_t kLineWidth = 120;

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

struct PrintedLine {
  std::string code;
  std::string_view tail;  ///< a reason or a comment, which lines up with those of its neighbours
  std::size_t gap = 1;    ///< the least before the tail
};

/// Keeps the author's line breaks, and adds those that a long line needs.
class LinePrinter {
 public:
  explicit LinePrinter(const std::vector<StyledToken>& tokens) : tokens_(tokens), places_(tokens.size()) {}

  std::vector<PrintedLine> print() && {
    for (std::size_t first = 0; first + 1 < tokens_.size();) {
      std::size_t last = first + 1;
      while (!tokens_[last].token.starts_line && tokens_[last].line_break != Break::Always) ++last;
      print_above(first);
      while (first < last) first = print_line(first, last);
    }
    print_above(tokens_.size() - 1);
    if (!lines_.empty() && lines_.back().code.empty()) lines_.pop_back();
    return std::move(lines_);
  }

 private:
  struct Place {
    std::size_t column = 0;
    std::size_t margin = 0;  ///< of its line
  };

  [[nodiscard]] std::size_t indent_of(std::size_t at) const {
    using From = StyledToken::Indent::From;
    const auto [from, token, columns] = tokens_[at].indent;
    return columns + (from == From::Edge ? 0 : from == From::Token ? places_[token].column : places_[token].margin);
  }

  void print_above(std::size_t at) {
    const std::vector<std::string_view>& above = tokens_[at].above;
    // A comment that hangs on the end of an indented block, and not above what follows, belongs to the block.
    bool ends_block = at > 0 && tokens_[at].starts_declaration && places_[at - 1].margin > 0 &&
                      (at + 1 == tokens_.size() || std::ranges::count(above, std::string_view()) > 0);
    const bool has_comment = std::ranges::any_of(above, [](std::string_view line) { return !line.empty(); });
    for (const std::string_view line : above) {
      ends_block = ends_block && !line.empty();
      if (!line.empty()) lines_.push_back({std::string(ends_block ? 2 : indent_of(at), ' ').append(line)});
      if (line.empty() && (tokens_[at].starts_paragraph || has_comment)) lines_.emplace_back();
    }
  }

  /// Places tokens until the line would be too long twice over. Returns the first that has no place.
  std::size_t place(std::size_t first, std::size_t last) {
    places_[first] = {indent_of(first), indent_of(first)};
    std::size_t at = first + 1;
    for (bool can_break = false; at < last && (!can_break || end_of(at - 1) <= 2 * kLineWidth); ++at) {
      places_[at] = {end_of(at - 1) + tokens_[at].spaces, places_[first].margin};
      can_break = can_break || gains(at);
    }
    return at;
  }

  [[nodiscard]] std::size_t end_of(std::size_t at) const {
    return places_[at].column + width_of(tokens_[at].token.text());
  }
  [[nodiscard]] bool gains(std::size_t at) const {
    return tokens_[at].line_break != Break::Never && indent_of(at) < places_[at].column;
  }

  /// The last of the best breaks that leave a line that fits. Failing those, the first there is.
  [[nodiscard]] std::size_t best_break(std::size_t first, std::size_t placed) const {
    std::size_t best = placed;
    std::tuple<bool, std::size_t, Break> lowest;
    for (std::size_t at = first + 1; at < placed; ++at) {
      if (!gains(at)) continue;
      if (end_of(at - 1) > kLineWidth) return best == placed ? at : best;
      const bool rest_fits = indent_of(at) + end_of(placed - 1) - places_[at].column <= kLineWidth;
      const Break kind = tokens_[at].line_break;
      const bool is_good = kind <= Break::Statement || (rest_fits && kind < Break::Comparison);
      const std::tuple cost(!is_good, tokens_[at].depth, kind);
      if (best == placed || cost <= lowest) std::tie(best, lowest) = std::pair(at, cost);
    }
    return best;
  }

  /// Returns the first token that it left for the next line.
  std::size_t print_line(std::size_t first, std::size_t last) {
    std::size_t end = place(first, last);
    if (end_of(end - 1) > kLineWidth) end = best_break(first, end);
    PrintedLine line{"", tokens_[end - 1].remark, 2};
    for (std::size_t at = first; at < end; ++at) {
      const StyledToken& styled = tokens_[at];
      if (styled.is_reason && at > first && at + 1 == end && line.tail.empty()) {
        line = {std::move(line.code), styled.token.text()};
      } else {
        line.code.append(at == first ? indent_of(at) : styled.spaces, ' ').append(styled.token.text());
      }
    }
    lines_.push_back(std::move(line));
    return end;
  }

  const std::vector<StyledToken>& tokens_;
  std::vector<Place> places_;
  std::vector<PrintedLine> lines_;
};

/// Neighbouring tails start in one column, for as many lines as then fit.
std::string with_aligned_tails(std::span<const PrintedLine> lines) {
  std::string text;
  while (!lines.empty()) {
    std::size_t count = 0;
    std::size_t column = 0;
    std::size_t longest = 0;
    for (const PrintedLine& line : lines) {
      const std::size_t wanted = std::max(column, width_of(line.code) + line.gap);
      longest = std::max(longest, width_of(line.tail));
      if (count > 0 && (line.tail.empty() || lines.front().tail.empty() || wanted + longest > kLineWidth)) break;
      column = wanted;
      ++count;
    }
    for (const PrintedLine& line : lines.first(count))
      text.append(line.code).append(line.tail.empty() ? 0 : column - width_of(line.code), ' ').append(line.tail) +=
          '\n';
    lines = lines.subspan(count);
  }
  return text;
}

void require_syntax(const SourceFile& file, const TargetParser& parse_target) {
  Declarations declarations;
  parse_file(file, declarations, parse_target);
  if (!declarations.errors.empty()) throw Error(std::move(declarations.errors));
}

/// A line break may be added only where the grammar doesn't see it, and none may go.
bool means_the_same(const StyledToken& before, const StyledToken& after) {
  const bool may_break = before.line_break != Break::Never;
  return before.token.text() == after.token.text() && before.remark == after.remark &&
         (before.token.starts_line ? after.token.starts_line || before.token.kind == Token::Kind::End
                                   : !after.token.starts_line || may_break);
}

}  // namespace

std::string formatted(const SourceFile& file, const TargetParser& parse_target) {
  require_syntax(file, parse_target);
  const std::vector<StyledToken> tokens = styled_tokens(file);
  std::string text = with_aligned_tails(LinePrinter(tokens).print());

  const SourceFile result{file.name + ", once formatted", text};
  require_syntax(result, parse_target);
  if (!std::ranges::equal(tokens, styled_tokens(result), means_the_same))
    throw error("formatting would change what this file means").in(file.name).with_note("this is a bug in rewrite");
  return text;
}

}  // namespace rewrite
