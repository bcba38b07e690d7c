// Results recorded from a framework (see ir/framework.hpp), which the definitions of its ops must reproduce.
#pragma once

#include <optional>
#include <vector>

#include "patterns/library.hpp"

namespace rewrite {

/// The `.recorded` files of `patterns/rules`, as built into the program.
const std::vector<SourceFile>& shipped_recordings();

namespace check {

/// One `given GRAPH gives GRAPH` of a recording.
struct Recorded {
  Span span;
  Graph given;  ///< its inputs are declared with their contents
  std::vector<Tensor> results;

  [[nodiscard]] bool calls(const OpDef& op) const;
};

/// `file` must outlive the entries. Throws an `Error` if it is malformed.
[[nodiscard]] std::vector<Recorded> read_recording(const SourceFile& file, OpTable& ops);

/// How the definition fails to give the recorded results, on the first entry with its op where it does.
[[nodiscard]] std::optional<Diagnostic> compare_with_recording(const Rule& definition,
                                                               const std::vector<Recorded>& recording,
                                                               const Library& library);

}  // namespace check
}  // namespace rewrite
