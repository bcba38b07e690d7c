#include "driver/payloads.hpp"

#include <algorithm>

#include <range/v3/view/enumerate.hpp>

#include "backends/table.hpp"
#include "ir/support/os/parallel.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

bool is_faster(const BuiltPayload* a, const BuiltPayload* b) {
  if (!a->costs || !b->costs) return a->costs.has_value();
  return std::pair(a->costs->cycles, a->costs->scratch_bytes + a->costs->fast_scratch_bytes) <
         std::pair(b->costs->cycles, b->costs->scratch_bytes + b->costs->fast_scratch_bytes);
}

}  // namespace

PayloadMaker::PayloadMaker(const Target& target, const BackendOptions& options, Settings settings)
    : target_(target), backend_(backend_for(target)), options_(options), settings_(settings) {
  check_backend_options(target, options);
}

BuiltPayload PayloadMaker::make(const Bytes& file, const Graph& graph, const std::vector<Tensor>& real,
                                const Aim& aim) const {
  // A vendor's tool leaves a core free, on which the graph can run meanwhile.
  std::variant<Built, Rejection> outcome;
  std::vector<Trial> trials;
  parallel_for(verifies() ? 2 : 1, [&](std::int64_t task) {
    if (task == 0) {
      outcome = backend_.build({target_, options_, graph, file, aim, settings_.measures_layers});
    } else {
      trials = trials_for(graph, real);
    }
  });
  Built* built = std::get_if<Built>(&outcome);
  if (built == nullptr) return {{}, file, std::get<Rejection>(std::move(outcome))};
  Verdict verdict = verifies() ? judge_payload(backend_, built->payload, graph, trials) : Verdict();
  if (verdict.kind != Verdict::Kind::Wrong) return {std::move(*built), file, {}, {}, real, std::move(verdict)};
  return {{},
          file,
          Rejection{Rejection::Cause::Backend,
                    fmt::format("{} compiles it wrongly: {}", tool().value_or(ToolVersion{"the backend"}).name,
                                verdict.detail)}};
}

std::optional<Rejection> PayloadMaker::build(Delegate& delegate, const RealInputs& real) {
  const Bytes file = backend_.encode(delegate.graph);
  // Only a vendor's tool is slow enough to be worth hashing the weights for.
  const bool is_cached = backend_.about.runs_tool;
  const BuiltPayload* built = is_cached && by_graph_.contains(file.text()) ? by_graph_.at(file.text()) : nullptr;
  if (built == nullptr) {
    built = &keep(make(file, delegate.graph, verifies() ? real() : std::vector<Tensor>()));
    if (is_cached) by_graph_.emplace(built->graph.text(), built);
  }
  install(*built, delegate);
  return built->rejection;
}

void PayloadMaker::try_forms(std::vector<BuiltPayload::Alternative> forms, const std::vector<Tensor>& real,
                             std::vector<const BuiltPayload*>& tried) {
  std::vector<BuiltPayload> fresh;
  for (BuiltPayload::Alternative& form : forms) {
    const Bytes file = backend_.encode(form.graph);
    if (std::ranges::any_of(tried, [&](const BuiltPayload* each) { return each->graph.text() == file.text(); }) ||
        std::ranges::any_of(fresh, [&](const BuiltPayload& each) { return each.graph.text() == file.text(); }))
      continue;
    fresh.push_back({{}, file, {}, std::make_shared<BuiltPayload::Alternative>(std::move(form))});
  }
  parallel_for(std::ssize(fresh), [&](std::int64_t i) {
    BuiltPayload& each = fresh[static_cast<std::size_t>(i)];
    const std::shared_ptr<const BuiltPayload::Alternative> form = each.form;
    try {
      each = make(each.graph, form->graph, real);
    } catch (const Error& failure) {
      // A form that the tool crashes on is only one that can't win.
      if (form->switches.empty()) throw;
      each.rejection = {Rejection::Cause::Backend, failure.message()};
    }
    each.form = form;
  });
  for (BuiltPayload& each : fresh) tried.push_back(&keep(std::move(each)));
}

void PayloadMaker::choose_form(Delegate& delegate, const RealInputs& real, const FormMaker& make_form) {
  if (!backend_.about.knows_costs || target_.tries.empty()) return;
  std::vector<BuiltPayload::Alternative> forms{{delegate.graph, {}}};
  for (const std::string& feature : target_.tries) {
    if (std::optional<Graph> graph = make_form({feature})) forms.push_back({std::move(*graph), {feature}});
  }
  const std::vector<Tensor> inputs = verifies() ? real() : std::vector<Tensor>();
  std::vector<const BuiltPayload*> tried;
  try_forms(std::move(forms), inputs, tried);

  Switches helpful;
  for (const BuiltPayload* each : tried) {
    if (each != tried.front() && is_faster(each, tried.front())) helpful.push_back(each->form->switches.front());
  }
  if (std::optional<Graph> graph = helpful.size() > 1 ? make_form(helpful) : std::nullopt)
    try_forms({{std::move(*graph), helpful}}, inputs, tried);

  std::stable_sort(tried.begin(), tried.end(), is_faster);
  const BuiltPayload* best = tried.front();
  std::erase_if(tried, [](const BuiltPayload* each) { return each->rejection.has_value(); });
  rivals_[best] = std::move(tried);
  by_graph_.insert_or_assign(best->graph.text(), best);
  install(*best, delegate);
}

