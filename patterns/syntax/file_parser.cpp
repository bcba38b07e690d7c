#include "patterns/syntax/file_parser.hpp"

#include <algorithm>

#include <range/v3/view/zip.hpp>

#include "ir/support/words.hpp"
#include "ir/text/signature.hpp"
#include "patterns/syntax/definition_parser.hpp"
#include "patterns/syntax/expression_parser.hpp"

namespace rewrite {

struct UnreadText {
  Lexer lexer;
  std::uint32_t end = 0;  ///< where the next declaration was taken to start
};

namespace {

constexpr std::array<std::pair<std::string_view, Trait>, 10> kTraitWords{{
    {"plain", Trait{}},  // NOLINT(bugprone-invalid-enum-default-initialization): it stands for no trait
    {"pointwise", Trait::Pointwise},
    {"commutative", Trait::Commutative},
    {"lazy", Trait::Lazy},
    {"view", Trait::Aliases},
    {"maybe_view", Trait::MayAlias},
    {"exact", Trait::Exact},
    {"multiplies", Trait::Multiplies},
    {"quantizes", Trait::Quantizes},
    {"dequantizes", Trait::Dequantizes},
}};

const std::vector<std::string_view>& declaration_words(int version) {
  static const std::vector<std::string_view> kOld{"rule",  "op",     "fn",  "test",  "example",
                                                  "phase", "import", "for", "target"};
  static const std::vector<std::string_view> kNew{"rule",     "op",      "fn",      "test",   "example",
                                                  "phase",    "use",     "for",     "target", "pattern",
                                                  "analysis", "feature", "setting", "export", "override"};
  return version == 1 ? kOld : kNew;
}

std::optional<Trait> trait_named(const Token& token) {
  for (const auto& [word, trait] : kTraitWords) {
    if (token.is(word)) return trait;
  }
  return std::nullopt;
}

void expect_end_of(const UnreadText& text) {
  if (text.lexer.peek().span.offset == text.end) return;
  throw error("in a shipped file, each declaration starts a line, and its other lines are indented")
      .at(text.lexer.peek().span);
}

void parse_pattern_and_result(Lexer& lexer, Rule& rule) {
  rule.pattern = parse_rule_pattern(lexer);
  parse_clauses_and_result(lexer, rule.body);
}

class FileParser {
 public:
  FileParser(const SourceFile& file, Declarations& out, const TargetParser& parse_target, ReadScope scope)
      : lexer_(file), out_(out), parse_target_(parse_target), scope_(scope) {}

  FileHead parse() && {
    lexer_.accept_version(kRulesVersion);
    while (!lexer_.at_end()) {
      const std::uint32_t start = lexer_.peek().span.offset;
      try {
        parse_declaration();
      } catch (const Error& failure) {
        out_.errors.push_back(failure.diagnostics().front());
        skip_declaration(start);
      }
    }
    return {lexer_.version(), std::move(imports_)};
  }

 private:
  /// Whether a declaration starts here. Graphs and bodies may use these words as names, but not in these ways.
  [[nodiscard]] bool at_declaration() const {
    const Token& word = lexer_.peek();
    const Token& after = lexer_.peek_second();
    if (!word.starts_line || word.kind != Token::Kind::Name) return lexer_.at_end();
    if (trait_named(word)) return after.is("op") || trait_named(after);
    const bool names_something = after.kind == Token::Kind::Name || after.kind == Token::Kind::String;
    return (names_something || word.is("example")) &&
           std::ranges::count(declaration_words(lexer_.version()), word.text()) > 0;
  }

  bool accept_new_word(std::string_view word) { return lexer_.version() > 1 && lexer_.accept(word); }

  void skip_declaration(std::uint32_t start) {
    lexer_.substitute({});
    last_rule_ = nullptr;
    if (lexer_.peek().span.offset == start) lexer_.next();
    // `for` may go on with a comprehension, and an example has lost what it belongs to.
    while (!at_declaration() || lexer_.peek().is("example") ||
           (lexer_.peek().is("for") && is_indented(lexer_.peek()))) {
      lexer_.next();
    }
  }

  void parse_declaration() {
    if (lexer_.accept(lexer_.version() == 1 ? "import" : "use")) {
      do {
        parse_import();
      } while (accept_new_word(","));
    } else if (accept_new_word("feature")) {
      out_.capabilities.push_back(parse_feature(lexer_));
    } else if (accept_new_word("setting")) {
      out_.capabilities.push_back(parse_setting(lexer_));
    } else if (lexer_.accept("phase")) {
      parse_phase_line();
    } else if (lexer_.accept("for")) {
      parse_family();
    } else if (lexer_.peek().is("target") && !parse_target_) {
      skip_declaration(lexer_.peek().span.offset);  // a descriptor is being read for its rules alone
    } else if (lexer_.peek().is("target")) {
      parse_target_(lexer_);
    } else {
      parse_member();
    }
  }

