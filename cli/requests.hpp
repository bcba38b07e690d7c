// The flags that several verbs share, and the requests that they make.
#pragma once

#include <vector>

#include "cli/command_line.hpp"
#include "driver/compile.hpp"
#include "ir/text/print.hpp"

namespace rewrite {

constexpr Option kArtifactsOption{"artifacts", "DIR",
                                  "the graphs that `compile --artifacts` kept of a program's delegates"};
constexpr Option kDataOption{"data", "FILE.ptd", "data that ExecuTorch put outside the program; may be repeated", true};
constexpr Option kMethodOption{"method", "NAME", "which of several methods; the default is `forward`, or the first"};
constexpr Option kSizeOption{"size", "NAME=N", "the value of a symbolic size; may be repeated", true};
constexpr Option kOwnOpsOption{"target,t", "FILE", "the descriptor that declares the program's own ops, if it has any"};

/// How a graph is printed on the terminal.
constexpr PrintOptions kForReading{.most_elements = 16, .types = true};

/// From the first operand, `kRulesOption` and the options above.
[[nodiscard]] LoadRequest load_request_of(const CommandLine& line, const Console& console);

/// The flags that steer the passes, which `compile` and `opt` share.
[[nodiscard]] std::vector<Option> pipeline_options();
/// From the operands and those flags. Throws a `UsageError` for a value of the wrong form.
[[nodiscard]] Request pipeline_request_of(const CommandLine& line, const Console& console);

}  // namespace rewrite
