#include "driver/workspace.hpp"

#include <range/v3/view/enumerate.hpp>

#include "backends/table.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/support/words.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "passes/integer_host.hpp"
#include "serialize/onnx/onnx.hpp"
#include "serialize/pt2/pt2.hpp"
#include "serialize/pte/pte.hpp"
#include "serialize/rwb/rwb.hpp"
#include "serialize/tflite/read.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {
namespace {

/// A descriptor is loaded as the target, even if it is also named for its rules.
std::vector<std::string> without_descriptor(std::vector<std::string> files, const std::optional<std::string>& target) {
  std::erase(files, target);
  return files;
}

Loaded with_delegates(TfliteModel model) {
  Loaded loaded{.program = {std::move(model.graph)}, .notes = std::move(model.notes)};
  for (const StoredCall& stored : model.calls) {
    const std::optional<Delegate> delegate = from_any_backend(
        [&](const Backend& backend) { return backend.delegate_for(stored.call, stored.inputs, stored.outputs); });
    loaded.opaque_delegates.push_back(loaded.program.delegates.size());
    loaded.program.delegates.push_back(delegate.value());
  }
  return loaded;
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
  if (listener_.warning && told_.insert(warning.render()).second) listener_.warning(warning);
}

void Workspace::note(std::string_view text) const {
  if (listener_.note && told_.emplace(text).second) listener_.note(text);
}

void Workspace::use_host(const std::string& name) {
  chosen_host_ = catalog_.find(name);
  if (chosen_host_->vocabulary != TargetVocabulary::Host)
    throw UsageError(fmt::format("{} is an accelerator, so name it with --target, not --host", chosen_host_->name));
  // Without an accelerator, the model is quantized to suit these kernels.
  if (has_integer_kernels(*chosen_host_) && (!target_ || target_->name == "host")) target_ = chosen_host_;
}

const Target& Workspace::host() {
  if (chosen_host_) return *chosen_host_;
  // A descriptor may extend the host, to add the kernels that a user's runtime has.
  if (target_ && target_->vocabulary == TargetVocabulary::Host) return *target_;
  if (!host_) host_ = catalog_.find("host");
  return *host_;
}

Loaded Workspace::load(const Source& source, const ReadOptions& options) {
  return load({.file = source, .method = options.method}, options);
}

Loaded Workspace::load(const LoadRequest& request) {
  Loaded loaded = load(request, {request.method, request.sizes});
  for (const auto& [name, value] : request.sizes)
    about_file(request.file.path, [&] { require_size(name, loaded.notes.sizes); });
  return loaded;
}

Loaded Workspace::load(const LoadRequest& request, const ReadOptions& options) {
  const std::string& path = request.file.path;
  const Bytes file = contents_of(request.file);
  if (!request.data.empty() && !is_pte(file)) throw UsageError("--data is only for a .pte program");
  Loaded loaded = about_file(path, [&] { return read(file, request, options); });
  if (loaded.notes.methods.empty() && !is_pte(file) && !options.method.empty() && options.method != kForward)
    throw error("it has no method `{}`", options.method).in(path).with_help("it has only one, so leave out --method");
  for (const Diagnostic& warning : loaded.notes.warnings) warn(warning);
  for (const std::string& notice : loaded.notes.notices) note(notice);
  return loaded;
}

Loaded Workspace::read(const Bytes& file, const LoadRequest& request, const ReadOptions& options) {
  const std::string& path = request.file.path;
  const std::string extension = extension_of(path);
  // Text may spell a format's identifier by chance, but has no zero byte before it.
  const bool is_text = extension == ".rir" && file.text().substr(0, 8).find('\0') == std::string_view::npos;
  if (is_text) return {parse_program({path, file.text()}, library_.ops())};
  if (is_rwb(file)) return {read_rwb(file, path, library_.ops())};
  if (is_pte(file)) return read_program(file, request);
  if (is_tosa(file)) return {{read_tosa(file, path)}};
  if (is_tflite(file)) return with_delegates(read_tflite(file, path, library_.ops(), options));
  if (is_onnx(file) || (extension == ".onnx" && !file.text().starts_with("PK"))) {
    Model model = read_onnx(file, path, library_.ops(), options);
    return {.program = {std::move(model.graph)}, .notes = std::move(model.notes)};
  }
  if (is_among(extension, {".rir", ".rwb", ".pte", ".tosa", ".tflite"}))
    throw error("this is not a {} file, or it is cut short", extension);
  if (extension == ".c") {
    throw error("only a C compiler reads C")
        .with_help("to run or show the program here, compile it to a .pte file too");
  }
  return read_export(file, path, options);
}

Loaded Workspace::read_export(const Bytes& file, const std::string& path, const ReadOptions& options) {
  const auto model = std::make_shared<ExportedModel>(read_pt2(file, path, library_.ops(), options));
  const auto samples = [this, model] {
    std::vector<Tensor> tensors = read_samples(*model);
    if (model->is_resized) note("the example inputs are cut or repeated to the sizes that were chosen");
    return tensors;
  };
  return {.program = {model->graph},
          .layouts = std::move(model->layouts),
          .samples = samples,
          .source = model,
          .notes = model->notes};
}

Loaded Workspace::read_program(const Bytes& file, const LoadRequest& request) {
  const std::string& path = request.file.path;
  PteContext context{.method = request.method};
  context.named_data.add_pte(file);
  for (const std::string& each : request.data) about_file(each, [&] { context.named_data.add_ptd(read_file(each)); });
  context.count_outputs = [&](const Bytes& payload, std::size_t arguments) {
    const std::optional<Arity> arity =
        from_any_backend([&](const Backend& backend) { return backend.arity(payload, context.named_data); });
    // A call that doesn't fit its payload can still be shown. Its executor refuses it.
    return arity && arity->inputs + arity->outputs == arguments ? std::optional(arity->outputs) : std::nullopt;
  };
  Loaded loaded{read_pte(file, path, library_.ops(), host().kernels, context)};
  loaded.named_data = std::move(context.named_data);
  loaded.notes.output_names = pte_output_names(file, request.method, loaded.program.main.outputs().size());
  std::optional<std::string> artifacts = request.artifacts;
  if (std::vector<std::string> methods = pte_method_names(file); methods.size() > 1) {
    const std::string read = !request.method.empty()                     ? request.method
                             : std::ranges::count(methods, kForward) > 0 ? std::string(kForward)
                                                                         : methods.front();
    if (artifacts && read != methods.front()) *artifacts += "/" + read;
    loaded.notes.methods = std::move(methods);
  }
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

void require_size(const std::string& name, const std::map<std::string, std::int64_t>& known) {
  if (known.contains(name)) return;
  throw error("the model has no symbolic size `{}`", name)
      .with_help(known.empty() ? "all its sizes are fixed, so leave out --size"
                               : "it has " + joined(known, [](const auto& size) { return size.first; }));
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
