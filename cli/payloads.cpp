#include "cli/payloads.hpp"

#include <algorithm>
#include <filesystem>

#include "ir/support/os/parallel.hpp"
#include "ir/support/words.hpp"
#include "serialize/rwb/rwb.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {
namespace {

std::vector<Option> vela_options() {
  return {{"vela", "PROGRAM", "Arm's Vela, if it is not `vela` on PATH"},
          {"vela-config", "FILE", "Vela's configuration, in place of Arm/vela.ini"},
          {"system-config", "NAME", "a system configuration from that file"},
          {"memory-mode", "NAME", "a memory mode from that file"},
          {"vela-optimise", "size|speed", "what Vela aims for; the default is speed"},
          {"vela-arg", "ARG", "one more argument for Vela, as in --vela-arg=--arena-cache-size=65536", true}};
}

std::vector<Option> converter_options() {
  return {{"converter", "PROGRAM", "Arm's model converter, if it is not `model-converter` on PATH"},
          {"converter-arg", "ARG", "one more argument for the converter", true}};
}

void refuse_options(const std::vector<Option>& options, const CommandLine& line, const Target& target) {
  for (const Option& option : options) {
    if (line.has(option.name)) throw UsageError(fmt::format("--{} has no meaning for {}", option.name, target.name));
  }
}

bool is_faster(const BuiltPayload* a, const BuiltPayload* b) {
  if (!a->figures || !b->figures) return a->figures.has_value();
  return std::pair(a->figures->cycles, a->figures->scratch_bytes) <
         std::pair(b->figures->cycles, b->figures->scratch_bytes);
}

}  // namespace

std::vector<Option> vendor_options() {
  std::vector<Option> options = vela_options();
  for (const Option& option : converter_options()) options.push_back(option);
  options.push_back({"vendor-timeout", "SECONDS", "how long Vela or the converter may take for one delegate"});
  return options;
}

PayloadMaker::PayloadMaker(const Target& target, const CommandLine& line) : target_(target), kind_(target.payload) {
  if (kind_ != Payload::Vela) refuse_options(vela_options(), line, target);
  if (kind_ != Payload::Vgf) refuse_options(converter_options(), line, target);
  vela_.program = line.find("vela").value_or(vela_.program);
  vela_.accelerator = target.text_setting("accelerator");
  vela_.system_config = line.find("system-config").value_or(target.text_setting("system_config"));
  vela_.memory_mode = line.find("memory-mode").value_or(target.text_setting("memory_mode"));
  vela_.config_file = line.find("vela-config").value_or(vela_.config_file);
  vela_.extra_arguments = line.all("vela-arg");
  vela_.measures_layers = line.has("report");
  if (const std::optional<std::string> goal = line.choice("vela-optimise", {"size", "speed"})) {
    vela_.optimise = *goal == "size" ? VelaOptions::Goal::Size : VelaOptions::Goal::Performance;
  }
  converter_.program = line.find("converter").value_or(converter_.program);
  converter_.extra_arguments = line.all("converter-arg");
  if (const std::optional<std::int64_t> seconds = line.count("vendor-timeout")) {
    constexpr std::int64_t kLongestWait = 1'000'000;
    vela_.timeout = converter_.timeout = std::chrono::seconds(std::min(*seconds, kLongestWait));
  }
}

BuiltPayload PayloadMaker::make(Bytes file, const Graph& graph, const VelaOptions& vela) const {
  BuiltPayload built{std::move(file)};
  try {
    if (kind_ == Payload::Vela) {
      VelaResult result = compile_with_vela(built.graph, graph, vela);
      return {built.graph, result.payload, std::move(result.compile_flags), result.figures, std::move(result.files)};
    }
    built.payload = kind_ == Payload::Vgf ? convert_to_vgf(built.graph, graph, converter_) : built.graph;
  } catch (const VendorRefusal& refusal) {
    built.refusal = refusal.message();
  }
  return built;
}

std::optional<std::string> PayloadMaker::build(Delegate& delegate) {
  const Bytes file = kind_ == Payload::Graph ? Bytes::joined(write_rwb({delegate.graph})) : write_tosa(delegate.graph);
  // Only a vendor's tool is slow enough to be worth hashing the weights for.
  const bool is_cached = kind_ == Payload::Vela || kind_ == Payload::Vgf;
  const BuiltPayload* built = is_cached && by_graph_.contains(file.text()) ? by_graph_.at(file.text()) : nullptr;
  if (built == nullptr) {
    built = &keep(make(file, delegate.graph, vela_));
    if (is_cached) by_graph_.emplace(built->graph.text(), built);
  }
  install(*built, delegate);
  return built->refusal;
}

