// Small helpers for the words in messages and names.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>

namespace rewrite {

/// As "1 input" or "3 inputs".
[[nodiscard]] inline std::string counted(std::size_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

/// `text_of` each item, with a separator between them.
template <typename Items, typename TextOf>
  requires(!std::is_convertible_v<TextOf, std::string_view>)
[[nodiscard]] std::string joined(const Items& items, const TextOf& text_of, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& item : items) text.append(std::exchange(before, separator)).append(text_of(item));
  return text;
}

/// Of texts or integers.
template <typename Items>
[[nodiscard]] std::string joined(const Items& items, std::string_view separator = ", ") {
  if constexpr (std::is_integral_v<std::iter_value_t<decltype(std::begin(items))>>) {
    return joined(items, [](auto number) { return std::to_string(number); }, separator);
  } else {
    return joined(items, std::identity(), separator);
  }
}

/// `text` with `margin` after each line break.
[[nodiscard]] inline std::string indented(std::string text, std::string_view margin) {
  for (std::size_t at = 0; (at = text.find('\n', at)) != std::string::npos; ++at) text.insert(at + 1, margin);
  return text;
}

[[nodiscard]] inline bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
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
