// What the compiler asks of a kind of payload. A backend is a folder here, and a line in table.cpp.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "backends/options.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/op_table.hpp"
#include "serialize/pte/named_data.hpp"
#include "targets/chip_setup.hpp"
#include "targets/driver_call.hpp"
#include "targets/target.hpp"

namespace rewrite {

/// What one call of a payload takes.
struct Costs {
  /// One operation of the chip, with all that was fused into it.
  struct Layer {
    std::size_t op = 0;  ///< a position among `Backend::nodes_in_file`
    std::int64_t cycles = 0;
    std::int64_t sram_bytes = 0;  ///< in use while it runs; 0 if that is unknown
  };

  /// Estimates.
  std::int64_t cycles = 0;
  double seconds = 0;
  /// The memory for activations; a faster one for some of them, on chips that have it; and the read-only memory for
  /// weights and commands.
  std::int64_t scratch_bytes = 0;
  std::int64_t fast_scratch_bytes = 0;
  std::int64_t flash_bytes = 0;
  std::vector<Layer> layers;  ///< only if the job `measures_layers`
  ChipSetup setup;            ///< for which they hold
};

/// What to build for, where that is not what the options say.
struct Aim {
  enum class Goal : std::uint8_t { Size, Speed };

  std::optional<Goal> goal;
  std::optional<std::int64_t> scratch_bytes;  ///< a wish; the costs tell whether it was met
};

struct BuildJob {
  const Target& target;
  const BackendOptions& options;
  const Graph& graph;
  Bytes file;  ///< of the graph, from `Backend::encode`
  Aim aim;
  bool measures_layers = false;
};

/// A file to keep beside a delegate's graph. Its name is the graph's without the extension, and then `suffix`.
struct Artifact {
  std::string suffix;
  Bytes content;
};

struct Built {
  Bytes payload;
  std::optional<Costs> costs;
  std::vector<CompileSpec> specs;  ///< values for those of the descriptor's specs that have these keys
  std::vector<Artifact> artifacts;
  /// For the user, if the payload ends up in the program.
  std::vector<Diagnostic> warnings;
  std::vector<std::string> notes;
};

/// A payload may be right, but has something in it that its backend can't execute.
class NotModelled : public Error {
 public:
  using Error::Error;
};

/// How many tensors a payload takes and gives.
struct Arity {
  std::size_t inputs = 0;
  std::size_t outputs = 0;
};

struct ToolVersion {
  std::string name;
  std::string version;  ///< empty if unknown
};

/// A backend has no state, and several threads may use it at once.
class Backend {
 public:
  enum class GraphFormat : std::uint8_t { Rwb, Tosa };

  struct Description {
    std::string_view payload;  ///< the word of a descriptor's `payload` line
    GraphFormat format;        ///< in which it takes a graph
    /// Set if a payload is a file that users may ask for by itself.
    std::string_view extension;
    std::vector<BackendOption> options;
    bool runs_tool = false;  ///< if so, building is slow, and no graph is built twice
    bool knows_costs = false;
    bool has_executor = false;  ///< if so, each payload is checked against its graph
    bool has_driver = false;    ///< whether firmware can run a payload with no runtime, by its `driver_call`
  };

  explicit Backend(Description description) : about(std::move(description)) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] Bytes encode(const Graph& graph) const;
  [[nodiscard]] std::string_view graph_extension() const;
  /// The nodes of the graph, in the order of the ops in its file.
  [[nodiscard]] std::vector<NodeId> nodes_in_file(const Graph& graph) const;

  /// Throws a `UsageError` if it can't build with these.
  virtual void check(const Target& /*target*/, const BackendOptions& /*options*/) const {}
  /// A graph that it rejects may still run on the host. A missing, broken or hung tool is an `Error`.
  [[nodiscard]] std::variant<Built, Rejection> build(const BuildJob& job) const;
  /// The vendor's program that makes the payloads, if one does.
  [[nodiscard]] virtual std::optional<ToolVersion> tool(const BackendOptions& /*options*/) const { return {}; }

  /// Throws unless it `has_driver`.
  [[nodiscard]] virtual DriverCall driver_call(const Built& built) const;
  /// The inverse: a delegate, without a graph, that makes this call. Nothing unless it `has_driver`.
  [[nodiscard]] virtual std::optional<Delegate> delegate_for(const DriverCall& /*call*/,
                                                             std::span<const Type> /*inputs*/,
                                                             std::span<const Type> /*outputs*/) const {
    return {};
  }

  /// What the scratch holds once the chip has executed such a call, whose offsets don't count. Nothing if the commands
  /// are not for its chip.
  [[nodiscard]] virtual std::optional<Bytes> scratch_after(const DriverCall& /*call*/, const Bytes& /*scratch*/) const {
    return {};
  }

  /// As `EarlyCleanups`.
  [[nodiscard]] virtual std::vector<std::string> early_cleanups(Graph& /*graph*/, const Target& /*target*/,
                                                                const Capabilities& /*features*/) const {
    return {};
  }

  /// These four work from a payload and the data that it names, and give nothing for one that is not theirs.
  /// The graph that it holds, which is executed by evaluating it. `name` is for messages.
  [[nodiscard]] virtual std::optional<Graph> graph_in(const Bytes& /*payload*/, const std::string& /*name*/,
                                                      OpTable& /*ops*/) const {
    return {};
  }
  /// What executes a payload of the chip's own code. Making it and calling it throw an `Error` if the payload is
  /// damaged or does something wrong, and `NotModelled` if that can't be told.
  [[nodiscard]] virtual Executor executor(const Bytes& /*payload*/, const NamedDataTable& /*data*/ = {}) const {
    return {};
  }
  /// That code, for reading.
  [[nodiscard]] virtual std::optional<std::string> listing(const Bytes& /*payload*/,
                                                           const NamedDataTable& /*data*/) const {
    return {};
  }
  /// Also nothing for one that can't be read.
  [[nodiscard]] virtual std::optional<Arity> arity(const Bytes& /*payload*/, const NamedDataTable& /*data*/) const {
    return {};
  }
  /// Whether its artifacts that start with the path `stem` are those of this payload; nothing if there are none.
  [[nodiscard]] virtual std::optional<bool> has_kept(const std::string& /*stem*/, const Bytes& /*payload*/) const {
    return {};
  }

  const Description about;

 protected:
  /// Throws a `VendorRefusal` to reject the graph.
  [[nodiscard]] virtual Built make(const BuildJob& job) const = 0;
  /// For `has_kept`, where the payload itself is an artifact.
  [[nodiscard]] static std::optional<bool> file_holds(const std::string& path, const Bytes& payload);
};

}  // namespace rewrite
