#include "passes/quantize/pass_costs.hpp"

#include <algorithm>

#include "ir/eval/fold.hpp"
#include "ir/order.hpp"

namespace rewrite {
namespace {

/// A table is looked up in the pass before it, and one that changes the width takes a rescale too. An exact one from 16
/// bits takes many passes in 32, and twice as many on a chip that builds their rescales out of other ops.
constexpr double kPassesOfRescale = 1.5;
constexpr double kPassesOfExactTable = 12;
constexpr double kBytesOfExactTable = 12;
/// A depthwise convolution keeps one multiplier in so many busy.
constexpr double kIdleInDepthwise = 12;
/// Arithmetic on 16-bit elements moves twice the bytes, and fuses less.
constexpr double kPassesOfWideArithmetic = 3;
/// A further group reads the layer's input again, and leaves blocks of channels partly filled.
constexpr double kShareOfPassPerGroup = 0.05;

double setting_of(const Capabilities& target, std::string_view name, double usual) {
  const auto found = target.settings.find(name);
  return found != target.settings.end() && found->second.is_int() ? std::max(found->second.real(), 1.0) : usual;
}

}  // namespace

PassCosts::PassCosts(const Graph& quantized, std::span<const Rounding> roundings, const Capabilities& target)
    : macs_per_cycle_(setting_of(target, "macs", 128)),
      cycles_per_element_(setting_of(target, "output_terms", 128) / macs_per_cycle_),
      weights_per_cycle_(setting_of(target, "weight_bytes_per_cycle", 8)),
      passes_of_wide_table_(
          target.has("coarse_tables") ? 0 : kPassesOfExactTable * (target.has("emulates_wide_rescales") ? 2 : 1)) {
  const Graph& graph = quantized;
  IdMap<ValueId, const Rounding*> by_value;
  for (const Rounding& rounding : roundings) by_value[rounding.value] = &rounding;
  const auto codes_of = [&](const Rounding& rounding) {
    return graph.operands(graph.producer(rounding.value)).front();
  };
  const auto end_of = [&](const Rounding& rounding) {
    const Type codes = graph.type(codes_of(rounding));
    return End{rounding.layer, static_cast<double>(codes.size()), byte_size(codes.dtype()) > 1};
  };
  for (const Rounding& rounding : roundings) {
    if (rounding.exact) {
      all_constants_ += static_cast<double>(rounding.exact.size());
      if (rounding.grid && !end_of(rounding).is_wide)
        constants_[rounding.layer] += static_cast<double>(rounding.exact.size());
      continue;
    }
    Pass pass{end_of(rounding)};
    std::set<ValueId> met;
    const auto stops = [&](ValueId value) {
      const Rounding* read = by_value.get(value);
      if (read != nullptr && !met.insert(value).second) return true;
      if (read != nullptr && !read->exact) pass.operands.push_back(end_of(*read));
      if (read != nullptr && !read->grid) pass.weights += static_cast<double>(graph.type(value).size());
      return read != nullptr || !is_float(graph.type(value).dtype()) || is_static(graph, value);
    };
    bool works = false;
    int steps = 0;  // of a function; one that is neither a sum nor a product counts twice
    for (const NodeId node : cone_of(graph, graph.operands(graph.producer(codes_of(rounding))), stops)) {
      const OpDef& op = graph.op(node);
      works = works || (!op.has(Trait::Idle) && (op.has(Trait::Pointwise) || !op.has(Trait::Exact)));
      if (op.has(Trait::Pointwise)) steps += op.has(Trait::Polynomial) || op.has(Trait::Exact) ? 1 : 2;
      if (op.count_macs == nullptr) continue;
      const Call call{op, graph.stored_arguments(node), graph.operand_types(node)};
      const bool is_depthwise =
          op.find_param("groups") && call["groups"].integer() > 1 && call.type("weight").dim(1) == 1;
      pass.macs += op.count_macs(call, graph.result_types(node).front()) * (is_depthwise ? kIdleInDepthwise : 1);
    }
    pass.is_table = steps > 1 && pass.macs == 0 && pass.operands.size() == 1;
    if (!works || pass.operands.empty()) continue;
    touched_by_[pass.result.layer].insert(passes_.size());
    for (const End& operand : pass.operands) touched_by_[operand.layer].insert(passes_.size());
    most_bytes_ = std::max(most_bytes_, bytes_of(pass, {}));
    cycles_ += cycles_of(pass, {}, {});
    passes_.push_back(std::move(pass));
  }
}

double PassCosts::bytes_of(const Pass& pass, OriginId widened) const {
  const auto bytes = [&](const End& end) { return end.elements * (end.is_wide || end.layer == widened ? 2 : 1); };
  if (pass.is_table) {
    const double read = bytes(pass.operands.front());
    return read > pass.result.elements && passes_of_wide_table_ > 0 ? kBytesOfExactTable * pass.result.elements
                                                                    : std::max(read, bytes(pass.result));
  }
  double total = bytes(pass.result);
  for (const End& operand : pass.operands) total += bytes(operand);
  return total;
}

double PassCosts::cycles_of(const Pass& pass, const std::set<OriginId>& wide, OriginId one_more) const {
  const auto is_wide = [&](const End& end) { return end.is_wide || end.layer == one_more || wide.contains(end.layer); };
  const bool reads_wide = std::ranges::any_of(pass.operands, is_wide);
  const bool has_wide = reads_wide || is_wide(pass.result);
  double elements = pass.result.elements;
  for (const End& operand : pass.operands) elements = std::max(elements, pass.macs > 0 ? 0 : operand.elements);
  const double moving = elements * cycles_per_element_;
  if (pass.is_table)
    return moving *
           ((reads_wide ? passes_of_wide_table_ : 0) + (reads_wide != is_wide(pass.result) ? kPassesOfRescale : 0));
  return std::max({moving * (!has_wide       ? 1
                             : pass.macs > 0 ? 2
                                             : kPassesOfWideArithmetic),
                   pass.macs / macs_per_cycle_ * (reads_wide ? 2 : 1), pass.weights / weights_per_cycle_});
}

double PassCosts::cycles_to_widen(OriginId layer, const std::set<OriginId>& wide) const {
  // A constant that grows, such as a table of embeddings, counts as the same share of the cycles as it is of the flash.
  double more = constants_.contains(layer) ? cycles_ * constants_.at(layer) / all_constants_ : 0;
  for (const std::size_t i : passes_of(layer))
    more += cycles_of(passes_[i], wide, layer) - cycles_of(passes_[i], wide, {});
  return more;
}

double PassCosts::cycles_to_split(OriginId layer, std::size_t groups) const {
  double own = 0;
  for (const std::size_t i : passes_of(layer))
    own += passes_[i].result.layer == layer ? cycles_of(passes_[i], {}, {}) : 0;
  return own * kShareOfPassPerGroup * static_cast<double>(groups - 1);
}

double PassCosts::memory_ratio(OriginId layer, bool if_widened) const {
  double most = 0;
  for (const std::size_t i : passes_of(layer))
    most = std::max(most, bytes_of(passes_[i], if_widened ? layer : OriginId()));
  return most / most_bytes_;
}

std::set<OriginId> PassCosts::feeding(OriginId layer) const {
  std::set<OriginId> layers{layer};
  for (const std::size_t i : passes_of(layer)) {
    if (passes_[i].result.layer != layer) continue;
    for (const End& operand : passes_[i].operands) layers.insert(operand.layer);
  }
  return layers;
}

std::set<OriginId> PassCosts::touched_with(OriginId layer) const {
  std::set<OriginId> layers{layer};
  for (const std::size_t i : passes_of(layer)) layers.insert(passes_[i].result.layer);
  return layers;
}

const std::set<std::size_t>& PassCosts::passes_of(OriginId layer) const {
  static const std::set<std::size_t> none;
  return touched_by_.contains(layer) ? touched_by_.at(layer) : none;
}

}  // namespace rewrite
