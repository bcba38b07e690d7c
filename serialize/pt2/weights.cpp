#include "serialize/pt2/weights.hpp"

#include <algorithm>
#include <map>

#include <range/v3/view/zip.hpp>

#include "ir/order.hpp"
#include "ir/support/words.hpp"
#include "serialize/pt2/names.hpp"

namespace rewrite::pt2 {
namespace {

class WeightNamer {
  using enum Interface::Weight::Kind;

 public:
  WeightNamer(const Graph& graph, const Interface& interface, const ExportedModel* source)
      : graph_(graph), interface_(interface) {
    for (const auto& [path, weight] : interface.weights) paths_.claim(path);
    if (source == nullptr) return;
    for (const auto& weight : source->weights) originals_.emplace(weight.second.bytes().identity(), &weight);
  }

  std::vector<NamedWeight> name_all() && {
    for (const Input& input : graph_.inputs()) {
      if (input.state) weights_.push_back(name_state(input));
    }
    for (const NodeId node : topological_order(graph_)) {
      const std::vector<Attr> arguments = graph_.arguments(node);
      for (const auto& [argument, param] : ranges::views::zip(arguments, graph_.op(node).params))
        note_constants(argument, node, param.name);
    }
    std::ranges::stable_sort(weights_, {}, [](const NamedWeight& weight) { return weight.about.kind; });
    return std::move(weights_);
  }

 private:
  /// PyTorch updates neither a tensor attribute nor a tensor that requires a gradient.
  NamedWeight name_state(const Input& input) {
    const auto known = interface_.weights.find(input.name);
    if (known == interface_.weights.end()) return {input.value, paths_.fresh(python_name(input.name)), {}, input.state};
    return {
        input.value, input.name, {known->second.kind == Attribute ? UnsavedBuffer : known->second.kind}, input.state};
  }

  void note_constants(const Attr& argument, NodeId reader, const std::string& param) {
    if (!argument.holds_values()) return;
    if (argument.is_list()) {
      for (const Attr& item : argument.list()) note_constants(item, reader, param);
    } else if (const ValueId value = argument.value(); graph_.constant(value) != nullptr && !is_named_.get(value)) {
      is_named_[value] = true;
      weights_.push_back(name_constant(value, reader, param));
    }
  }

  NamedWeight name_constant(ValueId value, NodeId reader, const std::string& param) {
    const Tensor& contents = *graph_.constant(value);
    for (auto [each, end] = originals_.equal_range(contents.bytes().identity()); each != end; ++each) {
      const auto& [path, original] = *each->second;
      if (original != contents) continue;
      originals_.erase(each);
      return {value, path, interface_.weights.at(path), contents};
    }
    const Origin* origin = graph_.origin(reader);
    const std::string module = origin != nullptr && is_module_path(origin->module) ? origin->module + "." : "";
    const bool is_learned = is_float(contents.dtype()) && is_among(param, {"weight", "bias"});
    return {value,
            paths_.fresh(module + (is_learned ? "folded_" + param : "constant")),
            {is_learned ? Parameter : Buffer},
            contents};
  }

  const Graph& graph_;
  const Interface& interface_;
  /// The weights of the source whose paths are still to be given, by where their bytes lie.
  std::multimap<const void*, const std::pair<std::string, Tensor>*> originals_;
  Names paths_;
  IdMap<ValueId, bool> is_named_;
  std::vector<NamedWeight> weights_;
};

}  // namespace

std::vector<NamedWeight> name_weights(const Graph& graph, const Interface& interface, const ExportedModel* source) {
  return WeightNamer(graph, interface, source).name_all();
}

}  // namespace rewrite::pt2
