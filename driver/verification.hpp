// Holds a payload to its graph, by executing both. A vendor's compiler is not trusted.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backends/backend.hpp"

namespace rewrite {

/// Inputs, and what the graph gives for them.
struct Trial {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

/// `real`, unless it is empty, and random inputs on which the outputs don't saturate, as far as such can be found.
/// Inputs on which the graph has no answer are left out. The same graph always gets the same trials.
[[nodiscard]] std::vector<Trial> trials_for(const Graph& graph, const std::vector<Tensor>& real);

struct Verdict {
  enum class Kind : std::uint8_t { NotAsked, Right, Wrong, Unknown };

  Kind kind = Kind::NotAsked;
  std::string detail;  ///< for the last two
};

/// Every bit of every output must agree.
[[nodiscard]] Verdict judge_payload(const Backend& backend, const Bytes& payload, const Graph& graph,
                                    std::span<const Trial> trials);

}  // namespace rewrite
