#include "driver/compile.hpp"

#include <algorithm>

#include "driver/accuracy_text.hpp"
#include "driver/board_formats.hpp"
#include "driver/flash.hpp"
#include "driver/methods.hpp"
#include "driver/outputs.hpp"
#include "driver/pass_options.hpp"
#include "driver/plain_c.hpp"
#include "driver/report.hpp"
#include "driver/summary.hpp"
#include "ir/support/os/paths.hpp"

namespace rewrite {
namespace {

void choose_host(const Request& request, Workspace& workspace) {
  const BoardFormat* format = board_format_of(request.output);
  const std::string required = format != nullptr ? format->host(request) : "";
  if (!required.empty() && !request.host.empty())
    throw UsageError(
        fmt::format("--host chooses among ExecuTorch's kernels; a {} file has its own", format->extension));
  if (!required.empty() || !request.host.empty()) workspace.use_host(required + request.host);
}

void require_full_delegation(const Compiled& compiled, const Target& target, const std::string& path) {
  if (target.vocabulary == TargetVocabulary::Host)
    throw UsageError("--require-full-delegation needs a target with an accelerator");
  if (compiled.host_ops.empty()) return;
  std::string reasons = describe_host_ops(compiled);
  reasons.pop_back();
  throw error("not all of the model runs on {}", target.name).in(path).with_note("left on the host:\n" + reasons);
}

std::vector<OutputFile> report_files(const Request& request, const Report& report) {
  std::vector<OutputFile> files;
  files.reserve(request.reports.size());
  for (const std::string& file : request.reports)
    files.push_back({file, {Bytes(extension_of(file) == ".json" ? write_json(report) : write_html(report))}});
  return files;
}

/// A model that takes or returns codes may say what they stand for.
void add_stated_codings(std::span<const Attr> grids, std::vector<Port>& ports) {
  for (std::size_t i = 0; i < std::min(grids.size(), ports.size()); ++i) {
    if (grids[i].is_list() && !ports[i].coding)
      ports[i].coding = {grids[i].list()[0].real(), grids[i].list()[1].integer(), ports[i].type.dtype()};
  }
}

/// The steps of one compile, and what they share.
class Compilation {
 public:
  Compilation(const Request& request, CompileOptions options, Workspace& workspace)
      : request_(request),
        options_(std::move(options)),
        workspace_(workspace),
        target_(workspace.target()),
        payloads_(target_, request.backend,
                  {!request.reports.empty() || request.quantize || request.budget.sram, request.verify,
                   request.optimize, request.listener.progress}) {
    options_.build_payload = std::bind_front(&PayloadMaker::build, &payloads_);
    options_.price = std::bind_front(&PayloadMaker::price_of, &payloads_);
    // These formats hold nothing but the delegate.
    options_.may_use_host = options_.may_use_host && holds_whole_program(request.output);
    // A faster form may need more memory, so a budget must have the others to fall back on.
    if (request.optimize || request.budget.sram || request.budget.flash)
      options_.choose_form = std::bind_front(&PayloadMaker::choose_form, &payloads_);
  }

  /// Fills in all but `Result::program`, and returns that.
  Program run(Result& result) {
    std::vector<Method> loaded = load_methods(request_, workspace_);
    if (loaded.size() > 1 && (format_ == nullptr || !format_->holds_methods))
      throw UsageError("a program of several methods needs a .pte or a .c file as the output");
    std::vector<CompileOptions> options = options_for_each(loaded, request_, options_, workspace_);
    const std::optional<Image> image = request_.budget.flash ? build_within(*request_.budget.flash, loaded, options)
                                                             : build(std::move(loaded), options);
    std::vector<Bytes> parts =
        image ? image->parts : plain_output(request_.output, methods_.front().compiled, payloads_);
    if (image) result.files = image->beside;
    result.output = Bytes::joined(parts);
    result.files.push_back({request_.output, std::move(parts)});
    for (std::size_t i = 0; i < methods_.size(); ++i) {
      if (request_.artifacts) add_artifacts(i, result);
      (i == 0 ? result.report : result.report.further_methods.emplace_back()) = report_on(i, image);
    }
    std::ranges::move(report_files(request_, result.report), std::back_inserter(result.files));
    const std::vector<std::string> inputs = inputs_of(request_);
    for (const OutputFile& file : result.files) refuse_to_overwrite(inputs, file.path);

    result.summary = summarize(result.report);
    for (const CompiledMethod& method : methods_) {
      for (const Diagnostic& warning : method.compiled.warnings) workspace_.warn(warning);
      const std::string accuracy = describe_accuracy(method.compiled, options_);
      result.summary += (methods_.size() > 1 && !accuracy.empty() ? method.name + ":\n" : "") + accuracy;
    }
    return std::move(methods_.front().compiled.program);
  }

  /// After `run` has failed: on the methods that were compiled by then.
  void report_so_far(Report& report) {
    report.target = target_.name;
    for (std::size_t i = 0; i < methods_.size(); ++i)
      (i == 0 ? report : report.further_methods.emplace_back()) = report_on(i, std::nullopt);
  }

 private:
  /// It keeps state as the methods before it do.
  void compile_method(Method& method, CompileOptions& options) {
    if (!methods_.empty()) options.state = methods_.back().compiled.state;
    Compiled compiled = about_file(method.path, [&] {
      return compile(std::move(method.graph), workspace_.library(), target_, workspace_.host(), options);
    });
    add_stated_codings(method.model.notes.input_grids, compiled.ports.inputs);
    add_stated_codings(method.model.notes.output_grids, compiled.ports.outputs);
    methods_.push_back({method.name, method.path, std::move(compiled)});
    if (request_.require_full_delegation) require_full_delegation(methods_.back().compiled, target_, method.path);
  }

