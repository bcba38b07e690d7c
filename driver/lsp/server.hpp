// The Language Server Protocol, for pattern files and descriptors.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rewrite {

struct EditorSession {
  std::function<std::optional<char>()> read;  ///< gives none at the end of the input
  std::function<void(std::string_view)> write;
  std::vector<std::string> rules;  ///< loaded before each file that is opened
};

/// Answers until the editor leaves, and returns whether it asked for a shutdown first.
[[nodiscard]] bool serve_editor(const EditorSession& session);

}  // namespace rewrite
