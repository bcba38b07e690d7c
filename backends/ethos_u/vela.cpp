#include "backends/ethos_u/vela.hpp"

#include <algorithm>

#include "backends/ethos_u/vela_output.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/temporary_folder.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

constexpr VendorTool kVela{kVelaName, "ethos-u-vela"};
/// Vela names its files after its input.
constexpr std::string_view kInputName = "graph.tosa";
constexpr std::string_view kOutputPrefix = "graph_";

std::vector<std::string> flags_of(const VelaOptions& options) {
  std::vector<std::string> flags = options.extra_arguments;
  if (options.optimise)
    flags.emplace_back(options.optimise == Aim::Goal::Size ? "--optimise=Size" : "--optimise=Performance");
  flags.insert(flags.end(),
               {"--accelerator-config=" + options.accelerator, "--config=" + options.config_file, "--output-format=raw",
                "--system-config=" + options.system_config, "--memory-mode=" + options.memory_mode});
  return flags;
}

/// Vela ends in a Python traceback. Its compiler raises `RuntimeError`, and its option checks have classes of their
/// own.
[[noreturn]] void throw_vela_failure(const ProcessResult& result) {
  const std::string_view output = result.output;
  constexpr std::string_view kRefusal = "\nRuntimeError:";
  if (const std::size_t start = output.rfind(kRefusal); result.code == 1 && start != std::string_view::npos) {
    throw VendorRefusal(kVela.name, one_line(output.substr(start + kRefusal.size())));
  }
  for (const std::string_view lead : {"'Error: ", "\"Error: ", "\nvela: error: "}) {
    const std::size_t start = output.rfind(lead);
    if (start == std::string_view::npos) continue;
    std::string reason = one_line(output.substr(start + lead.size()));
    if (reason.ends_with(lead.front())) reason.pop_back();
    throw error("Vela rejects its options: {}", reason)
        .with_help("`vela --list-configs Arm/vela.ini` lists the system configurations and memory modes");
  }
  throw kVela.failed(result);
}

}  // namespace

VelaResult compile_with_vela(const Bytes& tosa, const Graph& graph, const VelaOptions& options) {
  VelaResult compiled;
  const TemporaryFolder folder;
  write_file(folder / kInputName, std::vector{tosa});
  std::vector<std::string> command = flags_of(options);
  compiled.compile_flags = joined(command, " ");
  command.insert(command.begin(), options.program);
  if (options.measures_layers) command.emplace_back("--enable-debug-db");
  command.insert(command.end(), {"--output-dir=" + folder.path(), folder / kInputName});
  const ProcessResult result = kVela.run(command, options.timeout);
  if (result.code != 0) throw_vela_failure(result);

  for (const std::string& name : folder.files()) {
    if (name.starts_with(kOutputPrefix))
      compiled.files.push_back({name.substr(kOutputPrefix.size()), read_file(folder / name)});
  }
  if (std::ranges::count(compiled.files, kVelaArrays, &VendorFile::name) == 0) throw kVela.failed(result);
  read_vela_output(graph, compiled);
  return compiled;
}

ToolVersion vela_version(const VelaOptions& options) { return kVela.version(options.program); }

}  // namespace rewrite
