// Which PyTorch ops a target takes, found by compiling the examples that stand beside their definitions.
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

/// The ways in which a model can run on the target: unquantized, which is no scheme, and each scheme.
[[nodiscard]] std::vector<std::optional<Scheme>> schemes_of(const Target& target);
[[nodiscard]] std::string_view to_string(std::optional<Scheme> scheme);

/// By the op's name. At `-O2`.
[[nodiscard]] std::map<std::string, OpSupport> survey_support(Library& library, const Target& target,
                                                              const Target& host, std::optional<Scheme> scheme);

}  // namespace rewrite
