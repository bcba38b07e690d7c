// What the readers of all model formats are told, and what they give.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {

struct ReadOptions {
  /// Which of the file's methods to read; without a name it is the first.
  std::string method;
  /// Values for symbolic sizes. A name that the model doesn't have is no error, since another method may have it.
  std::map<std::string, std::int64_t> sizes;
  /// Weights that other methods write to, and which are state therefore.
  std::set<std::string> state;
};

/// What a file says of a model beside its graph.
struct ModelNotes {
  std::vector<std::string> methods;           ///< the names of all, if the file has several
  std::map<std::string, std::int64_t> sizes;  ///< its symbolic sizes, with the values that they got
  std::vector<std::string> output_names;      ///< of the outputs that are returned; empty if it names none
  std::vector<Diagnostic> warnings;
  std::vector<std::string> notices;
  /// For each input that is passed and each output that is returned: `[scale, zero]` if it holds codes, and else none.
  /// They are empty if the format doesn't say.
  std::vector<Attr> input_grids;
  std::vector<Attr> output_grids;
};

struct Model {
  Graph graph;
  ModelNotes notes;
};

}  // namespace rewrite
