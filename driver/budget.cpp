#include "driver/budget.hpp"

#include <deque>

#include "driver/delegate_ways.hpp"
#include "ir/order.hpp"
#include "ir/support/checked.hpp"
#include "passes/branch_order.hpp"

namespace rewrite {
namespace {

constexpr std::int64_t kKibibyte = 1024;

struct LivePeak {
  std::int64_t bytes = -1;
  NodeId node;
};

/// Where the most bytes are live. A widened value is left out, since an accelerator doesn't store it.
LivePeak peak_of(const Graph& graph) {
  const std::vector<NodeId> order = topological_order(graph);
  const auto stored_bytes = [&](ValueId value) {
    return graph.constant(value) != nullptr || is_accumulator(graph, value) ? 0 : graph.type(value).bytes();
  };
  IdMap<ValueId, std::uint32_t> reads_left;
  for (const NodeId node : order) {
    for (const ValueId operand : graph.operands(node)) ++reads_left[operand];
  }
  std::int64_t live = 0;
  LivePeak peak{-1, order.empty() ? NodeId() : order.front()};
  for (const NodeId node : order) {
    for (const ValueId value : graph.results(node)) live += stored_bytes(value);
    if (!graph.op(node).has(Trait::Structural) && live > peak.bytes) peak = {live, node};
    for (const ValueId operand : graph.operands(node)) live -= --reads_left[operand] == 0 ? stored_bytes(operand) : 0;
  }
  return peak;
}

/// The backend knows best, since it fuses layers and runs some in strips. With fast scratch, its figures are of that.
NodeId hungriest_layer(const Graph& graph, const BuiltPayload& built, const Backend& backend) {
  const std::vector<Costs::Layer>& layers = built.costs->layers;
  const auto most = std::ranges::max_element(layers, {}, &Costs::Layer::sram_bytes);
  if (most == layers.end() || most->sram_bytes == 0 || built.costs->fast_scratch_bytes > 0) return peak_of(graph).node;
  const std::vector<NodeId> nodes = backend.nodes_in_file(graph);
  return most->op < nodes.size() && graph.origin(nodes[most->op]) != nullptr ? nodes[most->op] : peak_of(graph).node;
}

/// The delegate that needs the most memory, in the way to compile it that needs the least.
struct Hungriest {
  const CompiledMethod* method;
  const Delegate* delegate = nullptr;
  const BuiltPayload* built = nullptr;
};

/// The largest part of the memory comes first.
std::vector<std::string> blame_for_peak(std::span<const CompiledMethod> methods, const Hungriest& hungriest,
                                        const Footprint& needed, const Backend& backend) {
  const Graph* main = nullptr;
  LivePeak peak;
  for (const CompiledMethod& method : methods) {
    const LivePeak own = peak_of(method.compiled.program.main);
    if (main != nullptr && own.bytes <= peak.bytes) continue;
    main = &method.compiled.program.main;
    peak = own;
  }
  if (!peak.node) return {};
  const OpDef& op = main->op(peak.node);
  const bool is_edge =
      op.has(Trait::Quantizes) || op.has(Trait::Dequantizes) || op.has(Trait::Structural) || op.name == "delegate";
  std::vector<std::string> notes{is_edge ? "in the arena, the most is live where tensors enter or leave a delegate"
                                         : "in the arena, the most is live at " + describe(*main, peak.node)};
  if (hungriest.delegate == nullptr) return notes;
  const Graph& graph = hungriest.built->form ? hungriest.built->form->graph : hungriest.delegate->graph;
  const bool is_larger = needed.scratch_bytes + needed.fast_scratch_bytes >= needed.arena_bytes;
  notes.insert(
      is_larger ? notes.begin() : notes.end(),
      "in the scratch, the most is live at " + describe(graph, hungriest_layer(graph, *hungriest.built, backend)));
  return notes;
}

Error too_little_ram(const Compiled& compiled, const Footprint& needed, const std::vector<std::string>& blame,
                     std::int64_t budget) {
  const auto is_converted = [](const Port& port) { return port.coding && is_float(port.type.dtype()); };
  const bool converts = std::any_of(compiled.ports.inputs.begin(), compiled.ports.inputs.end(), is_converted);
  std::string parts = needed.temporary_bytes > needed.scratch_bytes
                          ? fmt::format("{} of temporary memory for a kernel", needed.temporary_bytes)
                          : fmt::format("{} of scratch for the accelerator", needed.scratch_bytes);
  if (needed.fast_scratch_bytes > 0) parts += fmt::format(", {} of fast scratch", needed.fast_scratch_bytes);
  const std::string overlap =
      needed.overlap_bytes > 0 ? fmt::format(", which overlap by {}", needed.overlap_bytes) : "";
  Error failure =
      error("the program needs {} bytes of RAM, but --sram allows {}", needed.ram_bytes(), budget)
          .with_note(fmt::format("that is {} and {} of arena for the host{}", parts, needed.arena_bytes, overlap));
  for (const std::string& note : blame) failure = failure.with_note(note);
  return failure.with_help(fmt::format("the smallest size that works is --sram {}{}", as_option(needed.ram_bytes()),
                                       converts ? "; --io int8 would shrink the arena" : ""));
}

class BudgetFitter {
 public:
  BudgetFitter(const BoardJob& job, const ImageWriter& write)
      : job_(job), write_(write), ram_(job.request.budget.sram.value_or(INT64_MAX)) {
    for (CompiledMethod& method : job.methods) {
      for (Delegate& delegate : method.compiled.program.delegates)
        ways_.emplace_back(delegate, job.payloads, job.target, job.library);
    }
  }

