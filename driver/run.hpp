// Running a model or a program on this machine.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "driver/files.hpp"
#include "ir/support/os/stopwatch.hpp"

namespace rewrite {

struct RunRequest {
  LoadRequest program;
  /// One for each input that is not state. With a further, leading axis they are samples for consecutive calls, which
  /// keep their state, and each output gets that axis too.
  /// If there are none, `input_file` gives them, or else the model's examples.
  std::vector<Tensor> inputs;
  std::optional<Source> input_file;  ///< an .npz or .npy
  std::int64_t timed_runs = 0;
};

struct RunResult {
  std::vector<Tensor> outputs;  ///< less updates of state and of inputs
  /// One for each timed run. The first also pays for mapping the weights and growing the heap.
  std::vector<Lap> times;
};

[[nodiscard]] RunResult run(const RunRequest& request);

/// The paths that it reads.
[[nodiscard]] std::vector<std::string> inputs_of(const RunRequest& request);

}  // namespace rewrite
