// Has the target's backend build the payload of each delegate, and chooses among the forms of one.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "backends/backend.hpp"
#include "driver/places.hpp"
#include "driver/verification.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/progress.hpp"
#include "passes/accuracy.hpp"
#include "passes/hooks.hpp"

namespace rewrite {

/// One try at a delegate's payload. After a rejection, only `graph` and `form` are of use.
struct BuiltPayload : Built {
  Bytes graph;  ///< the file that the backend was given
  std::optional<Rejection> rejection;
  /// Set if several forms of the delegate were compared.
  std::shared_ptr<const DelegateForm> form;
  std::vector<Tensor> real_inputs;  ///< that it was checked with
  Verdict verdict;
};

class PayloadMaker {
 public:
  struct Settings {
    bool measures_layers = false;
    bool verifies = true;
    bool chooses_by_place = false;  ///< if so, it also measures layers
    ProgressListener progress;
  };

  /// Throws a `UsageError` for an option that the target has no use for.
  PayloadMaker(const Target& target, const BackendOptions& options, Settings settings);

  [[nodiscard]] const Backend& backend() const { return backend_; }
  /// As a `PayloadBuilder`. A graph that a vendor's tool has seen is not built again. A payload that
  /// doesn't compute its graph is rejected.
  std::optional<Rejection> build(Delegate& delegate, const RealInputs& real);
  /// As a `FormChooser`. Switches each feature that the target `tries`, then all that helped, then each where it
  /// helped, and keeps the fastest.
  void choose_form(Delegate& delegate, const RealInputs& real, const FormMaker& make_form);
  [[nodiscard]] const BuiltPayload& of(const Delegate& delegate) const;
  /// Every form of a built delegate that the backend took, the one that it has first.
  [[nodiscard]] std::vector<const BuiltPayload*> forms_of(const Delegate& delegate) const;
  /// As `with a, without b in 2 places`; empty for the form that the descriptor gives.
  [[nodiscard]] std::string describe_form(const Delegate& delegate) const;
  /// Builds a form of a delegate again, with another aim.
  const BuiltPayload& vary(const Delegate& delegate, const BuiltPayload& form, const Aim& aim);
  static void install(const BuiltPayload& built, Delegate& delegate);
  [[nodiscard]] std::optional<ToolVersion> tool() const { return backend_.tool(options_); }
  /// As `CompileOptions::price`.
  Price price_of(Program& program, std::optional<std::int64_t> sram_bytes);
  /// What the program's payloads were built for.
  [[nodiscard]] ChipSetup setup(const Program& program) const;
  /// What the user must know of the program's payloads, without repeats.
  [[nodiscard]] std::vector<Diagnostic> warnings(const Program& program) const;
  /// The files for that folder: each delegate's graph, and what the backend made of it.
  [[nodiscard]] std::vector<OutputFile> artifacts(const Program& program, const std::string& folder) const;

 private:
  [[nodiscard]] BuiltPayload make(const Bytes& file, const Graph& graph, const std::vector<Tensor>& real,
                                  const Aim& aim = {}) const;
  [[nodiscard]] bool verifies() const { return settings_.verifies && backend_.about.has_executor; }
  [[nodiscard]] LayerCycles cycles_by_layer(const Graph& graph, const Costs& costs) const;
  /// From the first form and those that are `tried` from position `since` on.
  [[nodiscard]] Switches best_by_place(std::span<const BuiltPayload* const> tried, std::size_t since) const;
  const BuiltPayload& keep(BuiltPayload built);
  /// Builds, side by side, those that differ from the ones in `tried` and from each other, and adds them to it.
  void try_forms(std::vector<DelegateForm> forms, const std::vector<Tensor>& real,
                 std::vector<const BuiltPayload*>& tried);

  const Target& target_;
  const Backend& backend_;
  const BackendOptions& options_;
  Settings settings_;
  std::deque<BuiltPayload> built_;
  std::map<std::pair<const BuiltPayload*, std::int64_t>, const BuiltPayload*>
      leaner_;  ///< by the limit that it was given
  std::unordered_map<std::string_view, const BuiltPayload*> by_graph_;
  std::unordered_map<const void*, const BuiltPayload*> by_payload_;
  std::unordered_map<const BuiltPayload*, std::vector<const BuiltPayload*>> rivals_;  ///< by the form that won
};

}  // namespace rewrite