  /// Nothing for an output that is not for a board.
  std::optional<Image> build(std::vector<Method> loaded, std::span<CompileOptions> options) {
    methods_.clear();
    for (std::size_t i = 0; i < loaded.size(); ++i) compile_method(loaded[i], options[i]);
    if (format_ == nullptr) return std::nullopt;
    return about_file(methods_.front().path, [&] {
      return format_->write({request_, methods_, options, payloads_, workspace_.host(), target_, workspace_.library()});
    });
  }

  /// The weights lose only what they must. Even if they may lose nothing, the refusal says how much that would be.
  Image build_within(std::int64_t flash, const std::vector<Method>& loaded, std::vector<CompileOptions> options) {
    for (CompileOptions& each : options) each.precision.max_loss_db.reset();
    Image image = build(loaded, options).value_or(Image());
    const std::int64_t needed = image.footprint.flash_bytes;
    if (needed <= flash) return image;
    std::optional<double> loss_db;
    if (request_.quantize && target_.capabilities.has("compressed_weights")) {
      share_savings(methods_, needed - flash, options);
      std::vector<CompiledMethod> lossless = std::move(methods_);
      image = build(loaded, options).value_or(Image());
      if (image.footprint.flash_bytes <= flash) loss_db = loss_db_of(methods_);
      if (loss_db && loss_db <= request_.precision.max_loss_db) return image;
      methods_ = std::move(lossless);
    }
    throw too_little_flash(needed, flash, loss_db).in(loaded.front().path);
  }

  void add_artifacts(std::size_t index, Result& result) const {
    const CompiledMethod& method = methods_[index];
    const std::string& folder = result.folders.emplace_back(*request_.artifacts + (index > 0 ? "/" + method.name : ""));
    std::ranges::move(payloads_.artifacts(method.compiled.program, folder), std::back_inserter(result.files));
  }

  Report report_on(std::size_t index, const std::optional<Image>& image) {
    CompiledMethod& method = methods_[index];
    Compiled& compiled = method.compiled;
    std::ranges::move(payloads_.warnings(compiled.program), std::back_inserter(compiled.warnings));
    Outcome outcome{compiled, target_, workspace_.host(), payloads_};
    std::vector<std::string> kernels;
    if (image) {
      outcome.footprint = image->footprint;
      const std::vector<std::string>& of_reset =
          image->kernels[image->kernels.size() > methods_.size() ? methods_.size() : index];
      std::ranges::set_union(image->kernels[index], of_reset, std::back_inserter(kernels));
      outcome.kernels = &kernels;
    }
    Report report = make_report(outcome, method.path, request_.output);
    report.method = method.name;
    if (image && index == 0) report.notes.insert(report.notes.end(), image->notes.begin(), image->notes.end());
    if (image && !image->loops.empty()) {
      std::tie(report.kernel_calls, report.host_instructions) = image->loops[index];
    } else if (compiled.host_graph && report.estimate && workspace_.host().name == "host") {
      report.host_instructions = instructions_as_plain_c(compiled, payloads_, workspace_);
    }
    if (!request_.reports.empty()) add_breakdown(report, outcome);
    return report;
  }

  const Request& request_;
  const BoardFormat* format_ = board_format_of(request_.output);
  CompileOptions options_;
  Workspace& workspace_;
  const Target& target_;
  PayloadMaker payloads_;
  std::vector<CompiledMethod> methods_;
};

}  // namespace

Result compile(const Request& request) {
  CompileOptions options = pass_options_of(request);
  check_file_names(request);
  std::shared_ptr<Workspace> workspace;
  std::optional<Compilation> compilation;
  try {
    workspace = std::make_shared<Workspace>(request.rules, request.target, request.listener);
    check_output_format(request.output, workspace->target());
    if (request.precision.max_loss_db && !workspace->target().capabilities.has("compressed_weights"))
      throw UsageError(fmt::format("--max-loss gains nothing on {}, which doesn't compress weights", request.target));
    choose_host(request, *workspace);
    Result result;
    result.program = keeping_alive(workspace, compilation.emplace(request, std::move(options), *workspace).run(result));
    return result;
  } catch (const UsageError&) {
    throw;
  } catch (const Error& failure) {
    if (request.reports.empty()) throw;
    const Source& model = request.methods.empty() ? request.model : request.methods.front().model;
    Report report{model.path, request.output, request.target, {{"rewrite", std::string(version())}}};
    if (compilation) compilation->report_so_far(report);
    report.error = failure.what();
    throw FailedCompile(failure, report_files(request, report));
  }
}

void save(const Result& result) {
  for (const std::string& folder : result.folders) make_folder(folder);
  write_files(result.files);
}

std::vector<std::string> inputs_of(const Request& request) {
  std::vector<std::string> paths = inputs_of(LoadRequest{request.model, request.rules, request.target});
  for (const std::optional<Source>& samples : {request.calibration, request.validation}) {
    if (samples && !samples->contents) paths.push_back(samples->path);
  }
  for (const auto& [method, model] : request.methods) {
    if (!model.contents) paths.push_back(model.path);
  }
  for (const auto* files : {&request.method_calibration, &request.method_validation}) {
    for (const auto& [method, samples] : *files) {
      if (!samples.contents) paths.push_back(samples.path);
    }
  }
  if (!request.host.empty()) paths.push_back(request.host);
  for (const auto& [name, values] : request.backend.values) paths.insert(paths.end(), values.begin(), values.end());
  return paths;
}

std::string_view version() { return REWRITE_VERSION; }

}  // namespace rewrite
