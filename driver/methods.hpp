// The methods that a request asks for: its models, each at its sizes, with the state that they share.
#pragma once

#include <string>
#include <vector>

#include "driver/compile.hpp"
#include "driver/workspace.hpp"

namespace rewrite {

/// A program has at most this many, beside those that the compiler adds.
constexpr std::size_t kMaxMethods = 64;

/// The method that gives all state its initial contents.
constexpr std::string_view kResetMethod = "reset";

struct Method {
  std::string name;
  std::string path;
  Loaded model;  ///< less its graph
  Graph graph;   ///< functional
};

struct CompiledMethod {
  std::string name;
  std::string path;
  Compiled compiled;
};

/// At least one. State of one name has the same type and initial contents in all.
[[nodiscard]] std::vector<Method> load_methods(const Request& request, Workspace& workspace);

/// The options for each of them, from those that `pass_options_of` gave.
[[nodiscard]] std::vector<CompileOptions> options_for_each(const std::vector<Method>& methods, const Request& request,
                                                           const CompileOptions& common, const Workspace& workspace);

}  // namespace rewrite
