#include "patterns/syntax/file_parser.hpp"

#include <algorithm>

#include <range/v3/view/zip.hpp>

#include "ir/text/signature.hpp"
#include "patterns/syntax/expression_parser.hpp"

namespace rewrite {

struct UnreadText {
  Lexer lexer;
  std::uint32_t end = 0;  ///< where the next declaration was taken to start
};

namespace {

constexpr std::array<std::pair<std::string_view, Trait>, 9> kTraitWords{{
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
constexpr std::array<std::string_view, 9> kDeclarationWords{"rule",  "op",     "fn",  "test",  "example",
                                                            "phase", "import", "for", "target"};

std::optional<Trait> trait_named(const Token& token) {
  for (const auto& [word, trait] : kTraitWords) {
    if (token.is(word)) return trait;
  }
  return std::nullopt;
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

void parse_pattern_and_body(Lexer& lexer, Rule& rule) {
  rule.pattern = parse_pattern(lexer);
  parse_clauses_and_result(lexer, rule.body);
}

void expect_end_of(const UnreadText& text) {
  if (text.lexer.peek().span.offset == text.end) return;
  throw error("in a shipped file, each declaration starts a line, and its other lines are indented")
      .at(text.lexer.peek().span);
}

class FileParser {
 public:
  FileParser(const SourceFile& file, Declarations& out, const TargetParser& parse_target, ReadScope scope)
      : lexer_(file), out_(out), parse_target_(parse_target), scope_(scope) {}

  std::vector<Import> parse() && {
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
    return std::move(imports_);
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
           std::ranges::find(kDeclarationWords, word.text()) != kDeclarationWords.end();
  }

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

  static bool is_indented(const Token& token) {
    const char before = token.span.file->text[token.span.offset - 1];
    return before == ' ' || before == '\t';
  }

  void parse_declaration() {
    if (lexer_.accept("import")) {
      const Span span = lexer_.peek().span;
      imports_.push_back({lexer_.expect_string("a file's name in quotes"), span});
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

  /// A declaration that a family may repeat.
  void parse_member() {
    if (lexer_.accept("rule")) {
      parse_rule();
    } else if (lexer_.accept("fn")) {
      Function function = parse_head("a function's name");
      read_body(function);
      out_.functions.push_back(std::move(function));
    } else if (lexer_.peek().is("test") || lexer_.peek().is("example")) {
      parse_test();
    } else if (lexer_.peek().is("op") || trait_named(lexer_.peek())) {
      parse_op();
    } else {
      throw lexer_.unexpected("a declaration such as `rule`, `op`, `fn` or `test`")
          .with_help(did_you_mean(lexer_.peek().text(), {kDeclarationWords.begin(), kDeclarationWords.end()}));
    }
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

  Function parse_head(std::string_view what) {
    const Token name = lexer_.expect_name(what);
    Function function{.name = std::string(name.text()), .span = name.span, .params = parse_params(lexer_)};
    if (lexer_.accept("->")) function.result_type = parse_attr_type(lexer_);
    return function;
  }

  void leave_unread(Function& function) {
    function.unread = std::make_shared<UnreadText>(UnreadText{lexer_});
    lexer_.skip_indented_lines();
    function.unread->end = lexer_.peek().span.offset;
  }

  void read_body(Function& function) {
    return scope_ == ReadScope::Whole ? parse_body(lexer_, function) : leave_unread(function);
  }

  void parse_op() {
    OpDef op;
    while (const std::optional<Trait> trait = trait_named(lexer_.peek())) {
      op.traits |= *trait;
      lexer_.next();
    }
    lexer_.expect("op");
    Function definition = parse_head("an op's name");
    op.name = definition.name;
    op.vocabulary = op.name.find('.') == std::string::npos ? Vocabulary::Core : Vocabulary::Framework;
    op.params = definition.params;
    op.returns_list = definition.result_type && definition.result_type->depth > 0;
    if (op.has(Trait::Pointwise)) op.traits |= Trait::AnyLayout;
    OpDeclaration declaration{std::move(op), definition.span};
    if (lexer_.peek().is("=") || lexer_.peek().is(":")) {
      read_body(definition);
      declaration.definition = &out_.rules.emplace_back(Rule{.is_definition = true, .body = std::move(definition)});
    }
    last_rule_ = declaration.definition;
    out_.ops.push_back(std::move(declaration));
  }

  void parse_rule() {
    const Token name = lexer_.expect_name("the rule's name");
    Rule rule{.name = Symbol(name.text()), .phase = phase_, .condition = condition_};
    rule.body.name = name.text();
    rule.body.span = name.span;
    while (!lexer_.accept(":")) {
      if (lexer_.accept("priority")) {
        rule.priority = lexer_.expect_int("a whole number");
      } else if (!lexer_.accept("within")) {
        throw lexer_.unexpected("`:`, `priority` or `within`");
      } else if (lexer_.peek_second().is("steps")) {
        rule.tolerance.steps = lexer_.expect_int("a whole number");
        lexer_.next();
      } else if (lexer_.peek().kind == Token::Kind::Float || lexer_.peek().kind == Token::Kind::Int) {
        rule.tolerance.floats = number_of(lexer_.next()).real();
      } else {
        throw lexer_.unexpected("a tolerance");
      }
    }
    if (scope_ == ReadScope::Whole) {
      parse_pattern_and_body(lexer_, rule);
    } else {
      rule.pattern = {.kind = Pattern::Kind::Op, .span = lexer_.peek().span, .name = lexer_.peek().text()};
      leave_unread(rule.body);
    }
    last_rule_ = &out_.rules.emplace_back(std::move(rule));
  }

  void parse_test() {
    const Token word = lexer_.next();
    const bool is_example = word.is("example");
    if (is_example && last_rule_ == nullptr)
      throw error("an example follows a rule or an op's definition").at(word.span);
    const Token subject = is_example ? word : lexer_.expect_name("the name of a rule, an op or a phase");
    Capabilities capabilities;
    if (lexer_.accept("with")) {
      do {
        std::string name = lexer_.expect_string("a feature in quotes");
        if (lexer_.accept("=")) {
          capabilities.settings[name] = parse_literal(lexer_);
        } else {
          capabilities.features.insert(std::move(name));
        }
      } while (lexer_.accept(","));
    }
    if (!is_example) {
      lexer_.expect(":");
      lexer_.expect("given");
    }
    out_.tests.push_back({is_example ? last_rule_->body.name : std::string(subject.text()), subject.span,
                          is_example ? last_rule_ : nullptr, std::move(capabilities), lexer_});
    if (scope_ == ReadScope::Heads) lexer_.skip_indented_lines();
    while (!at_declaration()) lexer_.next();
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

std::vector<Import> parse_file(const SourceFile& file, Declarations& declarations, const TargetParser& parse_target,
                               ReadScope scope) {
  return FileParser(file, declarations, parse_target, scope).parse();
}

void parse_unread(Function& function) {
  const std::shared_ptr<UnreadText> text = std::move(function.unread);
  if (!text) return;
  parse_body(text->lexer, function);
  expect_end_of(*text);
}

void parse_unread(Rule& rule) {
  const std::shared_ptr<UnreadText> text = std::move(rule.body.unread);
  if (!text) return;
  parse_pattern_and_body(text->lexer, rule);
  expect_end_of(*text);
}

}  // namespace rewrite
