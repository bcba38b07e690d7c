#include "serialize/pt2/origin.hpp"

#include <algorithm>
#include <array>

namespace rewrite::pt2 {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

std::string_view text_of(const std::optional<Json>& object, std::string_view key) {
  const std::optional<Json> member = object ? object->find(key) : std::nullopt;
  return member ? member->string() : std::string_view();
}

std::string_view op_name(std::string_view target) {
  constexpr std::string_view kPrefix = "torch.ops.";
  constexpr std::string_view kDefault = ".default";
  if (target.starts_with(kPrefix)) target.remove_prefix(kPrefix.size());
  if (target.ends_with(kDefault)) target.remove_suffix(kDefault.size());
  return target;
}

/// The stack is `key,path,class;key,path,class`, outermost first.
std::string_view module_path(std::string_view stack) {
  const std::string_view innermost = stack.substr(stack.rfind(';') + 1);
  const std::size_t first = innermost.find(',');
  const std::size_t last = innermost.rfind(',');
  return first == last ? std::string_view() : innermost.substr(first + 1, last - first - 1);
}

bool is_users_file(std::string_view path) {
  constexpr std::array<std::string_view, 4> kLibraryFolders{"-packages/torch/", "-packages/torchao/", "/torch/nn/",
                                                            "/torch/_"};
  return !path.starts_with("<eval_with_key>") &&
         std::none_of(kLibraryFolders.begin(), kLibraryFolders.end(),
                      [&](std::string_view folder) { return path.find(folder) != kNowhere; });
}

/// Each frame of the trace has a line `File "path", line 12, in forward`, and the innermost is last.
std::string source_line(std::string_view trace) {
  constexpr std::string_view kBeforePath = "File \"";
  constexpr std::string_view kAfterPath = "\", line ";
  for (std::size_t start = trace.rfind(kBeforePath); start != kNowhere; start = trace.rfind(kBeforePath)) {
    const std::string_view frame = trace.substr(start + kBeforePath.size());
    trace = trace.substr(0, start);
    const std::size_t end = frame.find(kAfterPath);
    if (end == kNowhere) continue;
    std::string path(frame.substr(0, end));
    std::replace(path.begin(), path.end(), '\\', '/');
    if (!is_users_file(path)) continue;
    const std::string_view rest = frame.substr(end + kAfterPath.size());
    return path.substr(path.rfind('/') + 1).append(":").append(rest.substr(0, rest.find_first_not_of("0123456789")));
  }
  return {};
}

/// Nodes have names of their own only in later releases; before, a node went by that of its result.
std::string_view node_name(Json node) {
  if (const std::optional<Json> name = node.find("name")) return name->string();
  const std::vector<Json> outputs = node["outputs"].items();
  return outputs.empty() ? std::string_view() : text_of(outputs.front().find("as_tensor"), "name");
}

}  // namespace

Origin origin_of(Json node) {
  const std::optional<Json> metadata = node.find("metadata");
  return {std::string(op_name(node["target"].string())), std::string(node_name(node)),
          std::string(module_path(text_of(metadata, "nn_module_stack"))),
          source_line(text_of(metadata, "stack_trace"))};
}

}  // namespace rewrite::pt2
