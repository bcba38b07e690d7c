// Small helpers for the words in messages and names.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace rewrite {

/// As "1 input" or "3 inputs".
[[nodiscard]] inline std::string counted(std::size_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

/// Only ASCII letters change, whatever the locale.
[[nodiscard]] inline std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lowered;
}

}  // namespace rewrite
