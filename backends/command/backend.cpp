#include "backends/command/backend.hpp"

#include "backends/vendor_tool.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/temporary_folder.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {
namespace {

/// Not 1 or 2, with which interpreters and option parsers end on their own.
constexpr int kRefusalStatus = 3;
constexpr std::string_view kPayloadName = "payload";

class CommandBackend : public Backend {
 public:
  CommandBackend()
      : Backend({.payload = "command",
                 .format = GraphFormat::Rwb,
                 .options = {{"payload-command", "PROGRAM",
                              "what makes the payloads, for a descriptor with `payload command`"},
                             {"payload-arg", "ARG", "an argument for it, before the two paths", true}},
                 .runs_tool = true}) {}

  void check(const Target& target, const BackendOptions& options) const override {
    if (options.find("payload-command").value_or("").empty())
      throw UsageError(
          fmt::format("{} needs --payload-command, to name the program that makes its payloads", target.name));
  }

  [[nodiscard]] std::optional<ToolVersion> tool(const BackendOptions& options) const override {
    return ToolVersion{options.find("payload-command").value_or("")};
  }

  [[nodiscard]] std::optional<bool> has_kept(const std::string& stem, const Bytes& payload) const override {
    return file_holds(stem + ".payload", payload);
  }

 private:
  [[nodiscard]] Built make(const BuildJob& job) const override {
    Built built;
    const TemporaryFolder folder;
    write_file(folder / "graph.rwb", std::vector{job.file});
    if (job.target.vocabulary == TargetVocabulary::Tosa) {
      built.artifacts.push_back({".tosa", write_tosa(job.graph)});
      write_file(folder / "graph.tosa", std::vector{built.artifacts.back().content});
    }
    std::vector<std::string> command = job.options.all("payload-arg");
    command.insert(command.begin(), job.options.find("payload-command").value_or(""));
    command.insert(command.end(), {folder / "graph.rwb", folder / kPayloadName});

    const VendorTool tool{"the payload command"};
    const ProcessResult result = tool.run(command, job.options.time_limit);
    if (result.code == kRefusalStatus) {
      const std::string reason = last_line(result.output);
      throw VendorRefusal(tool.name, reason.empty() ? "it gives no reason" : reason);
    }
    if (result.code == 0 && std::ranges::count(folder.files(), kPayloadName) > 0)
      built.payload = read_file(folder / kPayloadName);
    if (built.payload.empty()) throw tool.failed(result);
    built.artifacts.push_back({".payload", built.payload});
    return built;
  }
};

}  // namespace

const Backend& command_backend() {
  static const CommandBackend backend;
  return backend;
}

}  // namespace rewrite
