#include "patterns/tools/glossary.hpp"

#include <algorithm>

#include "patterns/engine/builtins.hpp"
#include "patterns/syntax/doc.hpp"

namespace rewrite {
namespace {

Term term_of_function(const Function& function) {
  const std::string_view kind = !function.cases.empty() ? "analysis" : function.pattern ? "pattern" : "function";
  const bool states_result = function.result_type && !function.pattern && *function.result_type != AttrType();
  return {kind,
          function.name,
          function.name + to_string(function.params) + (states_result ? " -> " + to_string(*function.result_type) : ""),
          doc_above(function.span),
          function.span,
          &function};
}

/// Its doc is its row in the manual's table, which it may share with its kin.
Term term_of_builtin(const Builtin& builtin) {
  Term term{"function", std::string(builtin.name), std::string(builtin.name).append(builtin.signature)};
  const SourceFile& manual = shipped_manual().front();
  for (std::size_t at = manual.text.find("| Built-in function");
       (at = manual.text.find("\n| ", at)) != std::string_view::npos;) {
    at += 3;
    const std::string_view row = manual.text.substr(at, manual.text.find(" |\n", at) - at);
    const std::string_view calls = row.substr(0, row.find(" | "));
    const std::size_t found = std::min(calls.find('`' + term.name + '`'), calls.find('`' + term.name + '('));
    if (found == std::string_view::npos) continue;
    term.doc = fmt::format("{}: {}.", calls, row.substr(calls.size() + 3));
    term.span = {&manual, static_cast<std::uint32_t>(at + found + 1), static_cast<std::uint32_t>(term.name.size())};
    break;
  }
  return term;
}

Term term_of_capability(const Capability& capability) {
  Term term{capability.type ? "setting" : "feature", capability.name, capability.name, doc_above(capability.span),
            capability.span};
  if (capability.type)
    term.signature += fmt::format(": {} = {}", to_string(*capability.type), to_string(capability.default_value));
  return term;
}

}  // namespace

Term term_of(const Rule& rule) { return {"rule", rule.body.name, rule.body.name, doc_above(rule.span()), rule.span()}; }

std::vector<Term> glossary_of(const Library& library) {
  std::vector<Term> terms;
  std::map<const OpDef*, Span> op_places;
  for (const Declarations& batch : library.batches()) {
    for (const Function& function : batch.functions) terms.push_back(term_of_function(function));
    for (const OpDeclaration& each : batch.ops)
      op_places[each.definition != nullptr ? each.definition->root : library.ops().find(each.span.text())] = each.span;
  }
  for (const OpDef* op : library.ops().all()) {
    if (op->has(Trait::Pinned) || op->functional != nullptr || library.ops().find(op->name) != op) continue;
    const Span span = op_places[op];
    terms.push_back({"op", op->name, op->signature() + (op->returns_list ? " -> tensor[]" : ""),
                     span.file != nullptr ? doc_above(span) : "", span});
  }
  for (const std::string_view name : builtin_names()) {
    const bool is_operator =
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string_view::npos || name == "in";
    if (!is_operator) terms.push_back(term_of_builtin(*find_builtin(name)));
  }
  for (const auto& entry : library.modules().capabilities()) terms.push_back(term_of_capability(*entry.second));
  std::ranges::stable_sort(
      terms, {}, [](const Term& term) { return std::pair<std::string_view, std::string_view>(term.kind, term.name); });
  return terms;
}

}  // namespace rewrite
