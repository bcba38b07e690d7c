// Builds the replacement of one rule at one node, and sees that it can stand.
#include <algorithm>
#include <numeric>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/order.hpp"
#include "ir/support/words.hpp"
#include "ir/text/print.hpp"
#include "patterns/driver.hpp"
#include "patterns/engine/costs.hpp"
#include "patterns/engine/interpreter.hpp"

namespace rewrite {
namespace {

struct WrongReplacement : Error {
  WrongReplacement(Type built, Type wanted)
      : Error(fmt::format("the replacement is {}, but must be {}", to_string(built), to_string(wanted))), made(built) {}

  Type made;
};

void require_type_of(const Graph& graph, ValueId old, ValueId replacement) {
  if (graph.type(replacement) == graph.type(old)) return;
  throw WrongReplacement(graph.type(replacement), graph.type(old));
}

std::vector<ValueId> checked_replacement(const Graph& graph, NodeId node, const Attr& built) {
  const std::span<const Attr> given = built.is_list() ? std::span(built.list()) : std::span(&built, 1);
  std::vector<ValueId> replacement(graph.result_count(node));
  for (std::size_t i = 0; i < replacement.size(); ++i) {
    const ValueId old = graph.result(node, i);
    if (!graph.is_used(old)) continue;
    if (i >= given.size() || !given[i].is_value())
      throw error("the replacement has no tensor for result {}, which is used", i);
    replacement[i] = given[i].value();
    require_type_of(graph, old, replacement[i]);
  }
  return replacement;
}

Rewrite rewrite_of_several(const Graph& graph, Rewrite rewrite, const std::vector<ValueId>& roots, const Attr& built) {
  if (!built.is_list() || built.list().size() != roots.size())
    throw error("the replacement must be a list of {}", counted(roots.size(), "tensor"));
  for (const auto& [root, replacement] : ranges::views::zip(roots, built.list())) {
    require_type_of(graph, root, replacement.value());
    if (graph.producer(root) == rewrite.node) {
      rewrite.replacement = {replacement.value()};
    } else if (replacement.value() != root) {
      rewrite.siblings.emplace_back(root, replacement.value());
    }
  }
  return rewrite;
}

std::vector<ValueId> replaced_values(const Graph& graph, const Rewrite& rewrite) {
  std::vector<ValueId> values = graph.results(rewrite.node);
  for (const auto& entry : rewrite.siblings) values.push_back(entry.first);
  return values;
}

std::vector<ValueId> all_replacements(const Rewrite& rewrite) {
  std::vector<ValueId> values = rewrite.replacement;
  std::erase(values, ValueId());
  for (const auto& entry : rewrite.siblings) values.push_back(entry.second);
  return values;
}

/// One root may feed another, however far back. What all of them read directly can't lead to any.
bool depends_on_roots(const Graph& graph, const Rewrite& rewrite, const std::vector<ValueId>& roots) {
  const std::vector<ValueId> replaced = replaced_values(graph, rewrite);
  const auto is_read_by_all = [&](ValueId value) {
    return std::ranges::all_of(
        roots, [&](ValueId root) { return std::ranges::count(graph.operands(graph.producer(root)), value) > 0; });
  };
  return std::ranges::any_of(cone_of(graph, all_replacements(rewrite), is_read_by_all),
                             [&](NodeId node) { return std::ranges::count(replaced, graph.result(node)) > 0; });
}

/// Whether the replacement is, or reads, the very node that it replaces. Garbage that reads it does no harm.
bool depends_on_root(const Graph& graph, const Rewrite& rewrite) {
  const auto is_root = [&](ValueId value) { return value && graph.producer(value) == rewrite.node; };
  const auto reads_root = [&](NodeId node) { return std::ranges::any_of(graph.operands(node), is_root); };
  if (std::ranges::any_of(rewrite.replacement, is_root)) return true;
  for (NodeId node = rewrite.first_new; node < graph.next_node(); ++node.index) {
    if (reads_root(node))
      return std::ranges::any_of(cone_since(graph, rewrite.replacement, rewrite.first_new), reads_root);
  }
  return false;
}

/// Why a replacement that has been built can't stand, or nothing.
std::string objection_to(Graph& graph, const Rewrite& rewrite, const std::vector<ValueId>& roots,
                         const Engine& engine) {
  if (roots.empty() ? depends_on_root(graph, rewrite) : depends_on_roots(graph, rewrite, roots))
    return "the replacement uses the value that it would replace";
  if (!rewrite.rule.only_if_cheaper || !engine.weighs_costs) return {};
  const std::vector<NodeId> added = rewrite.added(graph);
  const std::vector<NodeId> freed =
      nodes_freed(graph, replaced_values(graph, rewrite), all_replacements(rewrite), added, rewrite.first_new);
  const auto cost = [&](const std::vector<NodeId>& nodes) {
    return std::accumulate(nodes.begin(), nodes.end(), 0.0,
                           [&](double sum, NodeId node) { return sum + cost_of(graph, node, engine.capabilities); });
  };
  const double spent = cost(added);
  const double saved = cost(freed);
  return spent < saved ? "" : fmt::format("it is not cheaper: it adds ops that cost {}, and saves {}", spent, saved);
}

/// The steps of a rule that fails count too: the dearest failure is the one at the limit on steps.
std::optional<Attr> apply_counting_steps(Interpreter& interpreter, const Rule& rule, NodeId node, Miss* miss,
                                         RuleSet::Candidates* candidates) {
  if (candidates == nullptr) return interpreter.apply(rule, node, miss);
  try {
    std::optional<Attr> built = interpreter.apply(rule, node, miss);
    candidates->add_steps(interpreter.steps());
    return built;
  } catch (const Error&) {
    candidates->add_steps(interpreter.steps());
    throw;
  }
}

bool is_shipped_import(const Rule& rule) {
  const SourceFile* file = rule.span().file;
  const auto is_its_file = [&](const SourceFile& each) { return each.text.data() == file->text.data(); };
  return rule.root != nullptr && rule.root->vocabulary == Vocabulary::Framework && file != nullptr &&
         std::ranges::any_of(shipped_rule_files(), is_its_file);
}

/// A model's file states the types of its results, and only what an op means shows that they can't be right. The
/// error has no place, so it gets that file's.
Error contradiction_in_model(const Graph& graph, NodeId node, const Rule& rule, const Error& failure) {
  const auto* wrong = dynamic_cast<const WrongReplacement*>(&failure);
  return error("{} doesn't fit the types that this file gives it: {}", to_string(*graph.origin(node)),
               wrong != nullptr ? "its operands make " + to_string(wrong->made) : failure.message())
      .with_note("the file has " + print_node(graph, node))
      .with_note(fmt::format("what it means is defined at {}", rule.span().place()))
      .with_help("export the model again; if its framework runs this file, that definition is too narrow");
}

}  // namespace

std::vector<NodeId> Rewrite::added(const Graph& graph) const {
  return cone_since(graph, all_replacements(*this), first_new);
}

void Rewrite::redirect_uses(Graph& graph) const {
  for (const auto& [i, value] : ranges::views::enumerate(replacement)) {
    if (value) graph.replace_uses(graph.result(node, i), value);
  }
  for (const auto& [sibling, value] : siblings) graph.replace_uses(sibling, value);
}

std::optional<Rewrite> Engine::try_rule(Graph& graph, const Rule& rule, NodeId node, Miss* miss,
                                        RuleSet::Candidates* candidates) const {
  Miss watched;
  const bool is_watched = watcher != nullptr && watcher->wants_misses(rule);
  if (is_watched && miss == nullptr) miss = &watched;
  const NodeId first_new = graph.next_node();
  // Candidates come from a rule set, which has read them.
  if (candidates == nullptr) read_whole(rule);
  try {
    Interpreter interpreter({graph, capabilities});
    const std::optional<Attr> built = apply_counting_steps(interpreter, rule, node, miss, candidates);
    if (built) {
      const std::vector<ValueId>& roots = interpreter.roots();
      Rewrite rewrite = roots.empty() ? Rewrite{rule, node, checked_replacement(graph, node, *built), first_new}
                                      : rewrite_of_several(graph, {rule, node, {}, first_new}, roots, *built);
      if (std::string objection = objection_to(graph, rewrite, roots, *this); !objection.empty()) {
        if (miss != nullptr) *miss = {INT32_MAX, rule.body.result.span, std::move(objection)};
      } else if (watcher == nullptr || watcher->permit(graph, rewrite)) {
        return rewrite;
      } else {
        graph.erase_unused(first_new);
        return std::nullopt;
      }
    } else if (candidates != nullptr && interpreter.stayed_local()) {
      candidates->rule_out();
    }
  } catch (const Error& failure) {
    graph.erase_unused(first_new);
    const Origin* origin = graph.origin(node);
    if (origin != nullptr && is_shipped_import(rule)) throw contradiction_in_model(graph, node, rule, failure);
    throw failure.at(rule.body.result.span)
        .with_note(fmt::format("while applying {} `{}` to {}{}", rule.is_definition ? "the definition of" : "the rule",
                               rule.name.text(), print_node(graph, node),
                               origin != nullptr ? ", from " + to_string(*origin) : ""));
  }
  graph.erase_unused(first_new);
  if (is_watched) watcher->missed(graph, rule, node, *miss);
  return std::nullopt;
}

}  // namespace rewrite
