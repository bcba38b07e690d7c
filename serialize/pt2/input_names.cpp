#include "serialize/pt2/input_names.hpp"

namespace rewrite::pt2 {
namespace {

bool is_leaf(Json tree) { return !tree.find("type"); }

std::size_t count_leaves(Json tree) {
  if (is_leaf(tree)) return 1;
  std::size_t count = 0;
  for (const Json child : tree["children_spec"].items()) count += count_leaves(child);
  return count;
}

/// For each of the user's inputs, scalars included, its parameter in `forward`, or empty.
std::vector<std::string_view> forward_parameter_names(Json graph_module) {
  const std::vector<Json> modules = graph_module["module_call_graph"].items();
  const std::optional<Json> signature = modules.empty() ? std::nullopt : modules.front().find("signature");
  if (!signature || !signature->find("forward_arg_names")) return {};
  const std::vector<Json> parameters = (*signature)["forward_arg_names"].items();

  // This is JSON in a string: a version, and a tree whose root holds the positional and the keyword arguments.
  const JsonDocument spec((*signature)["in_spec"].string(), "in_spec");
  const std::vector<Json> parts = spec.root().items();
  if (parts.size() != 2) return {};
  std::vector<std::string_view> names;
  std::size_t position = 0;
  for (const Json group : parts.back()["children_spec"].items()) {
    for (const Json argument : group["children_spec"].items()) {
      if (position == parameters.size()) return {};
      names.insert(names.end(), count_leaves(argument), is_leaf(argument) ? parameters[position].string() : "");
      ++position;
    }
  }
  return position == parameters.size() ? names : std::vector<std::string_view>();
}

}  // namespace

std::vector<UserInput> user_inputs(Json graph_module) {
  const std::vector<std::string_view> parameters = forward_parameter_names(graph_module);
  std::vector<UserInput> inputs;
  std::size_t position = 0;
  for (const Json spec : graph_module["signature"]["input_specs"].items()) {
    const auto [kind, details] = spec.choice();
    if (kind != "user_input" && kind != "constant_input") continue;
    const std::string_view parameter = position < parameters.size() ? parameters[position] : "";
    ++position;
    if (kind == "constant_input") continue;
    const auto [tag, payload] = details["arg"].choice();
    const bool is_tensor = tag == "as_tensor";
    if (!is_tensor && !tag.starts_with("as_sym_")) continue;
    if (const std::optional<Json> name = is_tensor ? payload["name"] : payload.find("as_name"))
      inputs.push_back({parameter.empty() ? name->string() : parameter, name->string(), is_tensor});
  }
  return inputs;
}

}  // namespace rewrite::pt2
