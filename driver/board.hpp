// Turns a compiled program into what goes on a board: a .pte that fits its memory, and a C header.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "driver/compile.hpp"
#include "driver/footprint.hpp"
#include "driver/methods.hpp"
#include "driver/payloads.hpp"
#include "passes/pipeline.hpp"

namespace rewrite {

struct Image {
  std::vector<Bytes> parts;  ///< of the output
  Footprint footprint;
  std::vector<std::vector<std::string>> kernels;  ///< that each method calls, and last the one that resets state
  std::vector<OutputFile> beside;                 ///< other files that go with it
  /// For each method, if the host's work is written as loops: how many nests it runs, and about how many instructions.
  std::vector<std::pair<std::size_t, double>> loops;
  std::vector<std::string> notes;
};

struct BoardJob {
  const Request& request;
  std::span<CompiledMethod> methods;        ///< lowered for `host`
  std::span<const CompileOptions> options;  ///< one for each method
  PayloadMaker& payloads;
  const Target& host;
  const Target& target;
  const Library& library;
};

/// The results of a program, from its payloads where those can be executed.
[[nodiscard]] std::vector<Tensor> run_as_on_board(const Program& program, const Backend& backend,
                                                  std::span<const Tensor> inputs);

/// A `.pte`. The methods share one arena, and a program with state gains a method that resets it.
[[nodiscard]] Image make_image(const BoardJob& job);

/// `sample` has a tensor for each input of the model as it was exported, state included; it becomes the test vector,
/// whose results come from the payloads where those can be executed.
[[nodiscard]] std::string make_header(const std::string& path, const Compiled& compiled, const Image& image,
                                      const PayloadMaker& payloads, std::vector<Tensor> sample);

}  // namespace rewrite
