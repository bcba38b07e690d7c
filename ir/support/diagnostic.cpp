#include "ir/support/diagnostic.hpp"

#include <algorithm>
#include <numeric>

namespace rewrite {
namespace {

/// An excerpt shows at most this many bytes on each side of the caret.
constexpr std::size_t kExcerptReach = 100;

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

std::size_t characters_in(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::count_if(text.begin(), text.end(), continues_character));
}

/// A line ends with LF, CRLF or a lone CR.
std::size_t line_number(Span span) {
  const std::string_view text = span.file->text;
  const std::string_view before = text.substr(0, span.offset);
  auto line = static_cast<std::size_t>(std::count(before.begin(), before.end(), '\n')) + 1;
  for (std::size_t at = 0; (at = before.find('\r', at)) != std::string_view::npos; ++at) {
    if (!text.substr(at).starts_with("\r\n")) ++line;
  }
  return line;
}

std::string without_controls(std::string_view text) {
  std::string plain(text);
  std::replace_if(plain.begin(), plain.end(), [](unsigned char c) { return c < 0x20 || c == 0x7F; }, ' ');
  return plain;
}

/// Edits between two names, where swapping two neighbours is one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> last(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
    older.swap(last);
    last.swap(row);
  }
  return last.back();
}

}  // namespace

std::string Span::place() const { return fmt::format("{}:{}", file->name, line_number(*this)); }

Diagnostic Diagnostic::at(Span span, std::string message) {
  Diagnostic diagnostic;
  diagnostic.message = std::move(message);
  if (span.file == nullptr) return diagnostic;

  const std::string_view text = span.file->text;
  std::string_view before = text.substr(0, span.offset);
  before.remove_prefix(before.find_last_of("\r\n") + 1);
  if (before.starts_with("\xEF\xBB\xBF")) before.remove_prefix(3);
  std::string_view after = text.substr(span.offset, kExcerptReach);
  after = after.substr(0, after.find_first_of("\r\n"));
  diagnostic.place = fmt::format("{}:{}", span.place(), characters_in(before) + 1);

  if (before.size() > kExcerptReach) before.remove_prefix(before.size() - kExcerptReach);
  const std::size_t marked = std::max<std::size_t>(1, characters_in(after.substr(0, span.length)));
  diagnostic.excerpt = fmt::format("    {}{}\n    {}^{}", without_controls(before), without_controls(after),
                                   std::string(characters_in(before), ' '), std::string(marked - 1, '~'));
  return diagnostic;
}

Diagnostic Diagnostic::in(std::string place, std::string message) {
  Diagnostic diagnostic;
  diagnostic.place = std::move(place);
  diagnostic.message = std::move(message);
  return diagnostic;
}

Diagnostic Diagnostic::warning(std::string message, std::string help) {
  Diagnostic diagnostic = in({}, std::move(message));
  diagnostic.severity = Severity::Warning;
  diagnostic.help = std::move(help);
  return diagnostic;
}

std::string Diagnostic::render() const {
  std::string text = place.empty() ? "" : printable(place) + ": ";
  text += fmt::format("{}: {}\n", severity == Severity::Error ? "error" : "warning", printable(message));
  if (!excerpt.empty()) text += excerpt + "\n";
  for (const std::string& note : notes) text += fmt::format("  note: {}\n", printable(note));
  if (!help.empty()) text += fmt::format("  help: {}\n", printable(help));
  return text;
}

Error::Error(std::string message) : Error(Diagnostic::in({}, std::move(message))) {}

Error::Error(Diagnostic diagnostic) : Error(std::vector<Diagnostic>{std::move(diagnostic)}) {}

Error::Error(std::vector<Diagnostic> diagnostics) : diagnostics_(std::move(diagnostics)) {
  for (const Diagnostic& diagnostic : diagnostics_) rendered_ += diagnostic.render();
}

Error Error::at(Span span) const {
  if (has_place()) return *this;
  std::vector<Diagnostic> changed = diagnostics_;
  Diagnostic located = Diagnostic::at(span, {});
  changed.front().place = std::move(located.place);
  changed.front().excerpt = std::move(located.excerpt);
  return Error(std::move(changed));
}

Error Error::in(std::string place) const {
  if (has_place()) return *this;
  std::vector<Diagnostic> changed = diagnostics_;
  changed.front().place = std::move(place);
  return Error(std::move(changed));
}

Error Error::with_note(std::string note) const {
  std::vector<Diagnostic> changed = diagnostics_;
  changed.front().notes.push_back(std::move(note));
  return Error(std::move(changed));
}

Error Error::with_help(std::string help) const {
  std::vector<Diagnostic> changed = diagnostics_;
  changed.front().help = std::move(help);
  return Error(std::move(changed));
}

std::string did_you_mean(std::string_view name, const std::vector<std::string_view>& candidates) {
  std::size_t best = std::clamp<std::size_t>(name.size() / 3, 1, 3) + 1;
  std::string_view nearest;
  for (const std::string_view candidate : candidates) {
    if (candidate.size() >= name.size() + best || name.size() >= candidate.size() + best) continue;
    if (const std::size_t distance = edit_distance(name, candidate); distance < best && distance < name.size()) {
      best = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "" : fmt::format("did you mean `{}`?", nearest);
}

std::string printable(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte < 0x20 && c != '\n') || byte == 0x7F) {
      escaped += fmt::format("\\x{:02x}", byte);
    } else {
      escaped += c;
    }
  }
  return escaped;
}

}  // namespace rewrite
