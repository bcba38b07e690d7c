#include "patterns/tools/rule_pages.hpp"

#include <algorithm>
#include <sstream>

#include "ir/support/words.hpp"
#include "patterns/check/check.hpp"
#include "patterns/tools/glossary.hpp"
#include "patterns/tools/layout.hpp"

namespace rewrite {
namespace {

struct Listing {
  std::string_view heading;  ///< the phase of a rule, and the kind of anything else
  Term term;
};

bool is_same_place(Span a, Span b) { return a.file == b.file && a.offset == b.offset; }

/// Rules in the order in which they are tried, and then other names if the query can mean those.
std::vector<Listing> listings_for(const Library& library, const RuleQuery& query) {
  const OpDef* op = query.op ? &library.ops().named_at(*query.op, {}) : nullptr;
  std::vector<const Rule*> rules = library.rules();
  std::erase_if(rules, [&](const Rule* rule) {
    return rule->is_definition || rule->is_claim || query.kind.value_or("rule") != "rule" ||
           (op != nullptr && !rule->is_rooted_at(*op)) ||
           (query.phase && rule->phase != query.phase && leader_of(*rule->phase) != query.phase);
  });
  std::ranges::stable_sort(rules, {}, [](const Rule* rule) { return leader_of(*rule->phase); });
  std::vector<Listing> listings;
  for (const Rule* rule : rules) {
    const auto is_family = [&](const Listing& other) {
      return is_same_place(other.term.span, rule->span()) && other.term.name == rule->body.name;
    };
    if (std::ranges::none_of(listings, is_family)) listings.push_back({to_string(*rule->phase), term_of(*rule)});
  }
  if (query.phase || (op == nullptr && query.text.empty() && !query.kind)) return listings;
  for (Term& term : glossary_of(library)) {
    const bool is_frozen = library.modules().at(term.span).name == kFrozenModule;
    if ((term.function != nullptr && !term.function->is_exported) || (is_frozen && term.name != query.text)) continue;
    if (query.kind.value_or(std::string(term.kind)) == term.kind &&
        (op == nullptr || (term.kind == "op" && term.name == op->name)))
      listings.push_back({term.kind, std::move(term)});
  }
  return listings;
}

bool holds_words(const Term& term, const std::string& words) {
  const std::string text = lower_case(term.name + '\n' + term.doc);
  std::istringstream stream(lower_case(words));
  return std::all_of(std::istream_iterator<std::string>(stream), {},
                     [&](const std::string& word) { return text.find(word) != std::string::npos; });
}

std::string line_about(const Listing& listing) {
  constexpr std::size_t kWidth = 120;
  std::string doc = listing.term.doc;
  std::ranges::replace(doc, '\n', ' ');
  std::string line = fmt::format("{:<13}{}", listing.heading, listing.term.signature);
  if (doc.empty()) return line + '\n';
  line = fmt::format("{:<44}  {}", line, doc);
  const std::size_t cut = line.rfind(' ', kWidth - 4);
  if (line.size() <= kWidth) return line + '\n';
  return cut > line.size() - doc.size() ? line.substr(0, cut) + " ...\n"
                                        : line.substr(0, line.size() - doc.size() - 2) + '\n';
}

/// The declaration that holds the place, with its `for` and its examples.
std::string source_around(Span place) {
  const std::vector<StyledToken> tokens = styled_tokens(*place.file);
  const auto starts_one = [](const StyledToken& each) { return each.starts_declaration && each.starts_paragraph; };
  const auto here = std::ranges::lower_bound(tokens, place.offset, {},
                                             [](const StyledToken& each) { return each.token.span.offset; });
  const auto first = std::find_if(std::make_reverse_iterator(here), tokens.rend(), starts_one);
  const auto next = std::find_if(here, tokens.end(), starts_one);
  std::string text(first->token.span.through(std::prev(next)->token.span).text());
  std::erase(text, '\r');
  return "\n" + text + "\n";
}

std::string page_about(Library& library, const Listing& listing) {
  const Term& term = listing.term;
  std::string page = fmt::format("{} {}\n", term.kind, term.signature);
  if (!term.doc.empty()) page += "  " + indented(term.doc, "  ") + "\n";
  if (term.span.file == nullptr || term.span.file == &shipped_manual().front()) return page + "Place: built in\n";
  page += fmt::format("Place: {}\n", term.span.place());
  if (const std::string& module = library.modules().at(term.span).name; term.function != nullptr && !module.empty())
    page += fmt::format("Needs: use {}\n", module);

  std::vector<const Rule*> members = library.rules();
  std::erase_if(members, [&](const Rule* rule) {
    return !is_same_place(rule->span(), term.span) || rule->name.text() != term.name;
  });
  if (term.kind == "rule") {
    const Function* condition = members.front()->condition;
    page += fmt::format("Phase: {}{}\n", listing.heading,
                        condition != nullptr ? fmt::format(" if {}", condition->result.span.text()) : "");
  }
  for (const Rule* rule : members) {
    const std::string_view which = rule->is_claim ? rule->pattern.span.text() : rule->root->name;
    page += fmt::format("Check: {}{}\n", members.size() > 1 ? fmt::format("for {}, ", which) : "",
                        how_checked(library, *rule));
  }
  page += source_around(term.span);
  for (const RuleTest* test : library.tests()) {
    if (members.empty() || test->example_of != nullptr || test->subject != term.name) continue;
    if (const std::string source = source_around(test->span); page.find(source) == std::string::npos) page += source;
  }
  return page;
}

}  // namespace

std::string describe_rules(Library& library, const RuleQuery& query) {
  const std::vector<Listing> listings = listings_for(library, query);
  std::vector<std::string> pages;
  std::string list;
  std::vector<std::string_view> names;
  for (const Listing& listing : listings) {
    names.emplace_back(listing.term.name);
    if (listing.term.name == query.text) {
      pages.push_back(page_about(library, listing));
    } else if (holds_words(listing.term, query.text)) {
      list += line_about(listing);
    }
  }
  if (pages.empty() && list.empty()) {
    if (query.text.empty()) throw error("there is no such {}", query.kind.value_or("rule"));
    throw error("no name or doc holds `{}`", query.text).with_help(did_you_mean(query.text, names));
  }
  if (!list.empty()) pages.push_back((pages.empty() ? "" : "See also:\n") + list);
  return joined(pages, "\n");
}

}  // namespace rewrite
