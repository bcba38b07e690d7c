// Files and places as the Language Server Protocol spells them: URIs, lines from 0, and columns in UTF-16.
#pragma once

#include <optional>
#include <string>

#include "ir/support/diagnostic.hpp"

namespace rewrite {

/// A text that no file holds gets a made-up path.
[[nodiscard]] std::string path_of_uri(std::string_view uri);
[[nodiscard]] std::string uri_of_path(std::string_view path);

/// A position past the end of its line, or of the text, means that end.
[[nodiscard]] std::size_t offset_of(std::string_view text, std::int64_t line, std::int64_t column);
[[nodiscard]] std::string json_range(std::string_view text, std::size_t offset, std::size_t length);
/// What the diagnostic marks, if that is in this file.
[[nodiscard]] std::optional<Span> span_of(const Diagnostic& diagnostic, const SourceFile& file);

}  // namespace rewrite
