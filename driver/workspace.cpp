#include "driver/workspace.hpp"

#include <range/v3/view/enumerate.hpp>

#include "backends/table.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/support/words.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "serialize/pt2/pt2.hpp"
#include "serialize/pte/pte.hpp"
#include "serialize/rwb/rwb.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {
namespace {

/// A descriptor is loaded as the target, even if it is also named for its rules.
std::vector<std::string> without_descriptor(std::vector<std::string> files, const std::optional<std::string>& target) {
  std::erase(files, target);
  return files;
}

}  // namespace

Workspace::Workspace(std::vector<std::string> rules, const std::optional<std::string>& target, Listener listener)
    : listener_(std::move(listener)), library_(without_descriptor(std::move(rules), target)) {
  std::vector<std::string> notes;
  if (target) target_ = find_target(*target, &notes);
  for (const std::string& each : notes) note(each);
}

Target Workspace::find_target(const std::string& name, std::vector<std::string>* notes) {
  Target target = catalog_.find(name, notes);
  (void)backend_for(target);
  return target;
}

void Workspace::warn(const Diagnostic& warning) const {
  if (listener_.warning) listener_.warning(warning);
}

void Workspace::note(std::string_view text) const {
  if (listener_.note) listener_.note(text);
}

const Target& Workspace::host() {
  // A descriptor may extend the host, to add the kernels that a user's runtime has.
  if (target_ && target_->vocabulary == TargetVocabulary::Host) return *target_;
  if (!host_) host_ = catalog_.find("host");
  return *host_;
}

Loaded Workspace::load(const Source& source, const std::optional<std::string>& artifacts,
                       std::span<const std::string> data) {
  const std::string& path = source.path;
  const Bytes file = contents_of(source);
  const std::string extension = extension_of(path);
  if (!data.empty() && !is_pte(file)) throw UsageError("--data is only for a .pte program");
  return about_file(path, [&]() -> Loaded {
    // Text may spell a format's identifier by chance, but has no zero byte before it.
    const bool is_text = extension == ".rir" && file.text().substr(0, 8).find('\0') == std::string_view::npos;
    if (is_text) return {parse_program({path, file.text()}, library_.ops())};
    if (is_rwb(file)) return {read_rwb(file, path, library_.ops())};
    if (is_pte(file)) return load_pte(file, path, artifacts, data);
    if (is_tosa(file)) return {{read_tosa(file, path)}};
    if (is_among(extension, {".rir", ".rwb", ".pte", ".tosa"}))
      throw error("this is not a {} file, or it is cut short", extension);
    return load_export(file, path);
  });
}

Loaded Workspace::load_export(const Bytes& file, const std::string& path) {
  const auto model = std::make_shared<ExportedModel>(read_pt2(file, path, library_.ops()));
  for (const Diagnostic& warning : model->warnings) warn(warning);
  return {{model->graph},
          {std::move(model->strides), std::move(model->storage_offsets)},
          [model] { return read_samples(*model); },
          model};
}

Loaded Workspace::load_pte(const Bytes& file, const std::string& path, const std::optional<std::string>& artifacts,
                           std::span<const std::string> data) {
  PteContext context;
  context.named_data.add_pte(file);
  for (const std::string& each : data) about_file(each, [&] { context.named_data.add_ptd(read_file(each)); });
  context.count_outputs = [&](const Bytes& payload, std::size_t arguments) {
    const std::optional<Arity> arity =
        from_any_backend([&](const Backend& backend) { return backend.arity(payload, context.named_data); });
    // A call that doesn't fit its payload can still be shown. Its executor refuses it.
    return arity && arity->inputs + arity->outputs == arguments ? std::optional(arity->outputs) : std::nullopt;
  };
  Loaded loaded{read_pte(file, path, library_.ops(), host().kernels, context)};
  loaded.named_data = std::move(context.named_data);
  for (auto&& [i, delegate] : ranges::views::enumerate(loaded.program.delegates)) {
    const std::string name = fmt::format("{}, delegate {}", path, i);
    const Bytes& payload = delegate.payload;
    if (std::optional<Graph> graph =
            from_any_backend([&](const Backend& backend) { return backend.graph_in(payload, name, library_.ops()); })) {
      delegate.graph = std::move(*graph);
    } else if (artifacts) {
      delegate.graph = kept_graph(fmt::format("{}/delegate_{}", *artifacts, i), delegate.payload, library_.ops());
    } else {
      loaded.opaque_delegates.push_back(i);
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

std::shared_ptr<const Program> keeping_alive(std::shared_ptr<Workspace> workspace, Program program) {
  const auto both =
      std::make_shared<std::pair<std::shared_ptr<Workspace>, Program>>(std::move(workspace), std::move(program));
  return {both, &both->second};
}

std::string describe_opaque(const Program& program, std::size_t index) {
  const Delegate& delegate = program.delegates[index];
  return fmt::format("delegate {} holds {} bytes for {}, not a graph", index, delegate.payload.size(),
                     delegate.backend);
}

Bytes contents_of(const Source& source) { return source.contents ? *source.contents : read_file(source.path); }

void refuse_to_overwrite(std::span<const std::string> inputs, const std::string& output) {
  for (const std::string& input : inputs) {
    if (is_same_file(input, output)) {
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
