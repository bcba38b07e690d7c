#include "passes/pipeline.hpp"

#include <algorithm>
#include <set>

#include "ir/order.hpp"
#include "ir/regions.hpp"
#include "passes/calls.hpp"
#include "passes/control_flow.hpp"
#include "passes/idioms.hpp"
#include "passes/integer_host.hpp"
#include "passes/lowering.hpp"
#include "passes/merge_duplicates.hpp"
#include "passes/objections.hpp"
#include "passes/search.hpp"
#include "passes/source_facts.hpp"
#include "patterns/engine/interpreter.hpp"

namespace rewrite {
namespace {

Capabilities capabilities_for(const Target& target, const CompileOptions& options) {
  Capabilities capabilities = target.capabilities;
  if (options.optimize) capabilities.features.emplace("optimize");
  if (options.quantize) capabilities.features.emplace("quantizing");
  if (options.quantize == Scheme::A16W8) capabilities.features.emplace("a16w8");
  if (options.per_tensor) capabilities.features.emplace("per_tensor");
  return capabilities;
}

/// Merging duplicates can make rules match, as in `x - x`, so they get another turn if it did anything.
void simplify(Graph& graph, const Engine& engine, std::initializer_list<Phase> phases, const DriverOptions& how = {}) {
  const RuleSet rules = engine.rules(phases);
  apply_rules(graph, rules, engine, how);
  if (merge_duplicates(graph) > 0 && apply_rules(graph, rules, engine, how) > 0) merge_duplicates(graph);
}

/// Rules for the pieces of an idiom come first. What is found takes in its neighbours once the views between have
/// folded.
void canonicalize(Graph& graph, const Engine& engine, const Target& target, const CompileOptions& options) {
  const bool finds_all =
      target.vocabulary == TargetVocabulary::Host && !options.quantize && options.last_phase < Phase::Lower;
  simplify(graph, engine, {Phase::Canonicalize});
  for (int round = 0; round < 2 && find_idioms(graph, engine, finds_all) > 0; ++round)
    simplify(graph, engine, {Phase::Canonicalize});
  close_regions(graph);
  replace_regions(graph, [&](Graph region) {
    canonicalize(region, engine, target, options);
    return region;
  });
  if (resolve_control_flow(graph)) canonicalize(graph, engine, target, options);
}

void lower_nodes_for_host(Graph& graph, const Target& host, const Engine& engine) {
  static const OpDef& delegate_call = builtin_op("delegate");
  if (has_integer_kernels(host)) lay_out_for_host(graph, host, engine);
  Lowerer lowerer(host, engine);
  const std::vector<NodeId> order = topological_order(graph);
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    const OpDef& op = graph.op(*node);
    if (!graph.is_live(*node) || op.has(Trait::Pinned) || op.has(Trait::HasRegions) || &op == &delegate_call) continue;
    if (const std::optional<Rejection> why = lowerer.lower_in_place(graph, *node)) {
      const Error failure = error("{} can't run on the host: {}", describe(graph, *node), why->reason);
      throw why->span.file != nullptr ? failure.with_note("see " + why->span.place()) : failure;
    }
  }
}

/// The figure of the whole stands, and gains the layers of a region and what was done to them.
void add_remedies_of_part(Accuracy& whole, const Accuracy& part) {
  std::ranges::copy(part.layers, std::back_inserter(whole.layers));
  std::ranges::copy(part.widened, std::back_inserter(whole.widened));
  std::ranges::copy(part.remedies.grouped, std::back_inserter(whole.remedies.grouped));
  Terms& terms = whole.remedies.terms;
  terms.has_coarse_tables = terms.has_coarse_tables || part.remedies.terms.has_coarse_tables;
  terms.sram_bytes = std::max(terms.sram_bytes, part.remedies.terms.sram_bytes);
}

/// The steps that depend on the target and the level, for a graph of core ops.
class Pipeline {
 public:
  Pipeline(const Library& library, const Target& target, const SourceFacts& facts, const CompileOptions& options)
      : target_(target),
        facts_(facts),
        options_(options),
        engine_{library, capabilities_for(target, options), options.watcher} {}

  /// Unless it `assembles`, a partitioned program is left empty.
  [[nodiscard]] Compiled place(Graph graph, bool assembles = true) const {
    const PrecisionPlan plan(graph, options_.precision.modules);
    std::vector<Diagnostic> warnings;
    std::optional<Accuracy> accuracy = runs(Phase::Annotate) ? quantize_chosen(graph, plan, warnings) : std::nullopt;
    if (!accuracy && runs(Phase::Decompose)) apply_throughout(graph, [&](Graph& each) { decompose(each); });
    const Terms terms = accuracy ? accuracy->remedies.terms : Terms();
    Compiled compiled = on(terms).place_quantized(std::move(graph), plan, assembles);
    if (terms.sram_bytes && options_.price) (void)options_.price(compiled.program, terms.sram_bytes);
    compiled.accuracy = std::move(accuracy);
    compiled.warnings = std::move(warnings);
    return compiled;
  }

