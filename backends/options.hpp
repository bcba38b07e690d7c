// The options that backends have of their own. Each declares them, so the layers above need not know them.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rewrite {

/// Far above what the largest model that fits a chip takes.
constexpr std::chrono::minutes kVendorTimeLimit{30};

struct BackendOption {
  const char* name;  ///< as the flag is spelled, without its dashes
  const char* value_name;
  const char* help;
  bool repeats = false;
};

struct BackendOptions {
  /// By the option's name, as `{"memory-mode", {"Sram_Only"}}`.
  std::map<std::string, std::vector<std::string>, std::less<>> values;
  /// For a vendor's program, on one delegate.
  std::chrono::milliseconds time_limit = kVendorTimeLimit;

  [[nodiscard]] std::vector<std::string> all(std::string_view name) const {
    const auto found = values.find(name);
    return found == values.end() ? std::vector<std::string>() : found->second;
  }
  [[nodiscard]] std::optional<std::string> find(std::string_view name) const {
    const std::vector<std::string> given = all(name);
    return given.empty() ? std::nullopt : std::optional(given.back());
  }
};

}  // namespace rewrite
