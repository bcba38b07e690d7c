#include "passes/quantize/quantize.hpp"

#include <range/v3/view/zip.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/fold.hpp"
#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/support/os/parallel.hpp"
#include "passes/quantize/calibrate.hpp"
#include "passes/quantize/grid.hpp"
#include "passes/quantize/layers.hpp"
#include "passes/quantize/observers.hpp"
#include "passes/quantize/sharing.hpp"
#include "passes/quantize/table_grid.hpp"
#include "passes/quantize/tables.hpp"

namespace rewrite {
namespace {

/// An observer that has a say in its group's grid.
struct Member {
  NodeId node;
  const Distribution* seen;
};

/// Dense layers that round their operand anew.
struct OwnRounding {
  std::vector<NodeId> readers;
  OriginId layer;
  Grid grid;
};

class Quantizer {
 public:
  Quantizer(Graph& graph, const Engine& engine, const Samples& samples, const QuantizerOptions& options)
      : graph_(graph),
        engine_(engine),
        samples_(samples),
        options_(options),
        observe_(engine.op("observe")),
        codes_(engine.capabilities.has("a16w8") ? kInt16Codes : kInt8Codes) {}

  std::vector<Rounding> run() {
    graph_.erase_unused();
    place_observers(graph_, observe_, options_.selects);
    annotate();
    const std::vector<Observer> observers = find_observers(graph_, observe_);
    if (observers.empty()) return {};
    if (samples_.count == 0) throw error("there are no samples to calibrate with");

    std::vector<ValueId> measured;
    for (const Observer& observer : observers) {
      if (observer.measured) measured.push_back(observer.measured);
    }
    const std::vector<Distribution> distributions = measure(std::move(measured));
    const std::vector<std::vector<Member>> groups = members_of(observers, distributions);
    const std::vector<Grid> grids = choose_grids(observers, groups);
    replace_observers(observers, grids, own_roundings(observers, groups, grids));
    round_weights();
    assign_layers(graph_, options_.input_layers, roundings_);
    return std::move(roundings_);
  }

 private:
  /// Each layer follows the rules for its own width.
  void annotate() {
    if (!options_.width) {
      apply_rules(graph_, engine_.rules({Phase::Annotate}), engine_);
      return;
    }
    for (const bool is_wide : {true, false}) {
      Engine engine = engine_;
      engine.capabilities.features.erase("a16w8");
      if (is_wide) engine.capabilities.features.emplace("a16w8");
      if (is_wide && !engine_.capabilities.has("a16w8")) engine.capabilities.features.emplace("widened");
      const auto has_width = [&](const Rewrite& rewrite) {
        const Width width = options_.width(graph_.origin_id(rewrite.node));
        return !width.stays_float && width.is_wide == is_wide;
      };
      apply_rules(graph_, engine.rules({Phase::Annotate}), engine, {.accept = has_width});
    }
  }

  [[nodiscard]] Rounding::Inputs inputs_noted_by(NodeId unrounded) const {
    const auto contents = [&](NodeId node, std::string_view name) {
      return evaluate_constant(graph_, graph_.argument(node, name).value());
    };
    const NodeId noted = graph_.producer(graph_.operands(unrounded).front());
    if (&graph_.op(noted) != &engine_.op("correlated")) return {contents(unrounded, "typical")};
    return {contents(unrounded, "typical"), contents(noted, "means"), contents(noted, "products"),
            graph_.argument(noted, "windows").integer() * static_cast<std::int64_t>(samples_.count)};
  }

  void round_weights() {
    const OpDef& unrounded = engine_.op("unrounded");
    const auto note = [&](const Rewrite& rewrite) {
      const std::span<const ValueId> before = graph_.operands(rewrite.node);
      if (before.size() < 2 || &graph_.op(graph_.producer(before[1])) != &unrounded) return true;
      const NodeId layer = graph_.producer(rewrite.replacement.front());
      const std::span<const ValueId> after = graph_.operands(layer);
      for (std::size_t i = 1; &graph_.op(layer) == &graph_.op(rewrite.node) && i < after.size(); ++i) {
        roundings_.push_back({after[i], i < before.size() ? evaluate_constant(graph_, before[i])
                                                          : Tensor::filled(graph_.type(after[i]), 0)});
        if (i == 1) roundings_.back().inputs = inputs_noted_by(graph_.producer(before[1]));
      }
      return true;
    };
    Engine engine = engine_;
    engine.capabilities.settings["calibration_samples"] = samples_.count;
    apply_rules(graph_, engine.rules({Phase::Quantize}), engine, {.accept = note});
    std::erase_if(roundings_, [&](const Rounding& rounding) {
      const NodeId node = graph_.producer(rounding.value);
      return !graph_.is_live(node) ||
             (!rounding.exact && graph_.op(graph_.producer(graph_.operands(node).front())).name != "quantize");
    });
  }

