// Gathers what a compile has to tell into a `Report`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/footprint.hpp"
#include "cli/payloads.hpp"
#include "passes/pipeline.hpp"
#include "serialize/report/report.hpp"

namespace rewrite {

/// What a compile made, and for what.
struct Outcome {
  const Compiled& compiled;
  const Target& target;
  const Target& host;
  const PayloadMaker& payloads;
  std::optional<Footprint> footprint;  ///< only for a `.pte`
};

/// The path given to `--report`. Throws if it names no format of ours, or an input.
[[nodiscard]] std::optional<std::string> report_path_of(const CommandLine& line);
/// All but the modules and the steps.
[[nodiscard]] Report make_report(const Outcome& outcome, const std::string& model, const std::string& output);
/// Adds those, and gives the text in the format that the extension names.
[[nodiscard]] std::string render_report(const std::string& path, Report report, const Outcome& outcome);

/// One entry for each of the user's ops that stays on the host.
[[nodiscard]] std::vector<Report::HostOp> explain_host_ops(const Compiled& compiled);

}  // namespace rewrite
