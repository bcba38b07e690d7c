#include "patterns/tools/layout.hpp"

#include <algorithm>

#include "ir/support/words.hpp"

namespace rewrite {
namespace {

using From = StyledToken::Indent::From;

using enum StyledToken::Break;

bool is_one_of(const Token& token, std::initializer_list<std::string_view> words) {
  return is_among(token.text(), words);
}
bool is_reserved(const Token& token) { return is_one_of(token, {"if", "else", "for", "in", "is", "let", "carry"}); }
bool is_opener(const Token& token) { return is_one_of(token, {"(", "[", "{"}); }
bool is_closer(const Token& token) { return is_one_of(token, {")", "]", "}"}); }
bool is_plain(const Token& token) { return token.kind != Token::Kind::Punctuation && !is_reserved(token); }

bool is_declaration_word(const Token& token) {
  return is_one_of(token, {"version", "import", "use", "phase", "for", "rule", "op", "fn", "pattern", "analysis",
                           "feature", "setting", "test", "example", "target"});
}

bool is_modifier(const Token& token) {
  return is_one_of(token, {"export", "override", "pointwise", "commutative", "lazy", "view", "maybe_view", "exact",
                           "multiplies", "quantizes", "dequantizes", "plain"});
}

/// These may as well be variables, so only the author's spacing tells `each [a]` from `each[a]`.
bool may_be_prefix(const Token& token) {
  return is_one_of(token, {"const", "only", "each", "through", "every", "scalar", "priority", "ensures", "random"});
}

StyledToken::Break break_before_operator(const Token& token) {
  if (is_one_of(token, {"||", "|"})) return Either;
  if (token.is("&&")) return Both;
  if (is_one_of(token, {"==", "!=", "<", "<=", ">", ">=", "is", "sharing"})) return Comparison;
  if (is_one_of(token, {"+", "-"})) return Sum;
  return is_one_of(token, {"*", "/", "%", "<<", ">>"}) ? Factor : Never;
}

/// Files the comments and blank lines of `gap`, which lies before the last token.
void read_gap(std::string_view gap, std::vector<StyledToken>& tokens) {
  std::vector<std::string_view>& above = tokens.back().above;
  for (bool follows_token = tokens.size() > 1; !gap.empty(); follows_token = false) {
    const std::string_view line = gap.substr(0, gap.find_first_of("\r\n"));
    std::string_view comment = line.substr(std::min(line.find("//"), line.size()));
    comment = comment.substr(0, comment.find_last_not_of(" \t\f") + 1);
    gap.remove_prefix(line.size());
    if (follows_token) {
      tokens[tokens.size() - 2].remark = comment;
    } else if (!comment.empty() || (!gap.empty() && (above.empty() ? tokens.size() > 1 : !above.back().empty()))) {
      above.push_back(comment);
    }
    gap.remove_prefix(gap.starts_with("\r\n") ? 2 : std::min<std::size_t>(gap.size(), 1));
  }
}

/// Follows the grammar just far enough to tell declarations, their statements, and the expressions in those.
class Stylist {
 public:
  explicit Stylist(std::vector<StyledToken>& tokens) : tokens_(tokens) {}

  void style_all() {
    for (; token().kind != Token::Kind::End; ++at_) {
      StyledToken& styled = tokens_[at_];
      styled.spaces = at_ == 0 ? 0 : spaces();
      is_head_ = false;
      if (levels_.size() > 1) {
        style_in_brackets(styled);
      } else if (starts_declaration()) {
        start_declaration(styled);
      } else {
        style_outside_brackets(styled);
      }
      styled.depth = levels_.size() + (styled.line_break == Hang ? 1 : 0);
      follow_brackets();
      after_sign_ = is_sign();
      after_head_ = is_head_;
      after_operand_ = !is_head_ && (is_plain(token()) || is_closer(token()) || is_one_of(token(), {"?", "..."}));
    }
    if (levels_.size() > 1) throw error("this bracket is not closed").at(opener().span);
    tokens_.back().starts_declaration = tokens_.back().starts_paragraph = true;
    tokens_.back().line_break = Always;
  }

 private:
  /// The inside of a pair of brackets, or a statement.
  struct Level {
    std::size_t first = 0;   ///< its first token
    std::size_t value = 0;   ///< where the present expression starts
    std::size_t branch = 0;  ///< where the present part of a conditional starts
    bool loops = false;
  };

