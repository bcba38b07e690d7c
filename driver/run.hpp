// Running a model or a program on this machine.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "driver/files.hpp"
#include "ir/support/os/stopwatch.hpp"
#include "serialize/npy/npy.hpp"

namespace rewrite {

struct RunRequest {
  LoadRequest program;
  /// One for each input that is not state. With a further, leading axis they are samples for consecutive calls, which
  /// keep their state, and each output gets that axis too.
  /// If there are none, `input_file` gives them, or else the model's examples.
  std::vector<Tensor> inputs;
  std::optional<Source> input_file;  ///< an .npz or .npy
  std::int64_t timed_runs = 0;
  /// What earlier calls have left, by name, as `RunResult::state` gave it. Other state has its initial contents.
  std::vector<NamedTensor> state;
};

struct RunResult {
  std::vector<Tensor> outputs;  ///< less updates of state and of inputs
  /// One for each timed run. The first also pays for mapping the weights and growing the heap.
  std::vector<Lap> times;
  /// The state of the request, as the last call has left it, and all other state of the method.
  std::vector<NamedTensor> state;
  /// One for each output: the model's own, or else `output_N`.
  std::vector<std::string> names;
};

[[nodiscard]] RunResult run(const RunRequest& request);

/// Writes an .npz file with each output under its name.
void save_by_name(const RunResult& result, const std::string& path);

/// State in an .npz file, which need not exist yet.
[[nodiscard]] std::vector<NamedTensor> load_state(const std::string& path);
void save_state(const std::vector<NamedTensor>& state, const std::string& path);

/// The paths that it reads.
[[nodiscard]] std::vector<std::string> inputs_of(const RunRequest& request);

}  // namespace rewrite