  void parse_import() {
    const Token what = lexer_.peek();
    if (lexer_.version() > 1 && what.kind == Token::Kind::Name) {
      imports_.push_back({std::string(lexer_.next().text()), what.span, false});
    } else {
      imports_.push_back({lexer_.expect_string("a file's name in quotes"), what.span});
    }
  }

  /// A declaration that a family may repeat.
  void parse_member() {
    if (accept_new_word("export")) {
      if (!accept_function()) throw lexer_.unexpected("`fn`, `pattern` or `analysis`");
      out_.functions.back().is_exported = true;
    } else if (accept_new_word("override")) {
      lexer_.expect("rule");
      parse_rule().order.overrides = true;
    } else if (lexer_.accept("rule")) {
      parse_rule();
    } else if (lexer_.peek().is("test") || lexer_.peek().is("example")) {
      parse_test();
    } else if (lexer_.peek().is("op") || trait_named(lexer_.peek())) {
      parse_op();
    } else if (!accept_function()) {
      throw lexer_.unexpected("a declaration such as `rule`, `op`, `fn` or `test`").with_help(help_with_declaration());
    }
  }

  [[nodiscard]] std::string help_with_declaration() const {
    const std::string_view word = lexer_.peek().text();
    if (word == "import") return "version 2 says `use`";
    if (lexer_.version() == 1 && std::ranges::count(declaration_words(2), word) > 0)
      return fmt::format("`{}` needs `version 2` at the top of the file", word);
    return did_you_mean(word, declaration_words(lexer_.version()));
  }

  bool accept_function() {
    Function function;
    if (lexer_.accept("fn")) {
      function = parse_function_name(lexer_, "a function's name");
      if (scope_ == ReadScope::Heads) {
        leave_unread(function, lexer_);
      } else {
        parse_signature(lexer_, function);
        parse_body(lexer_, function);
      }
    } else if (accept_new_word("pattern")) {
      function = parse_named_pattern(lexer_);
    } else if (accept_new_word("analysis")) {
      std::vector<Rule> claims;
      function = parse_analysis(lexer_, claims);
      last_rule_ = nullptr;
      for (Rule& claim : claims) last_rule_ = &out_.rules.emplace_back(std::move(claim));
    } else {
      return false;
    }
    out_.functions.push_back(std::move(function));
    return true;
  }

  void parse_phase_line() {
    const Token name = lexer_.expect_name("a phase");
    phase_ = parse_phase(name.text());
    condition_ = nullptr;
    if (!phase_) {
      throw error("there is no phase `{}`", name.text())
          .at(name.span)
          .with_help(did_you_mean(name.text(), {kPhaseNames.begin(), kPhaseNames.end()}));
    }
    if (!lexer_.accept("if")) return;
    condition_ = &out_.conditions.emplace_back(
        Function{.span = name.span, .result = parse_expression(lexer_), .result_type = AttrType{AttrType::Base::Bool}});
  }

  Token parse_word() {
    const Token::Kind kind = lexer_.peek().kind;
    if (kind == Token::Kind::End || kind == Token::Kind::Punctuation || kind == Token::Kind::Invalid) {
      throw lexer_.unexpected("a name, a number or a string");
    }
    return lexer_.next();
  }

  void parse_family() {
    std::vector<std::string_view> names;
    do {
      names.push_back(lexer_.expect_name("a name").text());
    } while (lexer_.accept(","));
    lexer_.expect("in");
    lexer_.expect("[");
    std::vector<Lexer::Substitutions> entries;
    lexer_.list_until("]", [&] {
      std::vector<Token> words;
      if (lexer_.accept("(")) {
        lexer_.list_until(")", [&] { words.push_back(parse_word()); });
      } else {
        words.push_back(parse_word());
      }
      if (words.size() != names.size())
        throw error("each entry needs {} words", names.size()).at(lexer_.previous().span);
      entries.emplace_back();
      for (const auto& [name, word] : ranges::views::zip(names, words)) entries.back().emplace_back(name, word);
    });
    if (entries.empty()) throw error("a family needs at least one entry").at(lexer_.previous().span);

    const Lexer start = lexer_;
    for (Lexer::Substitutions& entry : entries) {
      lexer_ = start;
      lexer_.substitute(std::move(entry));
      do {
        parse_member();
      } while (lexer_.peek().is("example"));
    }
    lexer_.substitute({});
  }

  void leave_unread(Function& function, Lexer from) {
    lexer_.skip_indented_lines();
    function.unread = std::make_shared<UnreadText>(UnreadText{std::move(from), lexer_.peek().span.offset});
  }

