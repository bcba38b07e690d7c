#include "serialize/report/escape.hpp"

#include <algorithm>

#include <simdjson.h>

#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

/// The length of the character that `text` starts with, or 0 if it is no UTF-8.
std::size_t character_length(std::string_view text) {
  constexpr std::size_t kLongest = 4;
  for (std::size_t length = 1; length <= std::min(kLongest, text.size()); ++length) {
    if (simdjson::validate_utf8(text.substr(0, length))) return length;
  }
  return 0;
}

std::string valid_utf8(std::string_view text) {
  if (simdjson::validate_utf8(text)) return std::string(text);
  std::string valid;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    valid += length == 0 ? "\xEF\xBF\xBD" : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return valid;
}

}  // namespace

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : valid_utf8(text)) {
    if (c == '"' || c == '\\') quoted += '\\';
    if (static_cast<unsigned char>(c) < 0x20) {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string markup(std::string_view text) {
  std::string escaped;
  for (const char c : printable(valid_utf8(text))) {
    if (std::string_view("<>&\"'").find(c) != std::string_view::npos) {
      escaped += fmt::format("&#{};", static_cast<int>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

}  // namespace rewrite
