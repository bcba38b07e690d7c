#include "backends/vgf/backend.hpp"

#include "backends/vgf/converter.hpp"

namespace rewrite {
namespace {

VgfOptions converter_options(const BackendOptions& given) {
  VgfOptions options{.extra_arguments = given.all("converter-arg"), .timeout = given.time_limit};
  options.program = given.find("converter").value_or(options.program);
  return options;
}

class VgfBackend : public Backend {
 public:
  VgfBackend()
      : Backend({.payload = "vgf",
                 .format = GraphFormat::Tosa,
                 .extension = ".vgf",
                 .options = {{"converter", "PROGRAM", "Arm's model converter, if it is not `model-converter` on PATH"},
                             {"converter-arg", "ARG", "one more argument for the converter", true}},
                 .runs_tool = true}) {}

  [[nodiscard]] std::optional<ToolVersion> tool(const BackendOptions& options) const override {
    return converter_version(converter_options(options));
  }

  [[nodiscard]] std::optional<bool> has_kept(const std::string& stem, const Bytes& payload) const override {
    return file_holds(stem + ".vgf", payload);
  }

 private:
  [[nodiscard]] Built make(const BuildJob& job) const override {
    const Bytes payload = convert_to_vgf(job.file, job.graph, converter_options(job.options));
    return {.payload = payload, .artifacts = {{".vgf", payload}}};
  }
};

}  // namespace

const Backend& vgf_backend() {
  static const VgfBackend backend;
  return backend;
}

}  // namespace rewrite