  /// By group.
  [[nodiscard]] std::vector<Codes> choose_codes(const std::vector<Observer>& observers) const {
    std::vector<Codes> codes(observers.size(), codes_);
    const std::vector<bool> asked_wide = groups_asked_wide(graph_, observers);
    const std::vector<std::optional<Width>> widths =
        options_.width ? group_widths(graph_, observers, options_) : std::vector<std::optional<Width>>(codes.size());
    for (std::size_t group = 0; group < codes.size(); ++group) {
      const std::optional<Width>& width = widths[group];
      if (width) codes[group] = width->is_wide ? kInt16Codes : kInt8Codes;
      // A rule outranks only the scheme.
      if (asked_wide[group] && (!width || width->rank == 0)) codes[group] = kInt16Codes;
    }
    return codes;
  }

  [[nodiscard]] std::vector<NodeId> nodes_of(const OpDef& op) const {
    std::vector<NodeId> nodes = topological_order(graph_);
    std::erase_if(nodes, [&](NodeId node) { return &graph_.op(node) != &op; });
    return nodes;
  }

  /// Runs the samples, and also gives each `sample_mean` its value.
  std::vector<Distribution> measure(std::vector<ValueId> values) {
    const std::vector<NodeId> means = nodes_of(engine_.op("sample_mean"));
    Probes probes{std::move(values)};
    for (const NodeId node : means) probes.means.push_back(graph_.result(node));
    Progress progress(options_.progress, "calibrating", samples_.count);
    Measurements measurements = calibrate(graph_, samples_, probes, [&] { progress.step(); });
    for (auto&& [node, mean] : ranges::views::zip(means, measurements.means)) {
      graph_.replace_uses(graph_.result(node), graph_.add_constant(std::move(mean)));
      graph_.erase_if_unused(node);
    }
    return std::move(measurements.distributions);
  }

  /// By group. There is a distribution for each observer that is measured.
  [[nodiscard]] static std::vector<std::vector<Member>> members_of(const std::vector<Observer>& observers,
                                                                   const std::vector<Distribution>& distributions) {
    std::vector<std::vector<Member>> groups(observers.size());
    const Distribution* next = distributions.data();
    for (const Observer& observer : observers) {
      if (observer.measured) groups[observer.group].push_back({observer.node, next++});
    }
    return groups;
  }

  [[nodiscard]] double headroom_of(OriginId layer) const { return options_.headroom ? options_.headroom(layer) : 0; }

  /// By group.
  [[nodiscard]] std::vector<Grid> choose_grids(const std::vector<Observer>& observers,
                                               const std::vector<std::vector<Member>>& groups) const {
    const std::vector<Codes> codes = choose_codes(observers);
    std::vector<Grid> grids(groups.size());
    parallel_for(std::ssize(grids), [&](std::int64_t group) {
      double headroom = 0;
      for (const Member& member : groups[group])
        headroom = std::max(headroom, headroom_of(layer_of_observer(member.node)));
      if (!groups[group].empty()) grids[group] = grid_for(groups[group], codes[group], headroom);
    });
    if (!options_.input_grids.empty()) impose_grids(observers, grids);
    return grids;
  }

  void impose_grids(const std::vector<Observer>& observers, std::vector<Grid>& grids) const {
    IdMap<ValueId, const Coding*> imposed;
    const auto impose = [&](const Input& input, ValueId value) {
      if (options_.input_grids.contains(input.name)) imposed[value] = &options_.input_grids.at(input.name);
    };
    for (const Input& input : graph_.inputs()) impose(input, input.value);
    for (const Output& output : graph_.outputs()) {
      if (output.updates) impose(graph_.inputs()[*output.updates], graph_.value_of(output));
    }
    for (const Observer& observer : observers) {
      for (const ValueId value : {graph_.operands(observer.node).front(), graph_.result(observer.node)}) {
        if (const Coding* coding = imposed.get(value))
          grids[observer.group] = {coding->scale, coding->zero, coding->dtype == DType::I16 ? kInt16Codes : kInt8Codes};
      }
    }
  }

