// Gathers what a compile has to tell into a `Report`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/footprint.hpp"
#include "driver/payloads.hpp"
#include "passes/pipeline.hpp"
#include "serialize/report/report.hpp"

namespace rewrite {

/// What a compile made, and for what.
struct Outcome {
  const Compiled& compiled;
  const Target& target;
  const Target& host;
  const PayloadMaker& payloads;
  std::optional<Footprint> footprint;                 ///< only for a `.pte`
  const std::vector<std::string>* kernels = nullptr;  ///< that the file calls; null unless it is a `.pte`
};

/// All but the modules and the steps.
[[nodiscard]] Report make_report(const Outcome& outcome, const std::string& model, const std::string& output);
/// Adds those.
void add_breakdown(Report& report, const Outcome& outcome);

/// One entry for each of the user's ops that stays on the host.
[[nodiscard]] std::vector<Report::HostOp> explain_host_ops(const Compiled& compiled);

}  // namespace rewrite
