// Keeping users' text from being read as JSON or markup.
#pragma once

#include <string>
#include <string_view>

namespace rewrite {

/// With its quotes. Here and below, a byte that is not valid UTF-8 becomes U+FFFD.
[[nodiscard]] std::string json_string(std::string_view text);
/// For the content of an element or a quoted attribute, in HTML or SVG. Control characters are spelled out.
[[nodiscard]] std::string markup(std::string_view text);

}  // namespace rewrite
