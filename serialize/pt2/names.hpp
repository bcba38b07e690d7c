// The names in a graph that is written. PyTorch makes Python code of them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace rewrite::pt2 {

/// Gives each name once.
class Names {
 public:
  /// Whether the name was still free.
  bool claim(const std::string& name) { return taken_.insert(name).second; }
  /// `wish` or, if that is taken, `wish_1` and so on.
  [[nodiscard]] std::string fresh(const std::string& wish);

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, std::size_t> repeats_;
};

/// The nearest name that a Python variable in PyTorch's generated code may have.
[[nodiscard]] std::string python_name(std::string_view text);
/// Whether it is a path such as `features.3.conv`.
[[nodiscard]] bool is_module_path(std::string_view text);

}  // namespace rewrite::pt2
