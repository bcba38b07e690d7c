// What a compile tells its user, as plain data. docs/reference/report.schema.json describes each field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "targets/chip_setup.hpp"
#include "targets/rejection.hpp"

namespace rewrite {

struct Report {
  struct Tool {
    std::string name;
    std::string version;  ///< empty if unknown
  };
  /// Doubles, because a sum of tensor sizes may not fit in 64 bits.
  struct Work {
    double macs = 0;
    double elements = 0;
  };
  struct Estimate {
    std::int64_t cycles = 0;
    double milliseconds = 0;
  };
  struct Memory {
    std::int64_t scratch_bytes = 0;
    std::int64_t arena_bytes = 0;
    std::int64_t ram_bytes = 0;
    std::int64_t flash_bytes = 0;
    std::int64_t fast_scratch_bytes = 0;
    std::int64_t temporary_bytes = 0;
  };
  struct Port {
    struct Coding {
      DType dtype;
      double scale;
      std::int64_t zero_point;
    };
    std::string name;
    Type type;
    std::optional<Coding> coding;
    bool channels_last = false;
  };
  struct Delegate {
    std::string backend;
    std::size_t ops = 0;
    std::int64_t payload_bytes = 0;
    std::int64_t scratch_bytes = 0;
    std::int64_t fast_scratch_bytes = 0;
    /// Whether its payload was executed and gave its graph's results; nothing if its backend can't execute it.
    std::optional<bool> checked;
    std::optional<Estimate> estimate;
    std::string form;  ///< the features that were switched for it, or empty
  };
  struct HostOp {
    Origin origin;
    Rejection::Cause kind;
    std::string reason;
    std::string place;  ///< of the limit or rule that gives the reason, or empty
    std::string cause;  ///< the earlier step that led to it, or empty
    Remedy remedy;
  };
  struct Module {
    std::string name;
    std::vector<std::string> ops;
    std::vector<std::size_t> delegates;
    bool on_host = false;
    double macs = 0;
    std::int64_t weight_bytes = 0;
    std::optional<std::int64_t> cycles;
    std::optional<double> snr_db;
    std::optional<double> alone_snr_db;
  };
  /// A box of the partitioned graph: an input, an output, or a run of nodes that one of the user's ops became.
  struct Step {
    enum class Kind : std::uint8_t { Input, Output, Host, Delegate };
    Kind kind = Kind::Host;
    std::size_t delegate = 0;
    Origin origin;                   ///< an input or an output has only a name
    std::vector<std::size_t> reads;  ///< earlier steps
  };

  struct Choice {
    std::string name;
    double snr_db = 0;
    std::int64_t payload_bytes = 0;
    std::int64_t cycles = 0;
  };
  struct LiveMemory {
    std::size_t delegate = 0;
    std::string module;
    std::int64_t bytes = 0;
  };

  struct Measurement {
    std::size_t samples = 0;
    std::size_t held_out = 0;  ///< those of them that calibration didn't see
    std::string part;          ///< of an output, if the figure is that of a part
    /// Shares of a classifier's answers: those that are the float model's, and those that are right by the labels.
    std::optional<double> agreement;
    std::optional<double> top1;
    std::optional<double> float_top1;
  };

  std::string model;
  std::string output;
  std::string target;
  std::vector<Tool> tools;
  Work npu_work;
  Work host_work;
  std::optional<Estimate> estimate;  ///< of the delegates alone
  std::string estimator;             ///< the tool whose estimate that is
  std::optional<Memory> memory;      ///< only for a `.pte`
  ChipSetup setup;
  std::optional<double> snr_db;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Delegate> delegates;
  std::size_t kernel_calls = 0;
  std::vector<std::string> kernels;
  std::vector<HostOp> host_ops;
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
  /// The summary does without these two.
  std::vector<Module> modules;
  std::vector<Step> steps;
  std::optional<Measurement> measurement;  ///< how `snr_db` came about
  std::vector<Port> state;                 ///< as it is kept between calls
  bool has_control_flow = false;  ///< then the work and the estimate count each branch and each loop's body once
  /// The memory is that of the whole program, and the rest is about this method.
  std::string method = "forward";
  std::vector<Report> further_methods;
  /// The work of the model as it was written, by where it runs. `npu_work` and `host_work` count the lowered ops.
  Work npu_share;
  Work host_share;
  /// If the compile failed, the message. The rest then holds what was known by that time.
  std::string error;
  /// About how many the host runs for a call on a Cortex-M55, if its work is written as plain C.
  std::optional<double> host_instructions;
  /// The ways to quantize the model that were compiled in a search, in their order.
  std::vector<Choice> choices;
  /// The bytes of SRAM in use while each of the delegates' layers runs, as the backend tells.
  std::vector<LiveMemory> live_memory;
};

[[nodiscard]] std::string write_json(const Report& report);
/// One page that loads nothing else.
[[nodiscard]] std::string write_html(const Report& report);

}  // namespace rewrite
