#include "driver/lsp/text_positions.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <sstream>

#include "ir/support/os/paths.hpp"

namespace rewrite {
namespace {

/// How many characters the byte starts.
int characters_of(unsigned char byte) { return (byte & 0xC0) == 0x80 ? 0 : 1; }
int utf16_units_of(unsigned char byte) { return byte >= 0xF0 ? 2 : characters_of(byte); }

bool is_line_end(std::string_view text, std::size_t at) {
  return text[at] == '\n' || (text[at] == '\r' && !text.substr(at).starts_with("\r\n"));
}

std::size_t along_line(std::string_view text, std::size_t at, std::int64_t count, int (*units_of)(unsigned char)) {
  while (at < text.size() && text[at] != '\n' && text[at] != '\r' && (count -= units_of(text[at])) >= 0) ++at;
  return at;
}

std::string json_position(std::string_view text, std::size_t offset) {
  int line = 0;
  int column = 0;
  for (std::size_t at = 0; at < std::min(offset, text.size()); ++at) {
    line += is_line_end(text, at) ? 1 : 0;
    column = is_line_end(text, at) ? 0 : column + utf16_units_of(text[at]);
  }
  return fmt::format(R"({{"line":{},"character":{}}})", line, column);
}

}  // namespace

std::string path_of_uri(std::string_view uri) {
  if (!uri.starts_with("file:")) return "/" + std::string(uri);
  uri.remove_prefix(std::min(uri.find('/', uri.starts_with("file://") ? 7 : 5), uri.size()));
  std::string path;
  for (; !uri.empty(); uri.remove_prefix(1)) {
    const std::string_view digits = uri.substr(1, 2);
    unsigned char byte = uri.front();
    if (byte == '%' && std::from_chars(digits.begin(), digits.end(), byte, 16).ec == std::errc())
      uri.remove_prefix(digits.size());
    path += static_cast<char>(byte);
  }
  // On Windows, `/c:/rules` stands for `c:/rules`.
  return !path.empty() && names_a_drive(path.substr(1)) ? path.substr(1) : path;
}

std::string uri_of_path(std::string_view path) {
  std::string uri = path.starts_with('/') ? "file://" : "file:///";
  for (const unsigned char byte : path) {
    const bool is_plain =
        std::isalnum(byte) != 0 || std::string_view("/-._~").find(static_cast<char>(byte)) != std::string_view::npos;
    uri += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

std::size_t offset_of(std::string_view text, std::int64_t line, std::int64_t column) {
  std::size_t at = 0;
  for (; at < text.size() && line > 0; ++at) line -= is_line_end(text, at) ? 1 : 0;
  return along_line(text, at, std::max<std::int64_t>(column, 0), utf16_units_of);
}

std::string json_range(std::string_view text, std::size_t offset, std::size_t length) {
  return fmt::format(R"({{"start":{},"end":{}}})", json_position(text, offset), json_position(text, offset + length));
}

std::optional<Span> span_of(const Diagnostic& diagnostic, const SourceFile& file) {
  if (!diagnostic.place.starts_with(file.name + ':')) return std::nullopt;
  std::int64_t line = 0;
  std::int64_t column = 0;
  char colon = 0;
  std::istringstream(diagnostic.place.substr(file.name.size() + 1)) >> line >> colon >> column;
  // A diagnostic counts characters from 1, and no byte order mark.
  if (line == 1 && file.text.starts_with("\xEF\xBB\xBF")) ++column;
  const std::size_t start = along_line(file.text, offset_of(file.text, line - 1, 0), column - 1, characters_of);
  const auto marked = static_cast<std::int64_t>(diagnostic.excerpt.size() - diagnostic.excerpt.rfind('^'));
  return Span{nullptr, static_cast<std::uint32_t>(start),
              static_cast<std::uint32_t>(along_line(file.text, start, marked, characters_of) - start)};
}

}  // namespace rewrite