  /// By observer. One that keeps the grid changes nothing, but shows how much of the noise goes through its readers.
  [[nodiscard]] std::vector<OwnRounding> own_roundings(const std::vector<Observer>& observers,
                                                       const std::vector<std::vector<Member>>& groups,
                                                       const std::vector<Grid>& grids) const {
    std::vector<OwnRounding> own(observers.size());
    if (!options_.width) return own;
    const std::vector<std::optional<Width>> widths = group_widths(graph_, observers, options_);
    const std::vector<bool> asked_wide = groups_asked_wide(graph_, observers);
    const std::vector<std::vector<NodeId>> dense = dense_readers_beside_others(graph_, observers);
    for (const auto& [observer, readers, rounding] : ranges::views::zip(observers, dense, own)) {
      const std::size_t group = observer.group;
      if (readers.empty() || grids[group].in_place_of_zero != 0) continue;
      const auto origin_of = [&](NodeId reader) { return graph_.origin_id(reader); };
      const OriginId layer = options_.operand_layers.get(origin_of(std::ranges::min(readers, {}, origin_of)));
      if (!layer) continue;
      const bool is_wide_for_others =
          widths[group] && widths[group]->is_wide && !widths[group]->claims_operands && !asked_wide[group];
      const bool narrows = is_wide_for_others && !options_.width(layer).is_wide && !groups[group].empty();
      rounding = {readers, layer, narrows ? grid_for(groups[group], kInt8Codes, headroom_of(layer)) : grids[group]};
    }
    return own;
  }

  [[nodiscard]] Grid grid_for(const std::vector<Member>& members, const Codes& usual, double headroom) const {
    Codes codes = usual;
    for (const auto [node, seen] : members) {
      if (graph_.argument(node, "relative").boolean() && !keeps_relative_precision(*seen, usual)) codes = kInt16Codes;
    }
    std::vector<Demand> demands;
    std::optional<Tables> tables;
    for (const auto [node, seen] : members) {
      tables = Tables::reading(graph_, graph_.result(node), *seen);
      const bool is_relative = graph_.argument(node, "relative").boolean();
      demands.push_back({seen, tables && !is_relative ? tables->saturation(codes) : Bounds{}, !tables && !is_relative});
    }
    const Grid grid = choose_grid(demands, codes, options_.method, headroom);
    return tables && members.size() == 1 ? fitted_to_tables(grid, *tables, *members.front().seen) : grid;
  }

  [[nodiscard]] OriginId layer_of_observer(NodeId observer) const {
    const ValueId observed = graph_.operands(observer).front();
    if (const OriginId input = options_.input_layers.get(observed)) return input;
    return graph_.origin_id(
        fused_writer(graph_, observed, [&](ValueId value) { return &graph_.op(graph_.producer(value)) == &observe_; }));
  }

  ValueId rounded(ValueId value, const Grid& grid) {
    const ValueId codes = graph_.apply(
        builtin_op("quantize"), {value, grid.scale, grid.zero, grid.codes.min, grid.codes.max, grid.codes.dtype});
    return graph_.apply(builtin_op("dequantize"), {codes, grid.scale, grid.zero, graph_.type(value).dtype()});
  }

  void replace_observers(const std::vector<Observer>& observers, const std::vector<Grid>& grids,
                         const std::vector<OwnRounding>& own_roundings) {
    IdMap<ValueId, const Grid*> lies_on;
    for (const auto& [observer, own] : ranges::views::zip(observers, own_roundings)) {
      const Grid& grid = grids[observer.group];
      ValueId value = graph_.operands(observer.node).front();
      graph_.set_provenance(graph_.origin_id(observer.node));
      if (lies_on.get(value) != &grid) {
        const Tensor exact = is_constant(graph_, value) ? evaluate_constant(graph_, value) : Tensor();
        value = rounded(value, grid);
        lies_on[value] = &grid;
        roundings_.push_back({value, exact, observer.group});
      }
      if (!own.readers.empty()) {
        roundings_.push_back({rounded(value, own.grid), {}, observers.size() + observer.group, own.layer});
        for (const NodeId reader : own.readers) graph_.set_operand(reader, 0, roundings_.back().value);
      }
      if (const double edge = grid.in_place_of_zero; edge != 0 && observer.measured)
        value = graph_.apply(builtin_op("clamp"), {value, edge > 0 ? edge : Attr(), edge < 0 ? edge : Attr()});
      graph_.replace_uses(graph_.result(observer.node), value);
    }
    graph_.erase_unused();
  }

  Graph& graph_;
  const Engine& engine_;
  const Samples& samples_;
  const QuantizerOptions& options_;
  const OpDef& observe_;
  Codes codes_;
  std::vector<Rounding> roundings_;
};

}  // namespace

std::vector<Rounding> quantize(Graph& graph, const Engine& engine, const Samples& samples,
                               const QuantizerOptions& options) {
  return Quantizer(graph, engine, samples, options).run();
}

}  // namespace rewrite
