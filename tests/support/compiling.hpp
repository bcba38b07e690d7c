// Compiling graph text in this process, without any vendor's tool.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "passes/pipeline.hpp"
#include "targets/catalog.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {

/// The shipped rules and descriptors, and those that a test adds. It must outlive the graphs that it makes.
class Toolchain {
 public:
  /// One for all the tests that add nothing to it.
  static Toolchain& shipped();

  /// Loads the text as `my.rules`.
  void add_rules(std::string text) { library.load_text("my.rules", std::move(text)); }
  /// Loads the text as `my.target`, and returns the target's name.
  std::string add_target(std::string text);
  const Target& target(const std::string& name);

  Graph parse(std::string_view text);
  /// It calibrates on `inputs_of` the graph, unless the options have data.
  Compiled compile(std::string_view text, const std::string& target_name, CompileOptions options = {});

  Library library;
  TargetCatalog catalog{library};

 private:
  std::map<std::string, Target> targets_;
};

/// The contents that the inputs are declared with, or else random ones that are always the same.
std::vector<Tensor> inputs_of(const Graph& graph);
/// The names of the ops in running order, between spaces, less inputs, outputs and constants.
std::string ops_of(const Graph& graph);
std::size_t count_ops(const Graph& graph, std::string_view name);
void check_close(const std::vector<Tensor>& got, const std::vector<Tensor>& wanted, Tolerance tolerance = {});
/// Checks that the program is well formed, that its delegates have safe edges and no clamp that changes nothing, and
/// that it computes what `model` does.
void check_compiled(const Program& program, const Graph& model, Tolerance tolerance = {});

}  // namespace rewrite::testing