  void parse_op() {
    OpDeclaration declaration;
    OpDef& op = declaration.op;
    while (const std::optional<Trait> trait = trait_named(lexer_.peek())) {
      op.traits |= *trait;
      lexer_.next();
    }
    lexer_.expect("op");
    Function definition = parse_function_name(lexer_, "an op's name");
    const Lexer signature = lexer_;
    if (scope_ == ReadScope::Heads) {
      declaration.read_params = [signature] {
        Lexer lexer = signature;
        return parse_params(lexer);
      };
      lexer_.skip_parentheses();
      if (lexer_.accept("->")) definition.result_type = parse_attr_type(lexer_);
    } else {
      parse_signature(lexer_, definition);
    }
    op.name = definition.name;
    op.vocabulary = op.name.find('.') == std::string::npos ? Vocabulary::Core : Vocabulary::Framework;
    op.params = definition.params;
    op.returns_list = definition.result_type && definition.result_type->depth > 0;
    if (op.has(Trait::Pointwise)) op.traits |= Trait::AnyLayout;
    declaration.span = definition.span;
    if (lexer_.peek().is("=") || lexer_.peek().is(":")) {
      scope_ == ReadScope::Heads ? leave_unread(definition, signature) : parse_body(lexer_, definition);
      declaration.definition = &out_.rules.emplace_back(Rule{.is_definition = true, .body = std::move(definition)});
    }
    last_rule_ = declaration.definition;
    out_.ops.push_back(std::move(declaration));
  }

  /// Enough of a rule's pattern to tell its roots. Most are one call, whose arguments are then left out.
  Pattern parse_outline() {
    if (lexer_.peek_second().is("(")) {
      Lexer ahead = lexer_;
      const Token name = ahead.next();
      ahead.skip_parentheses();
      if (is_among(ahead.peek().text(), {"=>", "if", "let"}))
        return {.kind = Pattern::Kind::Op, .span = name.span, .name = name.text()};
    }
    return parse_rule_pattern(lexer_);
  }

  Rule& parse_rule() {
    Rule rule = parse_rule_head(lexer_);
    rule.phase = phase_;
    rule.condition = condition_;
    if (scope_ == ReadScope::Heads) {
      Lexer start = lexer_;
      rule.pattern = parse_outline();
      leave_unread(rule.body, std::move(start));
    } else {
      parse_pattern_and_result(lexer_, rule);
    }
    last_rule_ = &out_.rules.emplace_back(std::move(rule));
    return *last_rule_;
  }

  void parse_test() {
    const Token word = lexer_.next();
    const bool is_example = word.is("example");
    if (is_example && last_rule_ == nullptr)
      throw error("an example follows a rule, an op's definition, or an analysis with `ensures`").at(word.span);
    const Token subject = is_example ? word : lexer_.expect_name("the name of a rule, an op or a phase");
    Capabilities capabilities;
    if (lexer_.accept("with")) {
      do {
        CapabilityUse use{.span = lexer_.peek().span};
        use.name = lexer_.expect_string("a feature in quotes");
        if (lexer_.accept("=")) {
          use.value = capabilities.settings[use.name] = parse_literal(lexer_);
        } else {
          capabilities.features.insert(use.name);
        }
        out_.capability_uses.push_back(std::move(use));
      } while (lexer_.accept(","));
    }
    if (!is_example) {
      lexer_.expect(":");
      lexer_.expect("given");
    }
    out_.tests.push_back({is_example ? last_rule_->body.name : std::string(subject.text()), subject.span,
                          is_example ? last_rule_ : nullptr, std::move(capabilities), lexer_});
    if (scope_ == ReadScope::Heads) lexer_.skip_indented_lines();
    while (!at_declaration() && !at_stray_word()) lexer_.next();
  }

  /// Whether a line starts with a word that no graph goes on with, such as a misspelt `rule`. Version 1 passes over it.
  [[nodiscard]] bool at_stray_word() const {
    const Token& word = lexer_.peek();
    return lexer_.version() > 1 && word.kind == Token::Kind::Name && word.starts_line && !is_indented(word) &&
           !word.is("expect") && !is_among(lexer_.peek_second().text(), {"=", ",", ":"}) &&
           !is_among(lexer_.previous().text(), {"expect", "->", "=", ",", ":", "@", "(", "[", "{"});
  }

  Lexer lexer_;
  Declarations& out_;
  const TargetParser& parse_target_;
  ReadScope scope_;
  std::vector<Import> imports_;
  std::optional<Phase> phase_;
  const Function* condition_ = nullptr;
  Rule* last_rule_ = nullptr;
};

}  // namespace

std::optional<Phase> parse_phase(std::string_view name) {
  const auto* found = std::ranges::find(kPhaseNames, name);
  if (found == kPhaseNames.end()) return std::nullopt;
  return static_cast<Phase>(found - kPhaseNames.begin());
}

FileHead parse_file(const SourceFile& file, Declarations& declarations, const TargetParser& parse_target,
                    ReadScope scope) {
  return FileParser(file, declarations, parse_target, scope).parse();
}

void parse_unread(Function& function) {
  const std::shared_ptr<UnreadText> text = std::move(function.unread);
  if (!text) return;
  parse_signature(text->lexer, function);
  parse_body(text->lexer, function);
  expect_end_of(*text);
}

void parse_unread(Rule& rule) {
  const std::shared_ptr<UnreadText> text = std::move(rule.body.unread);
  if (!text) return;
  parse_pattern_and_result(text->lexer, rule);
  expect_end_of(*text);
}

}  // namespace rewrite