void PayloadMaker::try_forms(std::vector<BuiltPayload::Form> forms, std::vector<const BuiltPayload*>& tried) {
  std::vector<BuiltPayload> fresh;
  for (BuiltPayload::Form& form : forms) {
    const Bytes file = write_tosa(form.graph);
    if (std::ranges::any_of(tried, [&](const BuiltPayload* each) { return each->graph.text() == file.text(); }) ||
        std::ranges::any_of(fresh, [&](const BuiltPayload& each) { return each.graph.text() == file.text(); }))
      continue;
    fresh.push_back({.graph = file, .form = std::make_shared<BuiltPayload::Form>(std::move(form))});
  }
  parallel_for(std::ssize(fresh), [&](std::int64_t i) {
    BuiltPayload& each = fresh[static_cast<std::size_t>(i)];
    const std::shared_ptr<const BuiltPayload::Form> form = each.form;
    try {
      each = make(each.graph, form->graph, vela_);
    } catch (const Error& failure) {
      // A form that Vela crashes on is only one that can't win.
      if (form->switches.empty()) throw;
      each.refusal = failure.message();
    }
    each.form = form;
  });
  for (BuiltPayload& each : fresh) tried.push_back(&keep(std::move(each)));
}

void PayloadMaker::choose_form(Delegate& delegate, const FormMaker& make_form) {
  if (kind_ != Payload::Vela || target_.tries.empty()) return;
  std::vector<BuiltPayload::Form> forms{{delegate.graph, {}}};
  for (const std::string& feature : target_.tries) {
    if (std::optional<Graph> graph = make_form({feature})) forms.push_back({std::move(*graph), {feature}});
  }
  std::vector<const BuiltPayload*> tried;
  try_forms(std::move(forms), tried);

  Switches helpful;
  for (const BuiltPayload* each : tried) {
    if (each != tried.front() && is_faster(each, tried.front())) helpful.push_back(each->form->switches.front());
  }
  if (std::optional<Graph> graph = helpful.size() > 1 ? make_form(helpful) : std::nullopt)
    try_forms({{std::move(*graph), helpful}}, tried);

  std::stable_sort(tried.begin(), tried.end(), is_faster);
  const BuiltPayload* best = tried.front();
  std::erase_if(tried, [](const BuiltPayload* each) { return each->refusal.has_value(); });
  rivals_[best] = std::move(tried);
  by_graph_.insert_or_assign(best->graph.text(), best);
  install(*best, delegate);
}

std::vector<const BuiltPayload*> PayloadMaker::forms_of(const Delegate& delegate) const {
  const auto found = rivals_.find(&of(delegate));
  return found == rivals_.end() ? std::vector{&of(delegate)} : found->second;
}

std::string PayloadMaker::describe_form(const Delegate& delegate) const {
  const std::shared_ptr<const BuiltPayload::Form>& form = of(delegate).form;
  if (!form) return "";
  return joined(form->switches, [&](const std::string& feature) {
    return (target_.capabilities.has(feature) ? "without " : "with ") + feature;
  });
}

const BuiltPayload& PayloadMaker::keep(BuiltPayload built) {
  const BuiltPayload& kept = built_.emplace_back(std::move(built));
  by_payload_.emplace(kept.payload.identity(), &kept);
  return kept;
}

const BuiltPayload& PayloadMaker::vary(const Delegate& delegate, const BuiltPayload& form, VelaOptions::Goal goal,
                                       std::optional<std::int64_t> cache_bytes) {
  VelaOptions options = vela_;
  options.optimise = goal;
  if (cache_bytes) options.extra_arguments.push_back(fmt::format("--arena-cache-size={}", *cache_bytes));
  BuiltPayload built = make(form.graph, delegate.graph, options);
  built.form = form.form;
  return keep(std::move(built));
}

void PayloadMaker::install(const BuiltPayload& built, Delegate& delegate) {
  delegate.payload = built.payload;
  if (built.form) delegate.graph = built.form->graph;
  for (CompileSpec& spec : delegate.compile_specs) {
    if (spec.key == "compile_flags" && built.figures) spec.value = built.compile_flags;
  }
}

const BuiltPayload& PayloadMaker::of(const Delegate& delegate) const {
  return *by_payload_.at(delegate.payload.identity());
}

std::optional<ToolVersion> PayloadMaker::tool() const {
  if (kind_ == Payload::Vela) return vela_version(vela_);
  return kind_ == Payload::Vgf ? std::optional(converter_version(converter_)) : std::nullopt;
}

std::vector<OutputFile> PayloadMaker::artifacts(const Program& program, const std::string& folder) const {
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) throw error("cannot make the folder: {}", failure.message()).in(folder);
  std::vector<OutputFile> files;
  for (std::size_t i = 0; i < program.delegates.size(); ++i) {
    const BuiltPayload& built = of(program.delegates[i]);
    const std::string stem = fmt::format("{}/delegate_{}", folder, i);
    files.push_back({stem + (kind_ == Payload::Graph ? ".rwb" : ".tosa"), {built.graph}});
    if (kind_ == Payload::Vgf) files.push_back({stem + ".vgf", {built.payload}});
    for (const VendorFile& file : built.vendor_files) files.push_back({stem + "_" + file.name, {file.content}});
  }
  return files;
}

}  // namespace rewrite
