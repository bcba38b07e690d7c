// Building JSON from pieces of text that are JSON already.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/support/words.hpp"
#include "serialize/report/escape.hpp"

namespace rewrite::pt2 {

using JsonMembers = std::vector<std::pair<std::string, std::string>>;

[[nodiscard]] inline std::string json_object(const JsonMembers& members) {
  return "{" + joined(members, [](const auto& each) { return json_string(each.first) + ": " + each.second; }) + "}";
}

[[nodiscard]] inline std::string json_list(const std::vector<std::string>& items) { return "[" + joined(items) + "]"; }

/// An export spells a union as an object with one member.
[[nodiscard]] inline std::string json_choice(std::string tag, std::string payload) {
  return json_object({{std::move(tag), std::move(payload)}});
}

/// How an export refers to a tensor.
[[nodiscard]] inline std::string json_name(std::string_view name) { return json_choice("name", json_string(name)); }

[[nodiscard]] inline std::string json_bool(bool truth) { return truth ? "true" : "false"; }

}  // namespace rewrite::pt2
