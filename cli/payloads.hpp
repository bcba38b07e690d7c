// Makes the payload of each delegate, in the form that the target names.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "cli/command_line.hpp"
#include "ir/support/file.hpp"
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
};

class PayloadMaker {
 public:
  /// Throws a `UsageError` for a flag that the target has no use for.
  PayloadMaker(const Target& target, const CommandLine& line);

  /// As a `PayloadBuilder`. A graph that it has seen is not compiled again.
  std::optional<std::string> build(Delegate& delegate);
  [[nodiscard]] const BuiltPayload& of(const Delegate& delegate) const;
  /// Compiles a delegate that has been built again, for another goal or with another size of cache.
  const BuiltPayload& vary(const Delegate& delegate, VelaOptions::Goal goal, std::optional<std::int64_t> cache_bytes);
  static void install(const BuiltPayload& built, Delegate& delegate);
  /// The vendor's program that makes the payloads, if one does.
  [[nodiscard]] std::optional<ToolVersion> tool() const;
  /// Makes the folder, and gives the files for it: each delegate's graph, and what the vendor's compiler made of it.
  [[nodiscard]] std::vector<OutputFile> artifacts(const Program& program, const std::string& folder) const;

 private:
  [[nodiscard]] BuiltPayload make(Bytes file, const Graph& graph, const VelaOptions& vela) const;
  const BuiltPayload& keep(BuiltPayload built);

  Payload kind_;
  VelaOptions vela_;
  VgfOptions converter_;
  std::deque<BuiltPayload> built_;
  std::unordered_map<std::string_view, const BuiltPayload*> by_graph_;
  std::unordered_map<const std::byte*, const BuiltPayload*> by_payload_;
};

}  // namespace rewrite
