// From a model to a program for a target. docs/reference/commands.md describes each option, under its flag's name.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/options.hpp"
#include "driver/files.hpp"
#include "ir/support/os/file.hpp"
#include "passes/pipeline.hpp"
#include "serialize/report/report.hpp"

namespace rewrite {

/// For the whole program, in bytes.
struct Budget {
  std::optional<std::int64_t> sram;
  std::optional<std::int64_t> flash;
};

/// One of several models that become one program.
struct NamedModel {
  std::string method;
  Source model;
};

struct Request {
  Source model;        ///< a .pt2, .rir or .rwb
  std::string target;  ///< a name, a TOSA string or a descriptor file
  /// Its extension names the format: .pte, .rwb or .rir; or .tosa or .vgf, if the model is one delegate.
  std::string output = "model.pte";
  std::vector<std::string> rules;
  bool optimize = false;  ///< `-O2`

  std::optional<Scheme> quantize;
  std::optional<Source> calibration;  ///< an .npz; the default is the model's example inputs
  bool per_tensor = false;
  std::optional<RangeMethod> ranges;
  PrecisionOptions precision;
  bool accuracy = false;
  PortOptions io;

  bool require_full_delegation = false;
  bool verify = true;  ///< whether to execute each payload, and compare it with its graph
  Budget budget;
  BackendOptions backend;

  std::optional<std::string> header;
  std::vector<std::string> reports;  ///< each a .json or an .html file
  std::optional<std::string> artifacts;
  Listener listener;
  std::optional<Source> validation;  ///< an .npz, which may hold `labels` too

  /// If there are any, they take the place of `model`. Buffers of one name are one piece of state.
  std::vector<NamedModel> methods;
  /// By method, in place of `calibration` and `validation`.
  std::map<std::string, Source> method_calibration;
  std::map<std::string, Source> method_validation;
  /// Values for symbolic sizes. Each combination of them gives a method.
  std::map<std::string, std::vector<std::int64_t>> sizes;

  /// The target whose kernels run what no delegate does, as `cortex-m55`. Without one, the output's format chooses.
  std::string host;
};

struct Result {
  /// The contents of the file that `Request::output` names.
  Bytes output;
  /// Its modules and steps are filled in only if a file of it was asked for.
  Report report;
  std::string summary;  ///< what the command prints
  /// The output and all other files that were asked for, and the folders that they need.
  std::vector<OutputFile> files;
  std::vector<std::string> folders;
  /// The graphs of the host and the delegates, for the first method. It keeps the rules alive that define their ops.
  std::shared_ptr<const Program> program;
};

/// What `compile` throws in place of a plain `Error` if reports were asked for.
class FailedCompile : public Error {
 public:
  FailedCompile(const Error& cause, std::vector<OutputFile> reports) : Error(cause), reports_(std::move(reports)) {}

  /// Each has the error, and what was known by then.
  [[nodiscard]] const std::vector<OutputFile>& reports() const { return reports_; }

 private:
  std::vector<OutputFile> reports_;
};

/// Writes no file. Throws a `UsageError` for options that don't go together, and an `Error` for all else.
[[nodiscard]] Result compile(const Request& request);

/// Writes all its files, or none.
void save(const Result& result);

/// The paths that it reads.
[[nodiscard]] std::vector<std::string> inputs_of(const Request& request);

/// As `0.1.0`.
[[nodiscard]] std::string_view version();

}  // namespace rewrite
