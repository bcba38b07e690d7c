// A program as C99 that needs no runtime and no heap. docs/deploying/firmware.md says how to call it.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "serialize/c/steps.hpp"
#include "targets/chip_setup.hpp"
#include "targets/driver_call.hpp"

namespace rewrite::c {

/// A line of the data cache of the Cortex-M7, M55 and M85, so that the NPU shares none with anything else.
constexpr std::int64_t kAlignment = 32;

struct Port {
  std::string name;
  Type type;
  std::optional<std::pair<double, std::int64_t>> coding;  ///< the scale and the zero point
};

struct TestVector {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<double> tolerances;  ///< of each output
};

struct Method {
  std::string name;
  /// Its buffers have offsets, and what a delegate's step writes is its scratch.
  Steps steps;
  std::vector<DriverCall> delegates;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::optional<TestVector> test;  ///< for the first call after a reset
};

struct State {
  std::int64_t offset = 0;
  Tensor initial;
};

struct Contents {
  std::string name;  ///< of the files, without their extension
  std::vector<Method> methods;
  std::vector<State> state;
  std::int64_t arena_bytes = 0;
  std::int64_t state_bytes = 0;
  std::int64_t fast_scratch_bytes = 0;
  ChipSetup setup;
};

struct Source {
  std::string text;
  /// The flash that it takes without its self-test: exactly, and with room to spare for what a C compiler makes.
  std::int64_t data_bytes = 0;
  std::int64_t code_bytes = 0;
};

/// Throws for a name that C can't include.
[[nodiscard]] Source write_source(const Contents& contents);
[[nodiscard]] std::string write_header(const Contents& contents);

}  // namespace rewrite::c
