#include "backends/ethos_u/backend.hpp"

#include "backends/ethos_u/executor.hpp"
#include "backends/ethos_u/simulator/listing.hpp"
#include "backends/ethos_u/turning.hpp"
#include "backends/ethos_u/vela.hpp"
#include "backends/ethos_u/vela_output.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {
namespace {

VelaOptions vela_options_for(const Target& target, const BackendOptions& given) {
  VelaOptions options{.accelerator = target.text_setting("accelerator"),
                      .system_config = given.find("system-config").value_or(target.text_setting("system_config")),
                      .memory_mode = given.find("memory-mode").value_or(target.text_setting("memory_mode")),
                      .extra_arguments = given.all("vela-arg"),
                      .timeout = given.time_limit};
  options.program = given.find("vela").value_or(options.program);
  options.config_file = given.find("vela-config").value_or(options.config_file);
  if (const std::optional<std::string> goal = given.find("vela-optimise")) {
    if (*goal != "size" && *goal != "speed")
      throw UsageError(fmt::format("--vela-optimise can't be `{}`; it is one of size, speed", *goal));
    options.optimise = *goal == "size" ? Aim::Goal::Size : Aim::Goal::Speed;
  }
  return options;
}

/// Whether Vela compiles the simplest graph. If it does, a crash was due to the graph that it was given.
bool vela_works(const VelaOptions& options) try {
  Graph graph;
  graph.add_output(
      graph.apply(builtin_op("tosa.clamp"), {graph.add_input("x", Type(DType::I8, {1, 1, 1, 16})), 0, 100}));
  (void)compile_with_vela(write_tosa(graph), graph, options);
  return true;
} catch (const Error&) {
  return false;
}

VelaResult compile_or_refuse(const BuildJob& job, const VelaOptions& options) try {
  return compile_with_vela(job.file, job.graph, options);
} catch (const VendorCrash& crash) {
  if (!vela_works(options)) throw;
  throw VendorRefusal(crash);
}

std::vector<std::int64_t> offsets_in_scratch(const std::vector<ethos_u::Port>& ports) {
  std::vector<std::int64_t> offsets;
  for (const ethos_u::Port& port : ports) {
    if (port.region != ethos_u::kScratchRegion)
      throw error("Vela put an input or an output in region {}, and not in the scratch", port.region);
    offsets.push_back(port.offset);
  }
  return offsets;
}

class EthosUBackend : public Backend {
 public:
  EthosUBackend()
      : Backend({.payload = "vela",
                 .format = GraphFormat::Tosa,
                 .options = {{"vela", "PROGRAM", "Arm's Vela, if it is not `vela` on PATH"},
                             {"vela-config", "FILE", "Vela's configuration, in place of Arm/vela.ini"},
                             {"system-config", "NAME", "a system configuration from that file"},
                             {"memory-mode", "NAME", "a memory mode from that file"},
                             {"vela-optimise", "size|speed", "what Vela aims for; the default is speed"},
                             {"vela-arg", "ARG",
                              "one more argument for Vela, as in --vela-arg=--arena-cache-size=65536", true}},
                 .runs_tool = true,
                 .knows_costs = true,
                 .has_executor = true,
                 .has_driver = true}) {}

  void check(const Target& target, const BackendOptions& options) const override {
    (void)vela_options_for(target, options);
  }

  [[nodiscard]] std::optional<ToolVersion> tool(const BackendOptions& options) const override {
    return vela_version(vela_options_for({}, options));
  }

  [[nodiscard]] DriverCall driver_call(const Built& built) const override {
    const ethos_u::Payload stream = ethos_u::read_payload(built.payload);
    return {.commands = stream.for_driver,
            .constants = stream.weights,
            .scratch_bytes = stream.scratch_bytes,
            .fast_scratch_bytes = built.costs ? built.costs->fast_scratch_bytes : 0,
            .input_offsets = offsets_in_scratch(stream.inputs),
            .output_offsets = offsets_in_scratch(stream.outputs)};
  }

  [[nodiscard]] std::optional<Bytes> scratch_after(const DriverCall& call, const Bytes& scratch) const override {
    return call.commands.text().starts_with("COP") ? std::optional(simulate_call(call, scratch)) : std::nullopt;
  }

  [[nodiscard]] std::optional<Delegate> delegate_for(const DriverCall& call, std::span<const Type> inputs,
                                                     std::span<const Type> outputs) const override {
    return Delegate{.backend = "EthosUBackend", .payload = payload_making(call, inputs, outputs)};
  }

  std::vector<std::string> early_cleanups(Graph& graph, const Target& target,
                                          const Capabilities& features) const override {
    if (is_better_turned(graph, target) == features.has("other_orientation")) return {};
    return {"turning"};
  }

  [[nodiscard]] Executor executor(const Bytes& payload, const NamedDataTable& data) const override {
    return ethos_u::is_payload(payload) ? stream_executor(payload, data) : Executor();
  }

  [[nodiscard]] std::optional<std::string> listing(const Bytes& payload, const NamedDataTable& data) const override {
    return ethos_u::is_payload(payload) ? std::optional(ethos_u::disassemble(read_stream(payload, data)))
                                        : std::nullopt;
  }

  [[nodiscard]] std::optional<Arity> arity(const Bytes& payload, const NamedDataTable& data) const override try {
    const ethos_u::Payload stream = read_stream(payload, data);
    return Arity{stream.inputs.size(), stream.outputs.size()};
  } catch (const Error&) {
    return {};
  }

  [[nodiscard]] std::optional<bool> has_kept(const std::string& stem, const Bytes& payload) const override {
    const std::string arrays = fmt::format("{}_{}", stem, kVelaArrays);
    return path_exists(arrays) ? std::optional(is_vela_output_of(read_file(arrays), payload)) : std::nullopt;
  }

 private:
  [[nodiscard]] Built make(const BuildJob& job) const override {
    VelaOptions options = vela_options_for(job.target, job.options);
    options.measures_layers = job.measures_layers;
    if (job.aim.goal) options.optimise = job.aim.goal;
    if (job.aim.scratch_bytes)
      options.extra_arguments.push_back(fmt::format("--arena-cache-size={}", *job.aim.scratch_bytes));
    VelaResult result = compile_or_refuse(job, options);
    result.costs.setup.chip = options.accelerator;
    result.costs.setup.memory_mode = options.memory_mode;
    Built built{result.payload, std::move(result.costs), {{"compile_flags", result.compile_flags}}};
    for (const VendorFile& file : result.files) built.artifacts.push_back({"_" + file.name, file.content});
    return built;
  }
};

}  // namespace

const Backend& ethos_u_backend() {
  static const EthosUBackend backend;
  return backend;
}

}  // namespace rewrite