  /// `first` is the size with the payloads that the delegates came with.
  Image run(Footprint first) {
    // Where the host's tensors lie in the scratch, what they need beyond it depends on the payloads.
    Footprint host{first.beyond_scratch(), first.temporary_bytes};
    if (first.ram_bytes() > ram_) {
      const Footprint leanest = make_room();
      if (is_tight_) first = write_with([](const DelegateWays& ways) { return &ways.first(); }).footprint;
      host.arena_bytes = std::min(first.beyond_scratch(), leanest.beyond_scratch());
    }
    std::map<const DelegateWays*, Payloads> choices;
    for (DelegateWays& ways : ways_) choices[&ways] = ways.within(host, ram_);

    const auto choose = [&](const auto& measure) {
      // Each fits by itself, but one delegate may need the most scratch and another the most fast scratch, and the
      // host may need more beside some than beside others.
      for (std::map<const DelegateWays*, Payloads> left = choices;;) {
        Image image = write_with([&](const DelegateWays& ways) { return least(left.at(&ways), measure); });
        if (image.footprint.ram_bytes() <= ram_ || !drop_hungriest(left)) return image;
      }
    };
    Image image = choose([](const BuiltPayload* built) { return built->costs ? built->costs->cycles : 0; });
    if (image.footprint.flash_bytes > job_.request.budget.flash.value_or(INT64_MAX))
      image = choose([](const BuiltPayload* built) { return built->payload.size(); });
    for (std::size_t i = 0; i < ways_.size(); ++i) {
      if (const std::optional<std::string> patches = ways_[i].describe_patches(job_.payloads.of(ways_[i].delegate())))
        image.notes.push_back(fmt::format("to fit in RAM, delegate {} computes {}", i, *patches));
    }
    return image;
  }

 private:
  Image write_with(const std::function<const BuiltPayload*(const DelegateWays&)>& choice) {
    for (const DelegateWays& ways : ways_) PayloadMaker::install(*choice(ways), ways.delegate());
    return write_(is_tight_);
  }

  /// Takes further measures until the leanest payloads fit, and gives the size with those.
  Footprint make_room() {
    std::optional<Error> refusal;
    std::int64_t least_needed = INT64_MAX;
    enum Measure : std::uint8_t { None, TightHost, OtherGraphs };
    for (const Measure measure : {None, TightHost, OtherGraphs}) {
      is_tight_ = measure >= TightHost;
      if (measure == OtherGraphs) std::ranges::for_each(ways_, &DelegateWays::try_other_graphs);
      const Footprint needed = write_with([](const DelegateWays& ways) { return &ways.leanest(); }).footprint;
      if (needed.ram_bytes() <= ram_) return needed;
      if (needed.ram_bytes() >= least_needed) continue;
      least_needed = needed.ram_bytes();
      refusal = refusal_for(needed);
    }
    for (const DelegateWays& ways : ways_) PayloadMaker::install(ways.first(), ways.delegate());
    throw std::move(*refusal);
  }

  [[nodiscard]] Error refusal_for(const Footprint& needed) const {
    Hungriest hungriest{job_.methods.data()};
    std::int64_t most = 0;
    for (const CompiledMethod& method : job_.methods) {
      for (const Delegate& delegate : method.compiled.program.delegates) {
        const BuiltPayload& built = job_.payloads.of(delegate);
        if (own_ram(&built) == 0 || own_ram(&built) < most) continue;
        most = own_ram(&built);
        hungriest = {&method, &delegate, &built};
      }
    }
    return too_little_ram(hungriest.method->compiled, needed,
                          blame_for_peak(job_.methods, hungriest, needed, job_.payloads.backend()), ram_)
        .in(hungriest.method->path);
  }

  /// Of the installed payloads, but never a leanest one. Returns whether there was any.
  bool drop_hungriest(std::map<const DelegateWays*, Payloads>& choices) const {
    const DelegateWays* hungriest = nullptr;
    const auto installed = [&](const DelegateWays* ways) { return &job_.payloads.of(ways->delegate()); };
    for (const DelegateWays& ways : ways_) {
      if (installed(&ways) == &ways.leanest()) continue;
      if (hungriest == nullptr || own_ram(installed(&ways)) > own_ram(installed(hungriest))) hungriest = &ways;
    }
    return hungriest != nullptr && std::erase(choices.at(hungriest), installed(hungriest)) > 0;
  }

  const BoardJob& job_;
  const ImageWriter& write_;
  std::int64_t ram_;
  std::deque<DelegateWays> ways_;
  bool is_tight_ = false;
};

}  // namespace

std::string as_option(std::int64_t bytes) { return fmt::format("{}K", ceil_div(bytes, kKibibyte)); }

Image fit_to_budget(const BoardJob& job, const ImageWriter& write) {
  Image image = write(false);
  const Budget& budget = job.request.budget;
  return budget.sram || budget.flash ? BudgetFitter(job, write).run(image.footprint) : image;
}

}  // namespace rewrite
