// Loading and saving models, programs and tensors, in the format that a file's extension names.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/support/progress.hpp"

namespace rewrite {

/// A file to read.
struct Source {
  std::string path;
  /// If set, the file need not exist: its path only names the format, and the place of any error.
  std::optional<Bytes> contents;
};

/// Hears what a call has to tell on the way. Any member may be empty.
struct Listener {
  std::function<void(const Diagnostic&)> warning;
  std::function<void(std::string_view)> note;
  ProgressListener progress;
};

struct LoadRequest {
  Source file;  ///< a .pt2, .rir, .rwb, .tosa or .pte
  /// The pattern files and the descriptor that declare its own ops, if it has any.
  std::vector<std::string> rules;
  std::optional<std::string> target;
  /// The folder in which a compile kept the graphs of the delegates.
  std::optional<std::string> artifacts;
  Listener listener;
  /// The .ptd files in which ExecuTorch put data of the program.
  std::vector<std::string> data;
  std::string method;                         ///< without a name it is `forward`, or else the first
  std::map<std::string, std::int64_t> sizes;  ///< for a model's symbolic sizes
};

struct LoadResult {
  /// It keeps the rules alive that define its ops.
  std::shared_ptr<const Program> program;
  /// Of the delegates whose graphs are left empty: the code of each that a backend can list, and a sentence for each
  /// other.
  std::vector<std::string> listings;
  std::vector<std::string> opaque_delegates;
  std::vector<std::string> methods;  ///< the names of all, if the file has several
};

[[nodiscard]] LoadResult load(const LoadRequest& request);

/// As .rir or .rwb; as .tosa, if the main graph has only TOSA ops; or drawn, as .dot or .gv.
void save(const Program& program, const std::string& path);
/// As .npz, under the names `arr_0`, `arr_1` and so on; or one tensor as .npy.
void save(std::span<const Tensor> tensors, const std::string& path);

/// Tells before the work is done whether its result could be saved. Throws a `UsageError` unless the path has one of
/// the extensions, and an `Error` if it names one of the inputs.
void check_output(const std::string& path, std::initializer_list<std::string_view> extensions,
                  std::span<const std::string> inputs);
/// The paths that it reads.
[[nodiscard]] std::vector<std::string> inputs_of(const LoadRequest& request);

}  // namespace rewrite
