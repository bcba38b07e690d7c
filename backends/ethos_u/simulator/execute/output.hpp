// The last stages of every operation but a copy.
#pragma once

#include <span>
#include <vector>

#include "backends/ethos_u/simulator/execute/machine.hpp"

namespace rewrite::ethos_u::npu {

/// The output must outlive it.
class OutputStage {
 public:
  OutputStage(const Output& output, Machine& machine);

  /// Adds the zero point to scaled results, clamps them, and looks them up. Several threads may do so at once.
  void activate(std::span<std::int64_t> values) const;
  /// Reverses, transposes and stores all the results.
  void write(Values values);

 private:
  void look_up(std::span<std::int64_t> values) const;

  const Output& output_;
  Machine& machine_;
  std::vector<std::int64_t> table_;
};

}  // namespace rewrite::ethos_u::npu
