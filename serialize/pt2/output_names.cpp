#include "serialize/pt2/output_names.hpp"

#include <algorithm>

#include <range/v3/view/enumerate.hpp>

#include "ir/support/diagnostic.hpp"

namespace rewrite::pt2 {
namespace {

/// A long key is cut, since the path to each leaf under it repeats it.
constexpr std::size_t kLongestPath = 256;

/// The keys of a node's children, or none. A dict lists them in JSON, and a data class in the first of two such lists.
std::vector<std::string> keys_of(Json node, Json graph_module) {
  const std::optional<Json> context = node.find("context");
  if (!context || !context->is_string()) return {};
  const auto spelled = [](const std::vector<Json>& keys) {
    std::vector<std::string> names;
    names.reserve(keys.size());
    for (const Json key : keys) names.push_back(key.is_string() ? std::string(key.string()) : key.text());
    return names;
  };
  if (node["type"].string() == "collections.namedtuple")
    return spelled(graph_module["treespec_namedtuple_fields"][context->string()]["field_names"].items());
  if (!context->string().starts_with('[')) return {};
  const JsonDocument listed(context->string(), "out_spec");
  const std::vector<Json> keys = listed.root().items();
  return spelled(!keys.empty() && keys.front().text().starts_with('[') ? keys.front().items() : keys);
}

void add_leaf_names(Json node, Json graph_module, const std::string& path, bool has_key,
                    std::vector<std::string>& names) {
  if (!node.find("type")) return names.push_back(has_key ? path : "");
  const std::vector<Json> children = node["children_spec"].items();
  const std::vector<std::string> keys = keys_of(node, graph_module);
  const bool has_keys = keys.size() == children.size();
  for (const auto& [i, child] : ranges::views::enumerate(children)) {
    const std::string key = has_keys ? keys[i].substr(0, kLongestPath) : std::to_string(i);
    add_leaf_names(child, graph_module, (path.empty() ? key : fmt::format("{}.{}", path, key)).substr(0, kLongestPath),
                   has_key || has_keys, names);
  }
}

}  // namespace

std::vector<std::string> returned_names(Json graph_module) try {
  const std::vector<Json> modules = graph_module["module_call_graph"].items();
  if (modules.empty()) return {};
  // This is JSON in a string: a version, and a tree.
  const JsonDocument spec(modules.front()["signature"]["out_spec"].string(), "out_spec");
  const std::vector<Json> parts = spec.root().items();
  std::vector<std::string> leaves;
  if (parts.size() == 2) add_leaf_names(parts.back(), graph_module, "", false, leaves);

  std::vector<bool> is_tensor;
  for (const Json output : graph_module["signature"]["output_specs"].items()) {
    if (const std::optional<Json> returned = output.find("user_output"))
      is_tensor.push_back((*returned)["arg"].find("as_tensor").has_value());
  }
  if (leaves.size() != is_tensor.size() || std::ranges::all_of(leaves, &std::string::empty)) return {};
  std::vector<std::string> names;
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (is_tensor[i]) names.push_back(leaves[i]);
  }
  return names;
} catch (const Error&) {
  return {};  // a model is good without names
}

}  // namespace rewrite::pt2
