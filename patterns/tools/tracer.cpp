#include "patterns/tools/tracer.hpp"

#include <algorithm>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/addressof.hpp>
#include <range/v3/view/map.hpp>

#include "ir/order.hpp"
#include "ir/support/words.hpp"
#include "ir/text/print.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kMostMissesShown = 5;
constexpr std::size_t kMostOpsShown = 8;

std::vector<const Rule*> known_rules_named(std::string_view name, const Library& library) {
  std::vector<const Rule*> found = library.rules_named(name);
  if (found.empty()) throw error("there is no rule `{}`", name).with_help(did_you_mean(name, library.rule_names()));
  return found;
}

Phase phase_of(const Rule& rule) {
  return rule.phase.value_or(rule.root->vocabulary == Vocabulary::Framework ? Phase::Import : Phase::Lower);
}

std::string node_with_origin(const Graph& graph, NodeId node) {
  const Origin* origin = graph.origin(node);
  const bool adds_something = origin != nullptr && to_string(*origin) != graph.op(node).name;
  return print_node(graph, node) + (adds_something ? ", from " + to_string(*origin) : "");
}

std::string ops_of_replacement(const Graph& graph, const Rewrite& rewrite) {
  const std::vector<NodeId> added = cone_since(graph, rewrite.replacement, rewrite.first_new);
  if (added.empty()) return "a value that was already there";
  const std::string text = joined(std::span(added).first(std::min(added.size(), kMostOpsShown)),
                                  [&](NodeId node) { return graph.op(node).name; });
  return added.size() > kMostOpsShown ? fmt::format("{} and {} more", text, added.size() - kMostOpsShown) : text;
}

}  // namespace

Tracer::Tracer(const Library& library, TraceOptions options, std::function<void(std::string_view)> write)
    : options_(std::move(options)), write_(std::move(write)) {
  if (options_.explained) explained_ = known_rules_named(*options_.explained, library);
  if (options_.listed && !parse_phase(*options_.listed)) known_rules_named(*options_.listed, library);
}

bool Tracer::permit(const Graph& graph, const Rewrite& rewrite) {
  const Rule& rule = rewrite.rule;
  const NodeKey key{&graph, rewrite.node};
  const auto heading = [&] {
    return printable(fmt::format("{} [{}, {}]\n    at {}", rule.name.text(), to_string(phase_of(rule)),
                                 rule.span().place(), node_with_origin(graph, rewrite.node)));
  };
  if (rule.name.text() == options_.listed || to_string(phase_of(rule)) == options_.listed) {
    if (listed_.emplace(key, rule.name.text()).second) write_(fmt::format("match of {}\n", heading()));
    return false;
  }
  if (rewrites_ == options_.stop_after) return false;

  ++rewrites_;
  ++counts_.try_emplace(rule.name.text(), &rule, 0).first->second.second;
  if (options_.traces || rewrites_ == options_.stop_after) {
    last_rewrite_ = fmt::format("#{} {}\n    => {}\n", rewrites_, heading(), ops_of_replacement(graph, rewrite));
    if (options_.traces) write_(last_rewrite_);
  }
  if (wants_misses(rule)) {
    misses_.erase(key);
  } else if (!misses_.contains(key) &&
             std::ranges::any_of(explained_, [&](const Rule* each) { return each->root == rule.root; })) {
    note_miss(graph, rewrite.node,
              {1, rule.span(), fmt::format("`{}` was tried first, and rewrote it", rule.name.text())});
  }
  return true;
}

void Tracer::missed(const Graph& graph, const Rule& /*rule*/, NodeId node, const Miss& miss) {
  note_miss(graph, node, miss);
}

void Tracer::note_miss(const Graph& graph, NodeId node, const Miss& miss) {
  const auto [entry, is_new] = misses_.try_emplace({&graph, node}, NearMiss{misses_.size()});
  if (is_new || miss.progress >= entry->second.miss.progress)
    entry->second = {entry->second.order, node_with_origin(graph, node), miss};
}

std::string Tracer::statistics() const {
  auto rows = counts_ | ranges::views::values | ranges::to_vector;
  std::ranges::stable_sort(rows, [](const auto& a, const auto& b) { return a.second > b.second; });
  std::string text;
  for (const auto& [rule, count] : rows) {
    text += fmt::format("{:>8}  {:<40}  {:<12}  {}\n", count, rule->name.text(), to_string(phase_of(*rule)),
                        rule->span().place());
  }
  return text + fmt::format("{:>8}  in all\n", rewrites_);
}

std::string Tracer::explanation() const {
  const Rule& rule = *explained_.front();
  const auto entry = counts_.find(rule.name.text());
  const std::int64_t fired = entry == counts_.end() ? 0 : entry->second.second;
  std::string text = fmt::format("`{}` fired {}, and missed at {}\n", rule.name.text(), counted(fired, "time"),
                                 counted(misses_.size(), "node"));
  if (fired == 0 && misses_.empty()) {
    text += fmt::format(
        "It was never tried: no `{}` reached it in the phase `{}`{}.\n", rule.root->name, to_string(phase_of(rule)),
        rule.condition != nullptr ? fmt::format(", which needs `{}`", rule.condition->result.span.text()) : "");
    text += "--until chooses the last phase that runs, and prints the graph as it is then.\n";
  }
  auto closest = misses_ | ranges::views::values | ranges::views::addressof | ranges::to_vector;
  std::ranges::sort(closest, [](const NearMiss* a, const NearMiss* b) {
    return std::tie(b->miss.progress, a->order) < std::tie(a->miss.progress, b->order);
  });
  closest.resize(std::min(closest.size(), kMostMissesShown));
  for (const NearMiss* near : closest) {
    const Diagnostic located = Diagnostic::at(near->miss.span, {});
    text += fmt::format("\nat {}\n  {}: {}\n{}\n", near->node, located.place, near->miss.text, located.excerpt);
  }
  return text;
}

void Tracer::finish() const {
  if (options_.listed) write_(fmt::format("{} match{}\n", listed_.size(), listed_.size() == 1 ? "" : "es"));
  if (rewrites_ == options_.stop_after)
    write_(fmt::format("stopped after {}", rewrites_ == 0 ? "no rewrites\n" : last_rewrite_));
  if (options_.counts) write_(printable(statistics()));
  if (options_.explained) write_(printable(explanation()));
}

}  // namespace rewrite
