#include "backends/vgf/backend.hpp"

#include "backends/vgf/converter.hpp"

namespace rewrite {
namespace {

/// The newest release that we know. It is built with Arm's VGF library 0.10, which has this format.
constexpr std::string_view kRuntime = "ExecuTorch 1.5";
constexpr VgfFormat kFormatOfRuntime{0, 4};

std::string name_of(VgfFormat format) {
  return fmt::format("VGF format {}.{}", format.major_number, format.minor_number);
}

/// The file's header decides, because the converter's release isn't always known.
void describe_runtime(Built& built) {
  const VgfFormat format = format_of(built.payload);
  const bool is_loaded = kFormatOfRuntime.includes(format);
  built.notes.push_back(fmt::format("this needs a runtime that reads {}; the VGF backend of {} {}", name_of(format),
                                    kRuntime, is_loaded ? "does" : "doesn't"));
  if (is_loaded) return;
  built.warnings.push_back(Diagnostic::warning(
      fmt::format("the model converter wrote {}, which {} refuses to load: it reads up to {}", name_of(format),
                  kRuntime, name_of(kFormatOfRuntime)),
      fmt::format("run `{}` and compile again, or build the runtime with the release of Arm's VGF library that "
                  "matches this converter",
                  converter_install_command())));
}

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
    Built built{.payload = payload, .artifacts = {{".vgf", payload}}};
    describe_runtime(built);
    return built;
  }
};

}  // namespace

const Backend& vgf_backend() {
  static const VgfBackend backend;
  return backend;
}

}  // namespace rewrite
