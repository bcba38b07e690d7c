#include "cli/workspace.hpp"

#include <filesystem>

#include "ir/support/os/file.hpp"
#include "ir/support/words.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "serialize/pt2/pt2.hpp"
#include "serialize/pte/pte.hpp"
#include "serialize/rwb/rwb.hpp"
#include "serialize/tosa/tosa.hpp"
#include "serialize/vendor/vela_output.hpp"

namespace rewrite {
namespace {

/// A descriptor is loaded as the target, even if it is also named for its rules.
std::vector<std::string> rule_files_of(const CommandLine& line) {
  std::vector<std::string> files = line.all("rules");
  std::erase(files, line.find("target"));
  return files;
}

Loaded load_export(const Bytes& file, const std::string& path, OpTable& ops, const Console& console) {
  const auto model = std::make_shared<ExportedModel>(read_pt2(file, path, ops));
  for (const Diagnostic& warning : model->warnings) console.err(warning.render());
  return {{model->graph}, {std::move(model->strides), std::move(model->storage_offsets)}, [model] {
            return read_samples(*model);
          }};
}

/// Another compile may have used the folder since, so what the vendor's tool made of the graph must be the payload.
Graph kept_graph(const std::string& stem, const Bytes& payload) {
  const std::string graph = stem + ".tosa";
  const std::string converted = stem + ".vgf";
  const std::string compiled = fmt::format("{}_{}", stem, kVelaArrays);
  const bool has_converted = std::filesystem::exists(converted);
  const bool has_compiled = std::filesystem::exists(compiled);
  if ((has_converted || has_compiled) && !(has_converted && read_file(converted).text() == payload.text()) &&
      !(has_compiled && is_vela_output_of(read_file(compiled), payload))) {
    throw error("this graph was kept for another program")
        .in(graph)
        .with_help("compile again, and give each program its own --artifacts folder");
  }
  return read_tosa(read_file(graph), graph);
}

}  // namespace

Workspace::Workspace(const CommandLine& line, const Console& console)
    : console_(console), library_(rule_files_of(line)) {
  std::vector<std::string> notes;
  if (const std::optional<std::string> name = line.find("target")) target_ = catalog_.find(*name, &notes);
  for (const std::string& note : notes) console.err(fmt::format("note: {}\n", printable(note)));
}

const Target& Workspace::host() {
  // A descriptor may extend the host, to add the kernels that a user's runtime has.
  if (target_ && target_->vocabulary == TargetVocabulary::Host) return *target_;
  if (!host_) host_ = catalog_.find("host");
  return *host_;
}

Loaded Workspace::load(const std::string& path, const std::optional<std::string>& artifacts) {
  const Bytes file = read_file(path);
  const std::string extension = extension_of(path);
  return about_file(path, [&]() -> Loaded {
    // Text may spell a format's identifier by chance, but has no zero byte before it.
    const bool is_text = extension == ".rir" && file.text().substr(0, 8).find('\0') == std::string_view::npos;
    if (is_text) return {parse_program({path, file.text()}, library_.ops())};
    if (is_rwb(file)) return {read_rwb(file, path, library_.ops())};
    if (is_pte(file)) return load_pte(file, path, artifacts);
    if (is_tosa(file)) return {{read_tosa(file, path)}};
    if (is_among(extension, {".rir", ".rwb", ".pte", ".tosa"}))
      throw error("this is not a {} file, or it is cut short", extension);
    return load_export(file, path, library_.ops(), console_);
  });
}

Loaded Workspace::load_pte(const Bytes& file, const std::string& path, const std::optional<std::string>& artifacts) {
  Loaded loaded{read_pte(file, path, library_.ops(), host().kernels)};
  for (std::size_t i = 0; i < loaded.program.delegates.size(); ++i) {
    Delegate& delegate = loaded.program.delegates[i];
    const std::string name = fmt::format("{}, delegate {}", path, i);
    if (is_tosa(delegate.payload)) {
      delegate.graph = read_tosa(delegate.payload, name);
    } else if (is_rwb(delegate.payload)) {
      delegate.graph = read_rwb(delegate.payload, name, library_.ops()).main;
    } else if (artifacts) {
      delegate.graph = kept_graph(fmt::format("{}/delegate_{}", *artifacts, i), delegate.payload);
    } else {
      loaded.opaque_delegates.push_back(
          fmt::format("delegate {} holds {} bytes for {}, not a graph", i, delegate.payload.size(), delegate.backend));
    }
  }
  return loaded;
}

Graph Workspace::functional_graph(Loaded& loaded, const std::string& path) const {
  return about_file(path, [&] {
    if (!loaded.program.delegates.empty())
      throw error("this is a compiled program, not a model").with_help("give the file that it was made from");
    return functionalize(std::move(loaded.program.main), loaded.layouts, library_.ops());
  });
}

void refuse_to_overwrite_inputs(const std::string& output, const CommandLine& line) {
  std::vector<std::string> inputs = line.operands;
  for (const char* option : {"rules", "target", "input", "calibration", "vela-config"}) {
    for (const std::string& path : line.all(option)) inputs.push_back(path);
  }
  for (const std::string& input : inputs) {
    if (std::error_code missing; std::filesystem::equivalent(input, output, missing)) {
      throw error("the output would overwrite this input").in(input).with_help("choose another name for it");
    }
  }
}

std::optional<std::vector<Bytes>> in_own_format(const std::string& path, const Program& program) {
  const std::string extension = extension_of(path);
  if (extension == ".rir") return std::vector{Bytes(print_program(program))};
  if (extension == ".rwb") return write_rwb(program);
  return std::nullopt;
}

}  // namespace rewrite