 private:
  [[nodiscard]] bool runs(Phase phase) const { return phase <= options_.last_phase; }
  [[nodiscard]] Pipeline on(const Terms& terms) const {
    Pipeline changed = *this;
    if (terms.has_coarse_tables) changed.engine_.capabilities.features.emplace("coarse_tables");
    return changed;
  }
  void decompose(Graph& graph) const { simplify(graph, engine_, {Phase::Decompose, Phase::Canonicalize}); }

  /// The same steps for a region, which has no ports, state or samples of the model's.
  [[nodiscard]] Pipeline for_region() const {
    Pipeline inner = *this;
    inner.options_.ports = {};
    inner.options_.sample = {};
    inner.options_.validation = {};
    inner.options_.state = {};
    inner.options_.may_use_host = false;
    inner.options_.precision.max_loss_db.reset();
    inner.options_.bytes_to_save.reset();
    return inner;
  }

  /// Between quantized neighbours, rules would find a way to compute even a float layer in integers.
  [[nodiscard]] bool stays_float(const Graph& graph, NodeId node, const PrecisionPlan& plan) const {
    return target_.is_integer_only() && plan.keeps_float(graph.origin_id(node));
  }

  [[nodiscard]] bool can_put(DType dtype) const {
    Graph trial;
    const NodeId put = trial.add(
        builtin_op("put"), {trial.add_input("x", Type(dtype, {4, 4})), trial.add_input("at", Type(DType::I32, {1})),
                            trial.add_input("row", Type(dtype, {1, 4})), 0});
    trial.add_output(trial.result(put));
    return std::holds_alternative<Fragment>(Lowerer(target_, engine_).lower_beside(trial, put));
  }

  [[nodiscard]] Compiled place_quantized(Graph graph, const PrecisionPlan& plan, bool assembles,
                                         std::size_t first_delegate = 0) const {
    const DriverOptions sparing{
        .accept = [&](const Rewrite& rewrite) { return !stays_float(graph, rewrite.node, plan); }};
    const bool delegates = target_.vocabulary != TargetVocabulary::Host;
    const auto prepare = [&] {
      if ((delegates || has_integer_kernels(target_)) && runs(Phase::Prepare))
        simplify(graph, engine_, {Phase::Prepare, Phase::Canonicalize}, sparing);
    };
    prepare();
    Compiled compiled{.ports = arrange_ports(graph, options_.ports), .state = options_.state};
    const bool recodes_state = runs(Phase::Lower) && keep_state_as_codes(graph, compiled.state);
    if (options_.ports.changes_anything() || recodes_state) prepare();
    close_regions(graph);
    if (!delegates || !runs(Phase::Lower)) {
      compiled.program.main = std::move(graph);
      return compiled;
    }
    // Without a program there is no other graph to find the regions in.
    Graph outer = assembles || nodes_with_regions(graph).empty() ? Graph() : graph;
    split(std::move(graph), plan, assembles, first_delegate, compiled);
    place_regions(assembles ? compiled.program.main : outer, plan, assembles, first_delegate, compiled);
    return compiled;
  }

  void split(Graph graph, const PrecisionPlan& plan, bool assembles, std::size_t first_delegate,
             Compiled& compiled) const {
    const OriginId state_writes = separate_state_writes(graph, [&](DType dtype) { return can_put(dtype); });
    const Graph origins = Graph::related_to(graph);
    const auto is_hosts = [&](OriginId origin) {
      return (origin && origin == state_writes) || is_stepping(origins, origin);
    };
    const auto is_judged = [&](const Graph& placed, NodeId node) {
      return !options_.optimize && facts_.is_as_written(placed, node);
    };
    const auto veto = [&](const Graph& placed, NodeId node) -> std::optional<Rejection> {
      if (placed.op(node).has(Trait::HasRegions) || is_hosts(placed.origin_id(node)))
        return Rejection{Rejection::Cause::Idle, "that is the host's work"};
      const NodeId subject = subject_of(placed, node);
      if (!stays_float(placed, subject, plan)) return std::nullopt;
      return Rejection{Rejection::Cause::Asked,
                       fmt::format("you asked for it with --precision {}=float, and {} runs only integers",
                                   plan.choice_for(placed.origin_id(subject))->pattern, target_.name)};
    };
    const std::vector<Input> inputs = graph.inputs();
    const auto sample = [&] {
      return options_.sample ? as_passed(compiled.ports, inputs, options_.sample()) : std::vector<Tensor>();
    };
    Partitioned parts = partition(std::move(graph), target_, engine_,
                                  {is_judged, options_.last_phase, options_.build_payload, veto, options_.choose_form,
                                   assembles, options_.early_cleanups, sample, first_delegate});
    std::erase_if(parts.host_ops,
                  [&](const HostOp& each) { return each.op == &engine_.op("remix_on_host") || is_hosts(each.origin); });
    compiled.program = std::move(parts.program);
    compiled.host_ops = std::move(parts.host_ops);
    compiled.repairs = std::move(parts.repairs);
  }