  [[nodiscard]] const Token& token(std::ptrdiff_t ahead = 0) const {
    return tokens_[std::clamp<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(at_) + ahead, 0, std::ssize(tokens_) - 1)]
        .token;
  }
  [[nodiscard]] const Token& opener() const { return tokens_[levels_.back().first - 1].token; }
  [[nodiscard]] bool is_inside(std::string_view bracket) const { return levels_.size() > 1 && opener().is(bracket); }
  [[nodiscard]] bool in_graph() const { return kind_ == "example" || kind_ == "test"; }
  [[nodiscard]] bool is_sign() const {
    const bool follows_prefix = may_be_prefix(token(-1)) && token().follows_space && !token(1).follows_space;
    return token().is("!") || (token().is("-") && (!after_operand_ || follows_prefix));
  }
  /// Sizes and axes in a graph are written as `[2,3]`.
  [[nodiscard]] bool is_among_sizes() const {
    if (!in_graph() || !is_inside("[")) return false;
    return tokens_[levels_.back().first - 2].token.kind == Token::Kind::Name ||
           (token(-2).kind == Token::Kind::Int && (token().kind == Token::Kind::Int || token().is("-")));
  }

  [[nodiscard]] std::size_t spaces() const {
    const Token& before = token(-1);
    if (after_head_) return before.is("given") ? 2 : 1;
    if (is_opener(before) || is_closer(token()) || after_sign_ || is_one_of(token(), {",", ":", "?", ".."})) return 0;
    if (is_one_of(before, {".", ".."}) || (before.is(":") && is_inside("[")) || (before.is("@") && in_graph()))
      return 0;
    if (token().is(".")) return before.kind == Token::Kind::Name ? 1 : 0;  // or else the two would be one name
    if (before.is(",")) return is_among_sizes() ? 0 : 1;
    if (!after_operand_) return 1;
    if (is_opener(token())) return (in_graph() && in_head_) || (may_be_prefix(before) && token().follows_space) ? 1 : 0;
    return in_graph() && in_value_ && levels_.size() == 1 && token().kind == Token::Kind::Name ? 2 : 1;
  }

  [[nodiscard]] bool starts_declaration() const {
    if (at_ == 0 || (kind_ == "for" && token(-1).is("]"))) return true;
    if (!after_operand_ && !(kind_ == "target" && token(-1).is(":"))) return false;
    if (!token().starts_line && (in_graph() || (in_head_ && kind_ == "rule") || may_be_prefix(token(-1)))) return false;
    if (token().is("example")) return token(1).is("(") || token(1).is("with");
    if (is_modifier(token()))
      return is_modifier(token(1)) || is_one_of(token(1), {"op", "fn", "rule", "pattern", "analysis"});
    return is_plain(token(1)) && is_declaration_word(token()) && !token().is("version");
  }

  void start_declaration(StyledToken& styled) {
    styled.starts_declaration = true;
    styled.starts_paragraph = !token().is("example") && kind_ != "for";
    kind_ = token().text();
    in_head_ = is_head_ = true;
    start_statement(styled, 0, at_ + 1);
    styled.line_break = Always;
  }

  void start_statement(StyledToken& styled, std::size_t indent, std::size_t value) {
    styled.indent = {From::Edge, 0, indent};
    styled.line_break = std::exchange(body_is_next_, false) ? Body : Statement;
    levels_.back() = {at_, value, value};
    in_value_ = false;
  }

  void style_outside_brackets(StyledToken& styled) {
    Level& level = levels_.back();
    if (in_head_ && after_head_ && !is_declaration_word(token(-1))) {  // after a word such as `export`
      kind_ = token().text();
      is_head_ = true;
      level.value = level.branch = at_ + 1;
    } else if (in_head_ && kind_ == "example" && token().is("(")) {
      in_head_ = false;
      styled.indent = {From::Edge, 0, 2};
    } else if (in_head_ && (token().is(":") || (token().is("=") && !in_graph()))) {
      in_head_ = false;
      body_is_next_ = true;
    } else if (in_head_ || !style_statement(styled)) {
      style_in_expression(styled);
      if (at_ == level.value && !in_head_) {
        styled.indent = {From::LineOfToken, level.first, 2};
        if (!after_head_ && !in_graph()) styled.line_break = token(-1).is(":") ? Body : Hang;
      }
      if (is_one_of(token(), {"=", ":"}) && !in_head_) level.value = level.branch = at_ + 1;
      if (token().is("=") && !in_head_) in_value_ = true;
    }
  }

