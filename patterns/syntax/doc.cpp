#include "patterns/syntax/doc.hpp"

#include <algorithm>

namespace rewrite {
namespace {

std::string_view without_indent(std::string_view line) {
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  return line.substr(std::min(line.find_first_not_of(" \t"), line.size()));
}

/// Takes the last line off the text, and the break before it.
std::string_view take_last_line(std::string_view& text) {
  const std::size_t start = text.find_last_of("\r\n") + 1;
  const std::string_view line = text.substr(start);
  text = text.substr(0, start);
  text.remove_suffix(text.ends_with("\r\n") ? 2 : std::min<std::size_t>(start, 1));
  return line;
}

}  // namespace

std::string doc_above(Span name) {
  std::string_view above = name.file->text.substr(0, name.offset);
  take_last_line(above);
  // A family's list may go on in indented lines.
  std::string_view above_family = above;
  std::string_view line;
  do {
    line = take_last_line(above_family);
  } while (line.starts_with(' ') || line.starts_with('\t'));
  if (line.starts_with("for ")) above = above_family;

  std::string doc;
  while ((line = without_indent(take_last_line(above))).starts_with("///"))
    doc.insert(0, std::string(without_indent(line.substr(3))) + (doc.empty() ? "" : "\n"));
  return doc;
}

}  // namespace rewrite
