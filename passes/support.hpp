// Which of the frameworks' ops a target takes, found by compiling the examples that stand beside their definitions.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "passes/pipeline.hpp"

namespace rewrite {

struct OpSupport {
  std::size_t uses = 0;
  std::size_t uses_on_host = 0;
  std::string reason;  ///< for the first of those

  /// "yes", "partly" or "no".
  [[nodiscard]] std::string_view verdict() const {
    return uses_on_host == 0 ? "yes" : uses_on_host < uses ? "partly" : "no";
  }
};

/// What a target makes of models that are quantized in one way, or not at all, which is no scheme.
struct Survey {
  std::optional<Scheme> scheme;
  std::map<std::string, OpSupport> ops;  ///< by name
};

[[nodiscard]] std::string_view to_string(std::optional<Scheme> scheme);

/// At `-O2`. It leaves out a scheme in whose numbers the target computes nothing, unless that goes for them all.
[[nodiscard]] std::vector<Survey> survey_support(Library& library, const Target& target, const Target& host);

}  // namespace rewrite
