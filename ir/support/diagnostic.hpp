// Messages for the user: what went wrong, where, and what to do about it.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>

namespace rewrite {

/// A text file that spans point into. `text` must outlive them.
struct SourceFile {
  std::string name;
  std::string_view text;
};

struct Span {
  const SourceFile* file = nullptr;
  std::uint32_t offset = 0;
  std::uint32_t length = 0;

  /// From the start of this span to the end of `last`.
  [[nodiscard]] Span through(Span last) const { return {file, offset, last.offset + last.length - offset}; }
  [[nodiscard]] std::string_view text() const { return file->text.substr(offset, length); }
  /// As `file:line`.
  [[nodiscard]] std::string place() const;
};

enum class Severity : std::uint8_t { Error, Warning };

/// Owns its text, so it may outlive the file that it quotes.
struct Diagnostic {
  Severity severity = Severity::Error;
  std::string place;  ///< `file:line:column`, a file name, or empty
  std::string message;
  std::string excerpt;  ///< the source line and a caret line, or empty
  std::vector<std::string> notes;
  std::string help;  ///< the remedy, or empty

  [[nodiscard]] static Diagnostic at(Span span, std::string message);
  [[nodiscard]] static Diagnostic in(std::string place, std::string message);
  [[nodiscard]] static Diagnostic warning(std::string message, std::string help = {});
  [[nodiscard]] std::string render() const;
};

/// A failure that the user can act on. The command line prints it and exits with 1.
class Error : public std::exception {
 public:
  explicit Error(std::string message);
  explicit Error(Diagnostic diagnostic);
  explicit Error(std::vector<Diagnostic> diagnostics);

  /// The rendered diagnostics.
  [[nodiscard]] const char* what() const noexcept override { return rendered_.c_str(); }
  [[nodiscard]] const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }
  [[nodiscard]] const std::string& message() const { return diagnostics_.front().message; }
  [[nodiscard]] bool has_place() const { return !diagnostics_.front().place.empty(); }

  /// Each returns a changed copy. A place that is already known is kept, being the more precise.
  [[nodiscard]] Error at(Span span) const;
  [[nodiscard]] Error in(std::string place) const;
  [[nodiscard]] Error with_note(std::string note) const;
  [[nodiscard]] Error with_help(std::string help) const;

 private:
  std::vector<Diagnostic> diagnostics_;
  std::string rendered_;
};

/// Options that make no sense, or none together. The command line exits with 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

template <typename... Args>
[[nodiscard]] Error error(fmt::format_string<Args...> format, Args&&... args) {
  return Error(fmt::format(format, std::forward<Args>(args)...));
}

/// "did you mean `x`?" for the candidate nearest to `name`, or empty when none is near.
[[nodiscard]] std::string did_you_mean(std::string_view name, const std::vector<std::string_view>& candidates);

/// `text` with control characters escaped, so that a name from a file can't drive the terminal.
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace rewrite
