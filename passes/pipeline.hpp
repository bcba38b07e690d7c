// The passes in their order, from the ops that PyTorch wrote to a program.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "ir/functionalize.hpp"
#include "passes/model_work.hpp"
#include "passes/partition.hpp"
#include "passes/ports.hpp"
#include "passes/precision.hpp"
#include "passes/state.hpp"

namespace rewrite {

enum class Scheme : std::uint8_t { Int8, A16W8 };

struct CompileOptions {
  bool optimize = false;  ///< `-O2`
  std::optional<Scheme> quantize;
  bool per_tensor = false;
  bool measures_layers = false;  ///< whether to fill in `Accuracy::layers`
  PrecisionOptions precision;
  PortOptions ports;
  QuantizerOptions quantizer;
  /// Asked at most once, and only if there is something to calibrate.
  std::function<Samples()> calibration;
  PayloadBuilder build_payload;  ///< may be empty
  FormChooser choose_form;       ///< may be empty
  EarlyCleanups early_cleanups;  ///< may be empty
  /// A tensor for each of the model's inputs, to check payloads with; may be empty.
  std::function<std::vector<Tensor>()> sample;
  Phase last_phase = Phase::Host;
  Watcher* watcher = nullptr;
  Samples validation;
  bool tries_remedies = true;  ///< for a model that quantizes badly
  bool may_use_host = true;    ///< for one of them: to scale the channels of an input or an output
  /// Gives the cycles and the memory of a program whose payloads are built, after building those again that take more
  /// SRAM than the limit. May be empty.
  std::function<Price(Program&, std::optional<std::int64_t> sram_bytes)> price;
  StateCodings state;  ///< how other methods keep the state that they share with this one
  /// If set, weights lose what it takes to make the payloads so much smaller.
  std::optional<std::int64_t> bytes_to_save;
};

struct Compiled {
  Program program;
  std::vector<HostOp> host_ops;
  /// The main graph before it was lowered for the host. It is kept if the host runs loops, or shares the work.
  std::shared_ptr<const Graph> host_graph;
  Ports ports;
  std::vector<Diagnostic> warnings;
  std::optional<Accuracy> accuracy;  ///< if our quantizer ran
  std::vector<std::string> repairs;  ///< as `Partitioned::repairs`
  StateCodings state;                ///< `CompileOptions::state`, and how the rest of its state is kept
  WorkShares work;
};

/// `graph` is functional. If `target` is the host, nothing is delegated.
[[nodiscard]] Compiled compile(Graph graph, const Library& library, const Target& target, const Target& host,
                               const CompileOptions& options);

/// The last step of that. Throws for an op that the host has no way to run.
void lower_for_host(Graph& graph, const Library& library, const Target& host, const CompileOptions& options);

}  // namespace rewrite
