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

/// Leaves out those that stand for none of the user's ops.
std::vector<std::pair<OriginId, Costs::Layer>> layers_with_origins(const Backend& backend, const Graph& graph,
                                                                   const Costs& costs) {
  std::vector<std::pair<OriginId, Costs::Layer>> layers;
  const std::vector<NodeId> nodes = backend.nodes_in_file(graph);
  for (const Costs::Layer& layer : costs.layers) {
    const OriginId origin = layer.op < nodes.size() ? graph.origin_id(nodes[layer.op]) : OriginId();
    if (origin) layers.emplace_back(origin, layer);
  }
  return layers;
}

}  // namespace

PayloadMaker::PayloadMaker(const Target& target, const BackendOptions& options, Settings settings)
    : target_(target), backend_(backend_for(target)), options_(options), settings_(std::move(settings)) {
  settings_.measures_layers = settings_.measures_layers || settings_.chooses_by_place;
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
    const Progress progress(settings_.progress, "building a delegate", 1);
    built = &keep(make(file, delegate.graph, verifies() ? real() : std::vector<Tensor>()));
    if (is_cached) by_graph_.emplace(built->graph.text(), built);
  }
  install(*built, delegate);
  return built->rejection;
}

void PayloadMaker::try_forms(std::vector<DelegateForm> forms, const std::vector<Tensor>& real,
                             std::vector<const BuiltPayload*>& tried) {
  std::vector<BuiltPayload> fresh;
  for (DelegateForm& form : forms) {
    const Bytes file = backend_.encode(form.graph);
    if (std::ranges::any_of(tried, [&](const BuiltPayload* each) { return each->graph.text() == file.text(); }) ||
        std::ranges::any_of(fresh, [&](const BuiltPayload& each) { return each.graph.text() == file.text(); }))
      continue;
    fresh.push_back({{}, file, {}, std::make_shared<DelegateForm>(std::move(form))});
  }
  Progress progress(settings_.progress, "comparing forms", fresh.size());
  parallel_for(std::ssize(fresh), [&](std::int64_t i) {
    BuiltPayload& each = fresh[static_cast<std::size_t>(i)];
    const std::shared_ptr<const DelegateForm> form = each.form;
    try {
      each = make(each.graph, form->graph, real);
    } catch (const Error& failure) {
      // A form that the tool crashes on is only one that can't win.
      if (form->switches.empty()) throw;
      each.rejection = {Rejection::Cause::Backend, failure.message()};
    }
    each.form = form;
    progress.step();
  });
  for (BuiltPayload& each : fresh) tried.push_back(&keep(std::move(each)));
}

LayerCycles PayloadMaker::cycles_by_layer(const Graph& graph, const Costs& costs) const {
  LayerCycles cycles;
  for (const auto& [origin, layer] : layers_with_origins(backend_, graph, costs)) cycles[origin] += layer.cycles;
  return cycles;
}

Switches PayloadMaker::best_by_place(std::span<const BuiltPayload* const> tried, std::size_t since) const {
  const auto measured = [&](const BuiltPayload* built) {
    return MeasuredForm{*built->form, cycles_by_layer(built->form->graph, *built->costs)};
  };
  if (!tried.front()->costs) return {};
  std::vector<MeasuredForm> others;
  for (const BuiltPayload* each : tried.subspan(since)) {
    if (each->costs) others.push_back(measured(each));
  }
  return best_in_each_place(measured(tried.front()), others);
}

void PayloadMaker::choose_form(Delegate& delegate, const RealInputs& real, const FormMaker& make_form) {
  if (!backend_.about.knows_costs || target_.tries.empty()) return;
  const std::vector<Tensor> inputs = verifies() ? real() : std::vector<Tensor>();
  std::vector<const BuiltPayload*> tried;
  const auto try_each = [&](std::vector<DelegateForm> forms, const std::vector<Switches>& more) {
    for (const Switches& switches : more) {
      if (std::optional<DelegateForm> form = switches.empty() ? std::nullopt : make_form(switches))
        forms.push_back(std::move(*form));
    }
    try_forms(std::move(forms), inputs, tried);
  };
  std::vector<Switches> singles;
  singles.reserve(target_.tries.size());
  for (const std::string& feature : target_.tries) singles.push_back({{feature}});
  // Only the choice by place needs to know where the usual form's rules applied.
  const std::optional<DelegateForm> traced = settings_.chooses_by_place ? make_form({}) : std::nullopt;
  try_each({traced.value_or(DelegateForm{delegate.graph})}, singles);

  Switches helpful;
  for (const BuiltPayload* each : tried) {
    if (is_faster(each, tried.front())) helpful.push_back(each->form->switches.front());
  }
  if (helpful.size() == 1) helpful.clear();  // that form is built already
  try_each({}, {helpful, settings_.chooses_by_place ? best_by_place(tried, 1) : Switches()});
  // A place may have gained only beside one that is now left as it was.
  if (settings_.chooses_by_place) try_each({}, {best_by_place(tried, tried.size() - 1)});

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
  const std::shared_ptr<const DelegateForm>& form = of(delegate).form;
  if (!form) return "";
  return joined(form->switches, [&](const Switch& each) {
    return (target_.capabilities.has(each.feature) ? "without " : "with ") + each.feature +
           (each.places.empty() ? "" : " in " + counted(each.places.size(), "place"));
  });
}

const BuiltPayload& PayloadMaker::keep(BuiltPayload built) {
  const BuiltPayload& kept = built_.emplace_back(std::move(built));
  by_payload_.emplace(kept.payload.identity(), &kept);
  return kept;
}

const BuiltPayload& PayloadMaker::vary(const Delegate& delegate, const BuiltPayload& form, const Aim& aim) {
  const Progress progress(settings_.progress, "fitting a delegate in memory", 1);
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
    for (const auto& [origin, layer] : layers_with_origins(backend_, delegate.graph, *built->costs)) {
      price.layer_cycles[origin] += layer.cycles;
      price.layer_sram_bytes[origin] = std::max(price.layer_sram_bytes.get(origin), layer.sram_bytes);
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
