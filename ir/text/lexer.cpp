#include "ir/text/lexer.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace rewrite {
namespace {

using Kind = Token::Kind;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool starts_name(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

constexpr std::array<bool, 256> kContinuesName = [] {
  std::array<bool, 256> table{};
  for (char c = 0; c < 127; ++c) table[static_cast<unsigned char>(c)] = starts_name(c) || is_digit(c);
  return table;
}();

bool continues_name(char c) { return kContinuesName[static_cast<unsigned char>(c)]; }
bool ends_line(char c) { return c == '\n' || c == '\r'; }

}  // namespace

Lexer::Lexer(const SourceFile& file) : file_(&file), text_(file.text) {
  if (text_.size() >= UINT32_MAX) throw error("a text file may have at most 4 GiB").in(file.name);
  if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
    throw error("this file is UTF-16 text").in(file.name).with_help("save it as UTF-8");
  }
  if (text_.substr(0, 256).find('\0') != std::string_view::npos) throw error("this is not a text file").in(file.name);
  restart_at(text_.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  current_.starts_line = true;
  previous_ = current_;
}

/// Returns whether a line ended.
inline bool Lexer::skip_blanks() {
  bool new_line = false;
  while (true) {
    const char c = at(position_);
    if (c > '/' && c <= '~') return new_line;
    if (c == ' ' || c == '\t' || c == '\f' || ends_line(c)) {
      new_line = new_line || ends_line(c);
      ++position_;
    } else if (c == '\xC2' && at(position_ + 1) == '\xA0') {  // a no-break space, as pasted from a web page
      position_ += 2;
    } else if (c == '/' && at(position_ + 1) == '/') {
      position_ = std::find_if(text_.begin() + position_, text_.end(), ends_line) - text_.begin();
    } else {
      return new_line;
    }
  }
}

Kind Lexer::scan_number() {
  const auto skip_digits = [&] {
    while (is_digit(at(position_))) ++position_;
  };
  Kind kind = Kind::Int;
  skip_digits();
  if (at(position_) == '.' && is_digit(at(position_ + 1))) {
    kind = Kind::Float;
    ++position_;
    skip_digits();
  }
  const std::size_t sign = at(position_ + 1) == '-' || at(position_ + 1) == '+' ? 1 : 0;
  if ((at(position_) == 'e' || at(position_) == 'E') && is_digit(at(position_ + 1 + sign))) {
    kind = Kind::Float;
    position_ += 1 + sign;
    skip_digits();
  }
  return kind;
}

Kind Lexer::scan_string() {
  for (++position_; position_ < text_.size() && !ends_line(text_[position_]); ++position_) {
    if (text_[position_] == '"') {
      ++position_;
      return Kind::String;
    }
    if (text_[position_] == '\\' && (at(position_ + 1) == '"' || at(position_ + 1) == '\\')) ++position_;
  }
  return Kind::Invalid;
}

Kind Lexer::scan_punctuation() {
  const char c = at(position_++);
  const auto joins = [&](char wanted) {
    if (at(position_) != wanted) return false;
    ++position_;
    return true;
  };
  switch (c) {
    case '(':
    case ')':
    case '[':
    case ']':
    case '{':
    case '}':
    case ',':
    case ':':
    case '+':
    case '/':
    case '%':
    case '?':
    case '@': break;
    case '=': (void)(joins('>') || joins('=')); break;
    case '<':
    case '>': (void)(joins('=') || joins(c)); break;
    case '-': joins('>'); break;
    case '!': joins('='); break;
    case '*':
    case '|': joins(c); break;
    case '.':
      if (joins('.')) joins('.');
      break;
    case '&': return joins('&') ? Kind::Punctuation : Kind::Invalid;
    default:
      while ((at(position_) & 0xC0) == 0x80) ++position_;  // the rest of a UTF-8 character
      return Kind::Invalid;
  }
  return Kind::Punctuation;
}

inline void Lexer::scan(Token& token) {
  const std::size_t before = position_;
  token.starts_line = skip_blanks();
  token.follows_space = position_ > before;
  const std::size_t start = position_;
  const char c = at(start);
  if (start == text_.size()) {
    token.kind = Kind::End;
  } else if (starts_name(c)) {
    token.kind = Kind::Name;
    std::size_t end = start + 1;
    while (continues_name(at(end)) || (at(end) == '.' && starts_name(at(end + 1)))) ++end;
    position_ = end;
  } else if (is_digit(c)) {
    token.kind = scan_number();
  } else if (c == '"') {
    token.kind = scan_string();
  } else {
    token.kind = scan_punctuation();
  }
  token.span = {file_, static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(position_ - start)};
  token.spelling = {text_.data() + start, position_ - start};
  for (const auto& [name, replacement] : substitutions_) {
    if (!token.is(name)) continue;
    token.spelling = replacement.spelling;
    token.kind = replacement.kind;
    break;
  }
}

void Lexer::restart_at(std::size_t position) {
  position_ = position;
  scan(current_);
  scan(second_);
}

void Lexer::substitute(Substitutions substitutions) {
  substitutions_ = std::move(substitutions);
  const Token old = current_;
  restart_at(old.span.offset);
  current_.starts_line = old.starts_line;
  current_.follows_space = old.follows_space;
}

void Lexer::skip_indented_lines() {
  std::size_t end = previous_.span.offset;
  do {
    end = std::min(text_.find('\n', end + 1), text_.size());
  } while (end < text_.size() && !starts_name(at(end + 1)));
  restart_at(end);
}

void Lexer::skip_parentheses() {
  if (!current_.is("(")) throw missing("(");
  std::size_t end = current_.span.offset + 1;
  for (int open = 1; open > 0 && end < text_.size(); ++end) open += text_[end] == '(' ? 1 : text_[end] == ')' ? -1 : 0;
  restart_at(end - 1);
  advance();
}

void Lexer::advance() {
  previous_ = current_;
  current_ = second_;
  scan(second_);
}

Error Lexer::missing(std::string_view spelling) const { return unexpected(fmt::format("`{}`", spelling)); }

Token Lexer::expect_name(std::string_view what) {
  if (current_.kind != Kind::Name) throw unexpected(what);
  return next();
}

std::string Lexer::expect_string(std::string_view what) {
  if (current_.kind != Kind::String) throw unexpected(what);
  return string_of(next());
}

std::int64_t Lexer::expect_int(std::string_view what) {
  const bool negative = accept("-");
  if (current_.kind != Kind::Int) throw unexpected(what);
  return number_of(next(), negative).integer();
}

Error Lexer::unexpected(std::string_view what) const {
  if (at_end())
    return error("expected {}, but the file ends", what).at({file_, previous_.span.offset + previous_.span.length, 0});
  if (current_.kind == Kind::Invalid && current_.text().starts_with('"'))
    return error("this string is not closed").at(current_.span);
  const Error failure = error("expected {}, but found `{}`", what, current_.text().substr(0, 40)).at(current_.span);
  return current_.is("#") ? failure.with_help("a comment starts with `//`") : failure;
}

Error Lexer::too_deep() const { return error("this nests deeper than the limit of {}", kMaxNesting).at(current_.span); }

void Lexer::accept_version(std::int64_t newest) {
  if (!accept("version")) return;
  const std::int64_t version = expect_int("a version number");
  version_ = static_cast<int>(version);
  if (version >= 1 && version <= newest) return;
  throw error("this file has format version {}, but this program reads versions up to {}", version, newest)
      .at(previous_.span)
      .with_help("use a newer release of rewrite");
}

bool is_indented(const Token& token) {
  const std::string_view before = token.span.file->text.substr(0, token.span.offset);
  return before.ends_with(' ') || before.ends_with('\t');
}

Attr number_of(const Token& token, bool negative) {
  const std::string_view text = token.text();
  if (token.kind == Kind::Float) {
    double value = 0;
    if (std::from_chars(text.begin(), text.end(), value).ec == std::errc()) return negative ? -value : value;
  } else {
    std::uint64_t value = 0;
    const std::uint64_t highest = std::uint64_t{INT64_MAX} + (negative ? 1 : 0);
    if (std::from_chars(text.begin(), text.end(), value).ec == std::errc() && value <= highest) {
      return static_cast<std::int64_t>(negative ? 0 - value : value);
    }
  }
  throw error("this number doesn't fit in 64 bits").at(token.span);
}

std::string string_of(const Token& token) {
  const std::string_view text = token.text().substr(1, token.text().size() - 2);
  std::string value;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view digits = text.substr(std::min(i + 2, text.size()), 2);
    unsigned byte = 0;
    if (text.substr(i, 2) == "\\\\" || text.substr(i, 2) == "\\\"") {
      value += text[++i];
    } else if (text.substr(i, 2) == "\\x" && digits.size() == 2 &&
               std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end()) {
      value += static_cast<char>(byte);
      i += 3;
    } else {
      value += text[i];
    }
  }
  return value;
}

}  // namespace rewrite
