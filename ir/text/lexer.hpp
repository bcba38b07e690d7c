// The tokens that graphs, pattern files and descriptors are all written in.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/attr.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {

/// How deep brackets and operators may nest in any text, so that reading it can't exhaust the stack.
constexpr int kMaxNesting = 200;

struct Token {
  /// A `Name` may hold dots, as in `aten.add.Tensor`. `Invalid` is a stray character or an unclosed string.
  enum class Kind : std::uint8_t { End, Name, Int, Float, String, Punctuation, Invalid };

  Span span;
  std::string_view spelling;  ///< the text of `span`, unless it was substituted
  Kind kind = Kind::End;
  bool starts_line = false;
  bool follows_space = false;

  [[nodiscard]] std::string_view text() const { return spelling; }
  /// Whether it is this word or punctuation.
  [[nodiscard]] bool is(std::string_view word) const {
    // Most words are one character, which is not worth a call of `memcmp`.
    return word.size() == 1 ? spelling.size() == 1 && spelling.front() == word.front() : spelling == word;
  }
};

/// Reads tokens on demand. A copy remembers its position, which is how parsers look further ahead.
class Lexer {
 public:
  /// Throws if the file is not text. A byte order mark and any kind of line ending are fine.
  explicit Lexer(const SourceFile& file);

  [[nodiscard]] const Token& peek() const { return current_; }
  [[nodiscard]] const Token& peek_second() const { return second_; }
  [[nodiscard]] const Token& previous() const { return previous_; }
  [[nodiscard]] bool at_end() const { return current_.kind == Token::Kind::End; }
  Token next() {
    advance();
    return previous_;
  }
  bool accept(std::string_view spelling) {
    if (!current_.is(spelling)) return false;
    advance();
    return true;
  }
  Token expect(std::string_view spelling) {
    if (!accept(spelling)) throw missing(spelling);
    return previous_;
  }
  /// `what` completes "expected ...".
  Token expect_name(std::string_view what);
  std::string expect_string(std::string_view what);
  std::int64_t expect_int(std::string_view what);
  [[nodiscard]] Error unexpected(std::string_view what) const;

  /// Calls `item()` for each entry of a list with commas, and takes the closing bracket. A trailing comma is fine.
  template <typename Item>
  void list_until(std::string_view close, const Item& item) {
    const Nested nested(*this);
    while (!accept(close)) {
      item();
      if (!accept(",") && !current_.is(close)) throw unexpected(fmt::format("`,` or `{}`", close));
    }
  }

  /// Counts one level of nesting while it lives, and throws past `kMaxNesting`.
  class Nested {
   public:
    explicit Nested(Lexer& lexer) : lexer_(lexer) {
      if (lexer.depth_ == kMaxNesting) throw lexer.too_deep();
      ++lexer.depth_;
    }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --lexer_.depth_; }

   private:
    Lexer& lexer_;
  };

  /// From the next token on, reads each of these names as the token paired with it.
  using Substitutions = std::vector<std::pair<std::string_view, Token>>;
  void substitute(Substitutions substitutions);

  /// Goes on at the next line that starts with a letter, without reading what lies between.
  void skip_indented_lines();
  /// From a `(`, goes on after its partner. It counts characters, so no comment or string between them may hold one.
  void skip_parentheses();

  /// Takes the line `version N` if it is next, and throws if N is newer than `newest`.
  void accept_version(std::int64_t newest);
  /// That number, or 1 without such a line.
  [[nodiscard]] int version() const { return version_; }

 private:
  void advance();
  void scan(Token& token);
  void restart_at(std::size_t position);
  [[nodiscard]] Error missing(std::string_view spelling) const;
  [[nodiscard]] Error too_deep() const;
  bool skip_blanks();
  [[nodiscard]] char at(std::size_t offset) const { return offset < text_.size() ? text_[offset] : '\0'; }
  Token::Kind scan_number();
  Token::Kind scan_string();
  Token::Kind scan_punctuation();

  const SourceFile* file_;
  std::string_view text_;
  std::size_t position_ = 0;
  int depth_ = 0;
  int version_ = 1;
  Substitutions substitutions_;
  Token previous_;
  Token current_;
  Token second_;
};

/// Whether a space or a tab stands just before it.
[[nodiscard]] bool is_indented(const Token& token);
/// The value of an `Int` or `Float` token, negated if `negative`.
[[nodiscard]] Attr number_of(const Token& token, bool negative = false);
/// The contents of a `String` token.
[[nodiscard]] std::string string_of(const Token& token);

}  // namespace rewrite
