#include "patterns/syntax/definition_parser.hpp"

#include "ir/text/signature.hpp"
#include "patterns/syntax/doc.hpp"
#include "patterns/syntax/expression_parser.hpp"
#include "patterns/syntax/words.hpp"

namespace rewrite {
namespace {

void parse_tolerance(Lexer& lexer, Tolerance& tolerance) {
  if (lexer.peek_second().is("steps")) {
    tolerance.steps = lexer.expect_int("a whole number");
    lexer.next();
  } else if (lexer.peek().kind == Token::Kind::Float || lexer.peek().kind == Token::Kind::Int) {
    tolerance.floats = number_of(lexer.next()).real();
  } else {
    throw lexer.unexpected("a tolerance");
  }
}

void parse_rule_names(Lexer& lexer, std::vector<Token>& names) {
  do {
    names.push_back(lexer.expect_name("a rule's name"));
  } while (lexer.accept(","));
}

void parse_rule_option(Lexer& lexer, Rule& rule) {
  if (lexer.accept("within")) return parse_tolerance(lexer, rule.tolerance);
  if (lexer.version() == 1) {
    if (!lexer.accept("priority")) throw lexer.unexpected("`:`, `priority` or `within`");
    rule.priority = lexer.expect_int("a whole number");
  } else if (lexer.accept("before")) {
    parse_rule_names(lexer, rule.order.before);
  } else if (lexer.accept("after")) {
    parse_rule_names(lexer, rule.order.after);
  } else if (lexer.accept("first") || lexer.accept("last")) {
    rule.order.tier = lexer.previous().is("first") ? Order::Tier::First : Order::Tier::Last;
  } else if (lexer.accept("if")) {
    lexer.expect("cheaper");
    rule.only_if_cheaper = true;
  } else {
    const Error failure = lexer.unexpected("`:`, `before`, `after`, `first`, `last`, `within` or `if cheaper`");
    throw lexer.peek().is("priority") ? failure.with_help("name the rules to pass; `rewrite fmt --upgrade` finds them")
                                      : failure;
  }
}

/// The rule that puts what an analysis ensures in the place of a tensor that one of its cases matches.
Rule claim_of(const Function& analysis, const Pattern& pattern, const Expr& ensured) {
  const Span span = analysis.span;
  const Expr result{.kind = Expr::Kind::Name, .span = span, .name = "result"};
  const auto call = [&](std::string_view name, std::vector<Expr> items) {
    return Expr{.kind = Expr::Kind::Call, .span = span, .name = name, .items = std::move(items)};
  };
  const Symbol name(analysis.name);
  Rule claim{.name = name, .phase = Phase::Lower, .is_claim = true, .pattern = pattern};
  claim.body = {.name = analysis.name, .span = span, .result = ensured};
  // A replacement may not read what it replaces, so it gets a copy.
  claim.body.clauses.push_back({.names = {{span, Symbol(analysis.params.front().name).text()}},
                                .value = call("with_operands", {result, call("operands", {result})})});
  claim.body.clauses.push_back({.names = {{span, "result"}}, .value = call(name.text(), {result})});
  return claim;
}

/// A declaration starts with two names, or is an example. In a pattern, one of two names is a word of the language.
bool at_case(const Lexer& lexer) {
  const Token& word = lexer.peek();
  if (lexer.at_end() || word.is("example")) return false;
  const Token& after = lexer.peek_second();
  return word.kind != Token::Kind::Name || !(is_name(after) || after.kind == Token::Kind::String) ||
         is_among(word.text(), {"const", "only", "each", "scalar", "through"});
}

Capability parse_capability_name(Lexer& lexer, std::string_view what) {
  const Token name = lexer.expect_name(fmt::format("the {}'s name", what));
  if (doc_above(name.span).empty())
    throw error("this {} doesn't say what it means", what).at(name.span).with_help("add a `///` comment above it");
  return {.name = std::string(name.text()), .span = name.span};
}

}  // namespace

Function parse_function_name(Lexer& lexer, std::string_view what) {
  const Token name = lexer.expect_name(what);
  return {.name = std::string(name.text()), .span = name.span};
}

void parse_signature(Lexer& lexer, Function& function) {
  function.params = parse_params(lexer);
  if (lexer.accept("->")) function.result_type = parse_attr_type(lexer);
}

void parse_body(Lexer& lexer, Function& function) {
  if (lexer.accept("=")) {
    function.result = parse_expression(lexer);
  } else if (lexer.accept(":")) {
    parse_clauses_and_result(lexer, function);
  } else {
    throw lexer.unexpected("`=` or `:`");
  }
}

Rule parse_rule_head(Lexer& lexer) {
  const Token name = lexer.expect_name("the rule's name");
  Rule rule{.name = Symbol(name.text()), .version = lexer.version()};
  rule.body.name = name.text();
  rule.body.span = name.span;
  while (!lexer.accept(":")) parse_rule_option(lexer, rule);
  return rule;
}

Function parse_named_pattern(Lexer& lexer) {
  Function named = parse_function_name(lexer, "the pattern's name");
  named.params = parse_params(lexer);
  lexer.expect("=");
  named.pattern = parse_pattern(lexer);
  named.clauses = parse_clauses(lexer);
  return named;
}

Function parse_analysis(Lexer& lexer, std::vector<Rule>& claims) {
  Function analysis = parse_function_name(lexer, "the analysis's name");
  parse_signature(lexer, analysis);
  if (analysis.params.size() != 1 || !analysis.result_type) {
    throw error("an analysis takes one tensor, and states the type of its fact")
        .at(analysis.span)
        .with_help(fmt::format("write `analysis {}(t) -> float`", analysis.name));
  }
  analysis.params.front().type = {AttrType::Base::Tensor};
  std::optional<Expr> ensured;
  Tolerance tolerance;
  if (lexer.accept("ensures")) {
    lexer.expect(analysis.params.front().name);
    lexer.expect("==");
    ensured = parse_expression(lexer);
    while (lexer.accept("within")) parse_tolerance(lexer, tolerance);
  }
  lexer.expect(":");
  for (bool is_total = false; !is_total;) {
    if (!at_case(lexer))
      throw error("`{}` has no case for what the others leave", analysis.name)
          .at(analysis.span)
          .with_help("end with `_ =>`");
    Function each{.name = analysis.name, .span = lexer.peek().span, .params = analysis.params};
    const Pattern& pattern = each.pattern.emplace(parse_pattern(lexer));
    parse_clauses_and_result(lexer, each);
    const bool takes_any_op = pattern.kind == Pattern::Kind::Wildcard;
    is_total = takes_any_op && std::ranges::count(each.clauses, Clause::Kind::If, &Clause::kind) == 0;
    if (ensured && (is_total || !takes_any_op))
      claims.emplace_back(claim_of(analysis, pattern, *ensured)).tolerance = tolerance;
    analysis.cases.push_back(std::move(each));
  }
  return analysis;
}

Capability parse_feature(Lexer& lexer) { return parse_capability_name(lexer, "feature"); }

Capability parse_setting(Lexer& lexer) {
  Capability setting = parse_capability_name(lexer, "setting");
  lexer.expect(":");
  const AttrType type = parse_attr_type(lexer);
  lexer.expect("=");
  const std::optional<Attr> value = converted(parse_literal(lexer), type);
  if (!value) throw error("the default must be {}", to_string(type)).at(lexer.previous().span);
  setting.type = type;
  setting.default_value = *value;
  return setting;
}

}  // namespace rewrite
