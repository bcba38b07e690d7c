// What a verb works with: the rules, the targets, and files read in their terms.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/command_line.hpp"
#include "ir/text/print.hpp"
#include "passes/functionalize.hpp"
#include "targets/catalog.hpp"

namespace rewrite {

constexpr Option kArtifactsOption{"artifacts", "DIR",
                                  "the graphs that `compile --artifacts` kept of an Ethos-U or VGF program"};
constexpr Option kOwnOpsOption{"target,t", "FILE", "the descriptor that declares the program's own ops, if it has any"};

/// How a graph is printed on the terminal.
constexpr PrintOptions kForReading{.most_elements = 16, .types = true};

/// A model or a program, from a file of any format that we read.
struct Loaded {
  Program program;
  StorageLayouts layouts;
  /// Gives the example inputs of an export; empty for other formats.
  std::function<std::vector<Tensor>()> samples;
  /// Why the graph of each delegate is missing, if it is.
  std::vector<std::string> opaque_delegates;
};

class Workspace {
 public:
  /// Loads the files of `--rules`, and the target of `--target`, or else the host.
  Workspace(const CommandLine& line, const Console& console);

  [[nodiscard]] Library& library() { return library_; }
  [[nodiscard]] TargetCatalog& catalog() { return catalog_; }
  [[nodiscard]] const Target& target() { return target_ ? *target_ : host(); }
  [[nodiscard]] const Target& host();

  /// The content tells the format. A delegate with a vendor's payload gets its graph from `artifacts`, if that is
  /// given.
  [[nodiscard]] Loaded load(const std::string& path, const std::optional<std::string>& artifacts = std::nullopt);
  /// Takes the graph out of a model that has no delegates, with its in-place ops resolved.
  [[nodiscard]] Graph functional_graph(Loaded& loaded, const std::string& path) const;

 private:
  Loaded load_pte(const Bytes& file, const std::string& path, const std::optional<std::string>& artifacts);

  const Console& console_;
  Library library_;
  TargetCatalog catalog_{library_};
  std::optional<Target> host_;
  std::optional<Target> target_;
};

/// Runs `action`. An error that has no place of its own is said to be in `path`.
template <typename Action>
auto about_file(const std::string& path, const Action& action) {
  try {
    return action();
  } catch (const Error& failure) {
    throw failure.in(path);
  }
}

/// Throws if writing `output` would overwrite one of the files that the call reads.
void refuse_to_overwrite_inputs(const std::string& output, const CommandLine& line);

/// The parts of a `.rir` or `.rwb` file, by the extension; none for any other.
[[nodiscard]] std::optional<std::vector<Bytes>> in_own_format(const std::string& path, const Program& program);

}  // namespace rewrite
