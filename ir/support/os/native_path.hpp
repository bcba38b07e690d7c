// Between our paths, which are UTF-8 text, and those of std::filesystem. On Windows that doesn't take a std::string for
// UTF-8, so it must never be given one, and nothing outside this folder uses it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace rewrite::os {

[[nodiscard]] std::filesystem::path native(std::string_view path);
/// With forward slashes.
[[nodiscard]] std::string text_of(const std::filesystem::path& path);

}  // namespace rewrite::os
