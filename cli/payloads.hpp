// Makes the payload of each delegate, in the form that the target names.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/command_line.hpp"
#include "ir/support/os/file.hpp"
#include "passes/forms.hpp"
#include "serialize/vendor/vela.hpp"
#include "serialize/vendor/vgf.hpp"
#include "targets/target.hpp"

namespace rewrite {

/// The flags that choose and steer Arm's tools.
std::vector<Option> vendor_options();

struct BuiltPayload {
  Bytes graph;  ///< the TOSA file, or our own for a target without a public format
  Bytes payload;
  std::string compile_flags;
  std::optional<VelaFigures> figures;
  std::vector<VendorFile> vendor_files;
  std::optional<std::string> refusal;
  /// Set if several forms of the delegate were compared.
  struct Form {
    Graph graph;
    Switches switches;
  };
  std::shared_ptr<const Form> form;
};

class PayloadMaker {
 public:
  /// Throws a `UsageError` for a flag that the target has no use for.
  PayloadMaker(const Target& target, const CommandLine& line);

  /// As a `PayloadBuilder`. A graph that it has seen is not compiled again.
  std::optional<std::string> build(Delegate& delegate);
  /// As a `FormChooser`. Switches each feature that the target `tries`, then all that helped, and keeps the fastest.
  void choose_form(Delegate& delegate, const FormMaker& make_form);
  [[nodiscard]] const BuiltPayload& of(const Delegate& delegate) const;
  /// Every form of a built delegate that Vela took, the one that it has first.
  [[nodiscard]] std::vector<const BuiltPayload*> forms_of(const Delegate& delegate) const;
  /// As `with a, without b`; empty for the form that the descriptor gives.
  [[nodiscard]] std::string describe_form(const Delegate& delegate) const;
  /// Compiles a form of a delegate again, for another goal or with another size of cache.
  const BuiltPayload& vary(const Delegate& delegate, const BuiltPayload& form, VelaOptions::Goal goal,
                           std::optional<std::int64_t> cache_bytes);
  static void install(const BuiltPayload& built, Delegate& delegate);
  /// The vendor's program that makes the payloads, if one does.
  [[nodiscard]] std::optional<ToolVersion> tool() const;
  /// Makes the folder, and gives the files for it: each delegate's graph, and what the vendor's compiler made of it.
  [[nodiscard]] std::vector<OutputFile> artifacts(const Program& program, const std::string& folder) const;

 private:
  [[nodiscard]] BuiltPayload make(Bytes file, const Graph& graph, const VelaOptions& vela) const;
  const BuiltPayload& keep(BuiltPayload built);
  /// Compiles, side by side, those that differ from the ones in `tried` and from each other, and adds them to it.
  void try_forms(std::vector<BuiltPayload::Form> forms, std::vector<const BuiltPayload*>& tried);

  const Target& target_;
  Payload kind_;
  VelaOptions vela_;
  VgfOptions converter_;
  std::deque<BuiltPayload> built_;
  std::unordered_map<std::string_view, const BuiltPayload*> by_graph_;
  std::unordered_map<const void*, const BuiltPayload*> by_payload_;
  std::unordered_map<const BuiltPayload*, std::vector<const BuiltPayload*>> rivals_;  ///< by the form that won
};

}  // namespace rewrite