  /// Their delegates follow those of the graph around them.
  void place_regions(Graph& outer, const PrecisionPlan& plan, bool assembles, std::size_t first_delegate,
                     Compiled& compiled) const {
    std::vector<Delegate>& delegates = compiled.program.delegates;
    replace_regions(outer, [&](const Graph& region) {
      if (is_bookkeeping(region)) return region;
      Compiled inner = for_region().place_quantized(region, plan, assembles, first_delegate + delegates.size());
      std::ranges::move(inner.program.delegates, std::back_inserter(delegates));
      std::ranges::move(inner.host_ops, std::back_inserter(compiled.host_ops));
      std::ranges::move(inner.repairs, std::back_inserter(compiled.repairs));
      return assembles ? inner.program.main : region;
    });
  }

  /// In the form that the descriptor gives, since trying others would take as long again for each.
  [[nodiscard]] Price price_of(const Graph& quantized, const Terms& terms, const PrecisionPlan& plan) const {
    CompileOptions options = options_;
    options.watcher = nullptr;
    options.choose_form = {};
    options.last_phase = options_.price ? Phase::Workaround : Phase::Legalize;
    Compiled compiled = Pipeline(engine_.library, target_, facts_, options)
                            .on(terms)
                            .place_quantized(quantized, plan, bool(options_.price));
    Price price = options_.price ? options_.price(compiled.program, terms.sram_bytes) : Price();
    for (const HostOp& op : compiled.host_ops) price.on_host.push_back(op.origin);
    return price;
  }

  /// Each is quantized like a model of its own, on what it is given while the model's samples run.
  std::vector<Accuracy> quantize_regions(Graph& graph, const Samples& samples, const PrecisionPlan& plan,
                                         std::vector<Diagnostic>& warnings) const {
    const std::map<const Graph*, RegionSamples> given = samples_of_regions(graph, samples);
    for (const NodeId node : nodes_with_regions(graph)) {
      const auto is_missed = [&](const Graph* region) {
        return !is_bookkeeping(*region) && !given.at(region).is_reached;
      };
      if (std::ranges::none_of(regions_of(graph, node), is_missed)) continue;
      warnings.push_back(Diagnostic::warning(
          fmt::format("no calibration sample takes one of the ways through {}", describe(graph, node)),
          "its scales come from inputs that it may never get, so add samples that take it"));
    }
    std::vector<Accuracy> figures;
    replace_regions(graph, [&](const Graph& region) {
      Graph quantized = region;
      if (is_bookkeeping(region)) {
        decompose(quantized);
        return quantized;
      }
      Pipeline inner = for_region();
      inner.options_.calibration = [&] { return given.at(&region).samples; };
      figures.push_back(*inner.quantize_chosen(quantized, plan, warnings));
      return quantized;
    });
    return figures;
  }

  std::optional<Accuracy> quantize_chosen(Graph& graph, const PrecisionPlan& plan,
                                          std::vector<Diagnostic>& warnings) const {
    const bool takes_mixed =
        options_.optimize && facts_.has_mixed_arithmetic() && (options_.quantize || target_.is_integer_only());
    if (!options_.quantize && !takes_mixed) return std::nullopt;
    const Samples samples = in_sequence(graph, options_.calibration());
    const std::optional<Graph> exact = nodes_with_regions(graph).empty() ? std::nullopt : std::optional(graph);
    const std::vector<Accuracy> of_regions = quantize_regions(graph, samples, plan, warnings);

    QuantizerOptions quantizer = options_.quantizer;
    for (const auto& [name, coding] : options_.state) {
      if (coding) quantizer.input_grids.emplace(name, *coding);
    }
    Engine quantizing = engine_;
    quantizing.capabilities.features.emplace("quantizing");
    const auto selects = [&](const Graph& form, NodeId node) {
      // What crosses the edges of a loop is rounded inside it.
      if (is_stepping(form, form.origin_id(node)) || form.op(node).name == "flow.while") return false;
      return facts_.is_mixed_arithmetic(form, node) ? takes_mixed : options_.quantize.has_value();
    };
    Accuracy accuracy = quantize_and_measure(
        graph, {quantizing, plan, options_.precision, options_.ports, samples, options_.validation, quantizer, selects,
                [&](Graph& form) {
                  fix_port_grids(form, options_.ports, options_.quantize == Scheme::A16W8 ? DType::I16 : DType::I8);
                  decompose(form);
                },
                [&](const Graph& form, const Terms& terms) { return price_of(form, terms, plan); },
                options_.tries_remedies && options_.quantize, options_.may_use_host && !options_.ports.has_codes(),
                options_.measures_layers, exact ? &*exact : nullptr, options_.bytes_to_save});
    for (const Accuracy& part : of_regions) add_remedies_of_part(accuracy, part);
    return accuracy;
  }

