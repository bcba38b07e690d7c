// A program as the tensors and operators of a .tflite file, between its graphs and its bytes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/program.hpp"

namespace rewrite::micro {

/// The custom operator that calls the NPU's driver. Its operands are the commands, the constants, the scratch, the fast
/// scratch, and then the delegate's own inputs.
constexpr std::string_view kDriverOperator = "ethos-u";
constexpr std::size_t kDriverOperands = 4;
/// The metadata that gives each tensor's offset in the arena, after a version, the number of subgraphs and that of
/// tensors.
constexpr std::string_view kPlanMetadata = "OfflineMemoryAllocation";
constexpr std::size_t kPlanHeaderWords = 3;
constexpr std::int64_t kNotPlanned = -1;

using SlotIndex = std::int32_t;
constexpr SlotIndex kLeftOut = -1;

/// A tensor.
struct Slot {
  Type type;
  std::string name;
  Attr grid;  ///< none, `[scale, zero]` or `[scales, zeros, axis]`
  std::optional<Bytes> contents;
  bool is_handle = false;  ///< of a variable
  std::int64_t offset = kNotPlanned;
};

/// An operator.
struct Step {
  std::string opcode;  ///< as `CONV_2D`, or `kDriverOperator`
  std::vector<SlotIndex> inputs;
  std::vector<SlotIndex> outputs;
  std::map<std::string, Attr, std::less<>> options;  ///< by their names in the schema; others are ignored
  std::vector<std::size_t> callees;                  ///< the routines that it runs
  /// A call lacks the driver's own operands until the arena is planned.
  std::optional<std::size_t> delegate;
};

/// A subgraph.
struct Routine {
  std::vector<Slot> slots;
  std::vector<SlotIndex> inputs;
  std::vector<SlotIndex> outputs;
  std::vector<Step> steps;

  SlotIndex add(Slot slot) {
    slots.push_back(std::move(slot));
    return static_cast<SlotIndex>(slots.size() - 1);
  }
};

/// The first routine is the model.
using Listing = std::vector<Routine>;

/// A RESHAPE, which copies unless its two tensors lie in one place.
[[nodiscard]] Step reshaping(Routine& routine, SlotIndex from, SlotIndex to);

/// An input or an output of the model.
struct Edge {
  std::string name;
  Attr grid;
};

/// The graph holds `tfl.*` ops, views, calls of delegates, `flow.cond` and `flow.while`, and `plan` gives their order.
/// State becomes variables, which a further routine fills before the first call.
[[nodiscard]] Listing list_operators(const Graph& main, const MemoryPlan& plan, const std::vector<Edge>& inputs,
                                     const std::vector<Edge>& outputs);

/// Equal constants are stored once.
[[nodiscard]] Bytes write_tflite(const Listing& listing);

}  // namespace rewrite::micro
