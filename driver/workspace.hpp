// What a request is worked on with: the rules, the targets, and files read in their terms.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "driver/files.hpp"
#include "ir/functionalize.hpp"
#include "ir/program.hpp"
#include "serialize/model.hpp"
#include "serialize/pte/named_data.hpp"
#include "targets/catalog.hpp"

namespace rewrite {

struct ExportedModel;

/// A model or a program, from a file of any format that we read.
struct Loaded {
  Program program;
  StorageLayouts layouts;
  /// Gives the example inputs of an export; empty for other formats.
  std::function<std::vector<Tensor>()> samples;

  /// Set for an export.
  std::shared_ptr<const ExportedModel> source;

  /// The delegates whose graphs are left empty, by their index.
  std::vector<std::size_t> opaque_delegates;
  /// What their payloads may refer to.
  NamedDataTable named_data;
  ModelNotes notes;
};

class Workspace {
 public:
  /// Without a target, the host is it.
  Workspace(std::vector<std::string> rules, const std::optional<std::string>& target, Listener listener);

  [[nodiscard]] Library& library() { return library_; }
  [[nodiscard]] const TargetCatalog& catalog() const { return catalog_; }
  [[nodiscard]] Target find_target(const std::string& name, std::vector<std::string>* notes = nullptr);
  [[nodiscard]] const Target& target() { return target_ ? *target_ : host(); }
  [[nodiscard]] const Target& host();
  /// From now on the target of this name is the host, whatever the target is.
  void use_host(const std::string& name);
  /// Each tells a thing only once, however many methods it is true of.
  void warn(const Diagnostic& warning) const;
  void note(std::string_view text) const;

  /// The content tells the format.
  [[nodiscard]] Loaded load(const Source& source, const ReadOptions& options = {});
  /// The same, but it throws for a size that the model doesn't have. A delegate with a vendor's payload gets its graph
  /// from the request's artifacts, if it has any.
  [[nodiscard]] Loaded load(const LoadRequest& request);
  /// Takes the graph out of a model that has no delegates, with its in-place ops resolved.
  [[nodiscard]] Graph functional_graph(Loaded& loaded, const std::string& path) const;

 private:
  Loaded read(const Bytes& file, const LoadRequest& request, const ReadOptions& options);
  Loaded read_export(const Bytes& file, const std::string& path, const ReadOptions& options);
  Loaded read_program(const Bytes& file, const LoadRequest& request);
  Loaded load(const LoadRequest& request, const ReadOptions& options);

  Listener listener_;
  mutable std::set<std::string> told_;
  Library library_;
  TargetCatalog catalog_{library_};
  std::optional<Target> host_;
  std::optional<Target> target_;
  std::optional<Target> chosen_host_;
};

/// A program's ops belong to the workspace that it was made in, which therefore stays as long as the program does.
[[nodiscard]] std::shared_ptr<const Program> keeping_alive(std::shared_ptr<Workspace> workspace, Program program);

/// Runs `action`. An error that has no place of its own is said to be in `path`.
template <typename Action>
auto about_file(const std::string& path, const Action& action) {
  try {
    return action();
  } catch (const Error& failure) {
    throw failure.in(path);
  }
}

/// Throws unless `name` is among the symbolic sizes that a model has.
void require_size(const std::string& name, const std::map<std::string, std::int64_t>& known);

/// Says that a delegate holds no graph.
[[nodiscard]] std::string describe_opaque(const Program& program, std::size_t index);

[[nodiscard]] Bytes contents_of(const Source& source);

/// Throws if writing `output` would overwrite one of the inputs.
void refuse_to_overwrite(std::span<const std::string> inputs, const std::string& output);

/// The parts of a `.rir` or `.rwb` file, by the extension; none for any other.
[[nodiscard]] std::optional<std::vector<Bytes>> in_own_format(const std::string& path, const Program& program);

}  // namespace rewrite