  const Target& target_;
  const SourceFacts& facts_;
  CompileOptions options_;
  Engine engine_;
};

/// Finds out by trying. Where ops go doesn't depend on the scales, so one sample will do, or made-up inputs.
/// The vendor's compiler is not asked again, so its refusals stand.
void note_what_o2_would_delegate(Compiled& compiled, Graph graph, const Library& library, const Target& target,
                                 const SourceFacts& facts, const CompileOptions& given) {
  CompileOptions options{
      .optimize = true, .quantize = given.quantize, .per_tensor = given.per_tensor, .last_phase = Phase::Legalize};
  options.precision.modules = given.precision.modules;
  options.ports = given.ports;
  options.quantizer.method = RangeMethod::MinMax;
  options.tries_remedies = false;
  const std::vector<Type> input_types = graph.input_types();
  options.calibration = [&] {
    if (given.quantize) return Samples{1, given.calibration().at};
    std::vector<Tensor> ones;
    ones.reserve(input_types.size());
    for (const Type type : input_types) ones.push_back(Tensor::filled(type, is_float(type.dtype()) ? 1 : 0));
    return Samples{1, [ones](std::size_t) { return ones; }};
  };
  try {
    const Compiled tried = Pipeline(library, target, facts, options).place(std::move(graph));
    // An op that no reason keeps there may still be on the host, as a view is between two others that are.
    std::set<OriginId> stay;
    for (const Graph* main : with_all_regions(tried.program.main)) {
      for (const NodeId node : topological_order(*main)) {
        const OpDef& op = main->op(node);
        if (!main->operands(node).empty() && !op.has(Trait::Quantizes) && !op.has(Trait::Dequantizes) &&
            op.name != "cast")
          stay.insert(main->origin_id(node));
      }
    }
    for (const HostOp& op : tried.host_ops) stay.insert(op.origin);
    for (HostOp& op : compiled.host_ops) {
      op.o2_would_delegate =
          !stay.contains(op.origin) && !tried.program.delegates.empty() && op.why.cause != Rejection::Cause::Backend;
    }
  } catch (const Error&) {
    return;  // then -O2 is nothing to recommend
  }
}

}  // namespace

void lower_for_host(Graph& graph, const Library& library, const Target& host, const CompileOptions& options) {
  const Engine engine{library, capabilities_for(host, options), options.watcher};
  apply_throughout(graph, [&](Graph& each) { lower_nodes_for_host(each, host, engine); });
}

Compiled compile(Graph graph, const Library& library, const Target& target, const Target& host,
                 const CompileOptions& given) {
  check_scheme(target, given);
  CompileOptions options = given;
  std::optional<Samples> samples;
  options.calibration = [&] { return samples ? *samples : samples.emplace(given.calibration()); };
  const Engine engine{library, capabilities_for(target, options), options.watcher};

  apply_throughout(graph, [&](Graph& each) {
    if (options.last_phase >= Phase::Lower || options.quantize) give_every_node_an_origin(each);
    import_ops(each, engine);
  });
  const SourceFacts facts(graph);
  if (options.last_phase >= Phase::Canonicalize) canonicalize(graph, engine, target, options);
  if (options.last_phase >= Phase::Lower && target.is_integer_only() && !options.quantize)
    refuse_float_layers(graph, target);

  const bool may_recommend_o2 =
      !options.optimize && options.last_phase == Phase::Host && target.vocabulary != TargetVocabulary::Host;
  const IdMap<OriginId, Work> work =
      options.last_phase == Phase::Host ? work_by_origin(graph) : IdMap<OriginId, Work>();
  Graph kept = may_recommend_o2 ? graph : Graph();
  Compiled compiled = Pipeline(library, target, facts, options).place(std::move(graph));
  if (may_recommend_o2 && !compiled.host_ops.empty())
    note_what_o2_would_delegate(compiled, std::move(kept), library, target, facts, options);
  if (options.last_phase == Phase::Host) compiled.work = share_work(work, compiled.program, compiled.host_ops);
  add_warnings(compiled, target, options);
  if (options.last_phase == Phase::Host) {
    if (host.capabilities.has("loops") || (!compiled.program.delegates.empty() && !compiled.host_ops.empty()))
      compiled.host_graph = std::make_shared<const Graph>(compiled.program.main);
    lower_for_host(compiled.program.main, library, host, options);
  }
  return compiled;
}

}  // namespace rewrite