  /// Whether the token starts a statement of a body, or the reason that ends one.
  bool style_statement(StyledToken& styled) {
    const Token& first = tokens_[levels_.back().first].token;
    const bool is_first = body_is_next_;
    const bool follows_prefix = kind_ == "analysis" && may_be_prefix(token(-1)) && !token().starts_line;
    const bool follows_another = after_operand_ && is_plain(token()) && !follows_prefix;
    if (kind_ == "target"
            ? follows_another && token().kind == Token::Kind::String && is_one_of(first, {"limit", "soft"})
            : token().is("else") && !in_value_) {
      styled.indent = {From::LineOfToken, levels_.back().first, 2};
      styled.line_break = Body;
      styled.is_reason = kind_ == "target";
    } else if (kind_ == "target") {
      if (!is_first && !(follows_another && token().starts_line && !is_one_of(token(), {"default", "without"})))
        return false;
      start_statement(styled, 2, at_ + 1);
      styled.starts_paragraph = !is_first;
      is_head_ = in_value_ = true;
    } else if (in_graph()) {
      is_head_ = kind_ == "test" && (is_first || (token().is("expect") && follows_another && !token(1).is("=")));
      if (!is_head_ && !follows_another && !is_one_of(token(), {"->", "@"})) return false;
      const std::size_t graph = kind_ == "test" && !is_head_ ? 4 : 2;
      start_statement(styled, graph, is_head_ || token().is("->") ? at_ + 1 : at_);
    } else if (is_one_of(token(), {"let", "=>"}) || (token().is("if") && (token().starts_line || !in_value_))) {
      start_statement(styled, kind_ == "analysis" ? 4 : 2, at_ + 1);
      if (token().is("let")) styled.line_break = Always;
      is_head_ = true;
      in_value_ = !token().is("if");
    } else if (is_first || (kind_ == "analysis" && in_value_ && after_operand_ &&
                            (follows_another || (token().starts_line && is_opener(token()))))) {
      start_statement(styled, 2, at_);
      in_value_ = token(-1).is("=") && kind_ != "pattern";
    } else {
      return false;
    }
    return true;
  }

  void style_in_expression(StyledToken& styled) {
    Level& level = levels_.back();
    styled.indent = {From::Token, level.value};
    if (token(-1).is(",")) {
      styled.line_break = is_among_sizes() ? Hang : Comma;
    } else if (token().is(".")) {
      styled.indent.columns = 2;
      styled.line_break = Hang;
    } else if (is_one_of(token(), {"for", "let", "carry", "if", "else"})) {
      // Outside brackets, an `if` that starts a line would be a guard.
      if (!token().is("if") || levels_.size() > 1)
        styled.line_break = is_one_of(token(), {"if", "else"}) ? Branch : Loop;
      level.branch = at_ + 1;
      level.loops = level.loops || token().is("for");
      if (token().is("if") && !level.loops) styled.indent.columns = 2;
    } else if (after_operand_ && !is_sign() && break_before_operator(token()) != Never) {
      styled.indent.token = level.branch;
      styled.line_break = break_before_operator(token());
    } else if (in_head_ && after_operand_ && is_one_of(token(), {"before", "after", "within", "ensures"})) {
      styled.line_break = Loop;
    }
    if (token().is(",") && levels_.size() > 1) level.branch = at_ + 1;
    if (styled.indent.token >= at_) styled.indent = {From::LineOfToken, level.first, 2};
  }

  void style_in_brackets(StyledToken& styled) {
    const std::size_t first = levels_.back().first;
    if (is_closer(token())) {
      styled.indent = {From::LineOfToken, first - 1, 0};
    } else if (at_ == first) {
      styled.indent = {From::LineOfToken, first - 1, 2};
      styled.line_break = Hang;
    } else {
      style_in_expression(styled);
    }
  }

  void follow_brackets() {
    if (is_opener(token())) levels_.push_back({at_ + 1, at_ + 1, at_ + 1});
    if (levels_.size() > kMaxNesting + 1)
      throw error("this nests deeper than the limit of {}", kMaxNesting).at(token().span);
    if (!is_closer(token())) return;
    if (!is_inside(token().is(")") ? "(" : token().is("]") ? "[" : "{"))
      throw error("this `{}` closes no bracket of its kind", token().text()).at(token().span);
    levels_.pop_back();
  }

  std::vector<StyledToken>& tokens_;
  std::size_t at_ = 0;
  std::vector<Level> levels_{1};
  std::string_view kind_;  ///< the word of the present declaration, such as `rule`
  bool in_head_ = false;   ///< before its body
  bool body_is_next_ = false;
  bool in_value_ = false;  ///< where an `if` makes a conditional, and not a guard
  bool is_head_ = false;   ///< the token is a word that introduces a declaration or a statement
  bool after_head_ = false;
  bool after_operand_ = false;
  bool after_sign_ = false;
};

}  // namespace

std::vector<StyledToken> styled_tokens(const SourceFile& file) {
  std::vector<StyledToken> tokens;
  Lexer lexer(file);
  for (std::size_t end = 0; tokens.empty() || tokens.back().token.kind != Token::Kind::End;) {
    if (lexer.peek().kind == Token::Kind::Invalid) throw lexer.unexpected("a name, a value or punctuation");
    const Span span = tokens.emplace_back(StyledToken{lexer.next()}).token.span;
    read_gap(file.text.substr(end, span.offset - end), tokens);
    end = span.offset + span.length;
  }
  Stylist(tokens).style_all();
  return tokens;
}

}  // namespace rewrite
