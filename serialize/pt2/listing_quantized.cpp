// What quantizers leave in an export that is no op: tensors inside a tensor subclass, and the statistics of observers.
#include "serialize/pt2/lister.hpp"

namespace rewrite::pt2 {

/// The inner tensor is a weight of its own, and the outer one stays unused.
void Lister::list_inner_tensor(Json node, Slot slot, Scope& scope) {
  constexpr std::size_t kMostSubclassDepth = 8;
  const std::vector<Json> inputs = node["inputs"].items();
  if (inputs.size() != 2) throw error("the export is damaged: it needs a tensor and a name");
  const auto found = scope.values.find(inputs[0]["arg"]["as_tensor"]["name"].string());
  if (found == scope.values.end() || !found->second.is_value() || (*this)[found->second.value()].weight.empty()) {
    throw error("only a weight may be a tensor subclass").with_help("pass plain tensors to the model");
  }
  const ValueId outer = found->second.value();
  const ValueId inner = add_value(TensorMeta());
  Listing::Value& value = (*this)[inner];
  value.depth = 0;
  value.weight = (*this)[outer].weight;
  value.attributes = (*this)[outer].attributes;
  if (value.attributes.size() == kMostSubclassDepth)
    throw error("tensor subclasses are nested more than {} deep", kMostSubclassDepth);
  value.attributes.push_back(inputs[1]["arg"]["as_string"].string());
  listing_.weights.push_back({value.weight, inner});
  scope.values[slot.name] = inner;
}

/// A decomposed fake quantizer returns new values for its four buffers. They are given the old ones, so that the
/// buffers stay constants.
void Lister::freeze_observer(Json node, std::span<const Slot> slots, Scope& scope) {
  constexpr std::size_t kBuffers = 4;
  constexpr std::size_t kFirstOperand = 3;
  constexpr std::size_t kFirstResult = 2;
  if (origin_.op != "aten._fused_moving_avg_obs_fq_helper_functional") return;
  const std::vector<Json> inputs = node["inputs"].items();
  if (inputs.size() < kFirstOperand + kBuffers || slots.size() != kFirstResult + kBuffers) return;
  for (std::size_t i = 0; i < kBuffers; ++i)
    scope.values[slots[kFirstResult + i].name] = read(inputs[kFirstOperand + i]["arg"], scope);
}

}  // namespace rewrite::pt2