std::vector<const BuiltPayload*> PayloadMaker::forms_of(const Delegate& delegate) const {
  const auto found = rivals_.find(&of(delegate));
  return found == rivals_.end() ? std::vector{&of(delegate)} : found->second;
}

std::string PayloadMaker::describe_form(const Delegate& delegate) const {
  const std::shared_ptr<const BuiltPayload::Alternative>& form = of(delegate).form;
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

const BuiltPayload& PayloadMaker::vary(const Delegate& delegate, const BuiltPayload& form, const Aim& aim) {
  BuiltPayload built = make(form.graph, form.form ? form.form->graph : delegate.graph, form.real_inputs, aim);
  built.form = form.form;
  return keep(std::move(built));
}

void PayloadMaker::install(const BuiltPayload& built, Delegate& delegate) {
  delegate.payload = built.payload;
  if (built.form) delegate.graph = built.form->graph;
  for (CompileSpec& spec : delegate.compile_specs) {
    const auto given = std::ranges::find(built.specs, spec.key, &CompileSpec::key);
    if (given != built.specs.end()) spec.value = given->value;
  }
}

const BuiltPayload& PayloadMaker::of(const Delegate& delegate) const {
  return *by_payload_.at(delegate.payload.identity());
}

Price PayloadMaker::price_of(Program& program, std::optional<std::int64_t> sram_bytes) {
  const auto sram_of = [](const BuiltPayload& built) {
    return built.costs->scratch_bytes + built.costs->fast_scratch_bytes;
  };
  Price price;
  for (Delegate& delegate : program.delegates) {
    const BuiltPayload* built = &of(delegate);
    if (!built->costs) return {};
    if (sram_bytes && sram_of(*built) > *sram_bytes) {
      const BuiltPayload*& leaner = leaner_[{built, *sram_bytes}];
      if (leaner == nullptr) {
        // A tool may overshoot the size that it is given, and doesn't say so.
        leaner = &vary(delegate, *built, {Aim::Goal::Speed, sram_bytes});
        if (leaner->rejection || sram_of(*leaner) > *sram_bytes) leaner = &vary(delegate, *built, {Aim::Goal::Size});
      }
      if (!leaner->rejection && sram_of(*leaner) < sram_of(*built)) install(*(built = leaner), delegate);
    }
    price.payload_bytes += std::ssize(built->payload);
    price.cycles = price.cycles.value_or(0) + built->costs->cycles;
    const std::vector<NodeId> nodes = backend_.nodes_in_file(delegate.graph);
    for (const Costs::Layer& layer : built->costs->layers) {
      const OriginId origin = layer.op < nodes.size() ? delegate.graph.origin_id(nodes[layer.op]) : OriginId();
      if (origin) price.layer_cycles[origin] += layer.cycles;
    }
    price.sram_bytes = std::max(price.sram_bytes, sram_of(*built));
  }
  return price;
}

ChipSetup PayloadMaker::setup(const Program& program) const {
  ChipSetup setup;
  for (const Delegate& delegate : program.delegates) {
    // They differ only in whether they use the fast scratch.
    if (const std::optional<Costs>& costs = of(delegate).costs; costs && setup.fast_scratch_memory.empty())
      setup = costs->setup;
  }
  return setup;
}

std::vector<Diagnostic> PayloadMaker::warnings(const Program& program) const {
  std::vector<Diagnostic> all;
  for (const auto& [index, delegate] : ranges::views::enumerate(program.delegates)) {
    const BuiltPayload& built = of(delegate);
    for (const Diagnostic& warning : built.warnings) {
      if (std::ranges::count(all, warning.message, &Diagnostic::message) == 0) all.push_back(warning);
    }
    if (built.verdict.kind == Verdict::Kind::Unknown) {
      all.push_back(
          Diagnostic::warning(fmt::format("delegate {} could not be verified: {}", index, built.verdict.detail),
                              fmt::format("a newer {} may use what we don't know yet; test this program on the chip",
                                          tool().value_or(ToolVersion{"tool"}).name)));
    }
  }
  return all;
}

std::vector<OutputFile> PayloadMaker::artifacts(const Program& program, const std::string& folder) const {
  std::vector<OutputFile> files;
  for (const auto& [index, delegate] : ranges::views::enumerate(program.delegates)) {
    const BuiltPayload& built = of(delegate);
    const std::string stem = fmt::format("{}/delegate_{}", folder, index);
    files.push_back({stem + std::string(backend_.graph_extension()), {built.graph}});
    for (const Artifact& artifact : built.artifacts) files.push_back({stem + artifact.suffix, {artifact.content}});
  }
  return files;
}

}  // namespace rewrite
