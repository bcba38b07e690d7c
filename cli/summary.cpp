#include "cli/summary.hpp"

#include <algorithm>
#include <map>

#include "ir/order.hpp"

namespace rewrite {
namespace {

/// More than this would push the rest off the screen.
constexpr std::size_t kMostDelegatesListed = 6;
constexpr std::size_t kMostReasonsListed = 8;

std::string counted(std::size_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

std::string size_text(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  const double kib = static_cast<double>(bytes) / 1024;
  return kib < 10'000 ? fmt::format("{:.1f} KiB", kib) : fmt::format("{:.1f} MiB", kib / 1024);
}

/// The nodes that take an instruction or a command.
std::size_t count_ops(const Graph& graph) {
  const std::vector<NodeId> order = topological_order(graph);
  return std::count_if(order.begin(), order.end(), [&](NodeId node) {
    const OpDef& op = graph.op(node);
    return !op.has(Trait::Pinned) && op.name != "const" && op.name != "view" && op.name != "delegate";
  });
}

std::string describe_delegate(const Delegate& delegate, const BuiltPayload& built) {
  std::string text = fmt::format("{}, {}", counted(count_ops(delegate.graph), "op"),
                                 size_text(static_cast<std::int64_t>(delegate.payload.size())));
  if (!built.figures) return text;
  return text + fmt::format(", {} scratch; Vela estimates {} cycles, {:.2f} ms",
                            size_text(built.figures->scratch_bytes), built.figures->cycles,
                            built.figures->inference_seconds * 1000);
}

}  // namespace

/// Ops of one kind that stay for the same reason share an entry. Each of the user's ops is named once.
std::string describe_host_ops(const Compiled& compiled) {
  struct Entry {
    const HostOp* first;
    std::size_t count;
  };
  std::vector<Entry> entries;
  std::map<std::pair<std::string, std::string>, std::size_t> positions;
  IdMap<OriginId, bool> seen;
  for (const HostOp& op : compiled.host_ops) {
    if (seen.get(op.origin)) continue;
    seen[op.origin] = true;
    const auto [entry, is_new] =
        positions.try_emplace({compiled.program.main.origin(op.origin).op, op.why.reason}, entries.size());
    if (is_new) entries.push_back({&op, 0});
    ++entries[entry->second].count;
  }
  std::string text;
  for (const Entry& entry : std::span(entries).first(std::min(entries.size(), kMostReasonsListed))) {
    const HostOp& op = *entry.first;
    text += fmt::format("    {}{}\n      {}{}{}\n", to_string(compiled.program.main.origin(op.origin)),
                        entry.count > 1 ? fmt::format(", and {} more like it", entry.count - 1) : "", op.why.reason,
                        op.why.span.file != nullptr ? fmt::format(" [{}]", op.why.span.place()) : "",
                        op.o2_would_delegate ? "\n      -O2 would delegate it" : "");
  }
  if (entries.size() > kMostReasonsListed)
    text += fmt::format("    and {}\n", counted(entries.size() - kMostReasonsListed, "more reason"));
  return text;
}

std::string summarize(const Compiled& compiled, const Target& target, const PayloadMaker& payloads,
                      const std::string& output, std::optional<std::int64_t> arena_bytes) {
  const std::vector<Delegate>& delegates = compiled.program.delegates;
  std::string text = fmt::format("{}: {} for {}\n", output, counted(delegates.size(), "delegate"), target.name);
  for (std::size_t i = 0; i < std::min(delegates.size(), kMostDelegatesListed); ++i) {
    text += fmt::format("  delegate {}: {}\n", i, describe_delegate(delegates[i], payloads.of(delegates[i])));
  }
  if (delegates.size() > kMostDelegatesListed)
    text += fmt::format("  and {} more\n", delegates.size() - kMostDelegatesListed);

  const std::size_t calls = count_ops(compiled.program.main);
  text += fmt::format("  host: {}", counted(calls, "kernel call"));
  if (calls > 0 && compiled.host_ops.empty() && !delegates.empty()) text += ", only to convert at the edges";
  if (arena_bytes) text += fmt::format("; {} arena", size_text(*arena_bytes));
  text += "\n";
  if (!compiled.host_ops.empty()) text += "  left on the host:\n" + describe_host_ops(compiled);
  for (const std::string& notice : delegates.empty() ? std::vector<std::string>() : target.notices)
    text += fmt::format("note: {}\n", notice);
  return printable(text);
}

}  // namespace rewrite
