#include "patterns/tools/upgrade.hpp"

#include <algorithm>
#include <span>

#include <range/v3/view/reverse.hpp>

#include "ir/support/os/paths.hpp"
#include "ir/support/words.hpp"
#include "patterns/tools/layout.hpp"

namespace rewrite {
namespace {

using ExprVisitor = std::function<void(const Expr&)>;

std::size_t end_of_span(Span span) { return span.offset + span.length; }

void visit_tree(const Expr& expr, const ExprVisitor& visit) {
  visit(expr);
  for (const Expr& item : expr.items) visit_tree(item, visit);
  for (const Clause& clause : expr.clauses) visit_tree(clause.value, visit);
}

/// Every expression in the file, apart from the conditions of phases.
void visit_bodies(const Library& library, const SourceFile& file, const ExprVisitor& visit) {
  const auto visit_body = [&](const Function& function) {
    if (function.span.file != &file) return;
    for (const Clause& clause : function.clauses) visit_tree(clause.value, visit);
    visit_tree(function.result, visit);
  };
  std::ranges::for_each(library.adopted(), visit_body);
  for (const Declarations& batch : library.batches()) {
    std::ranges::for_each(batch.functions, visit_body);
    std::ranges::for_each(batch.rules, visit_body, &Rule::body);
  }
}

/// The name in `has("name")` or `setting("name")`, or else empty.
std::string_view capability_asked(const Expr& expr) {
  const bool asks = expr.builtin != nullptr && is_among(expr.name, {"has", "setting"}) &&
                    expr.items.front().literal.kind() == Attr::Kind::String;
  return asks ? expr.items.front().literal.string() : "";
}

void split_conjunction(const Expr& expr, std::vector<const Expr*>& parts) {
  if (expr.kind != Expr::Kind::And) return parts.push_back(&expr);
  for (const Expr& side : expr.items) split_conjunction(side, parts);
}

/// The phase that runs when `cleanup` does and this holds, or empty.
std::string_view phase_implied_by(const Expr& condition) {
  if (condition.name == "!") return phase_implied_by(condition.items.front()) == "polish" ? "arrange" : "";
  const std::string_view feature = condition.name == "has" ? capability_asked(condition) : "";
  return feature == "laid_out" ? "polish" : feature == "turning" ? "turn" : "";
}

void parenthesize_is(const Expr& is, TextEdits& edits) {
  edits.insert({{is.items.front().span.offset, 0, "("}, {end_of_span(is.patterns.front().span), 0, ")"}});
}

class Upgrader {
 public:
  Upgrader(const Library& library, const SourceFile& file)
      : library_(library), file_(file), tokens_(styled_tokens(file)) {}

  TextEdits edits(const std::vector<CapabilityUse>& in_targets) && {
    for (const CapabilityUse& use : in_targets) note_capability(use.name, use.value.has_value());
    has_targets_ = std::ranges::any_of(
        tokens_, [](const StyledToken& each) { return each.starts_declaration && each.token.is("target"); });
    visit_bodies(library_, file_, [&](const Expr& expr) { note(expr); });
    for (const Declarations& batch : library_.batches()) {
      for (const CapabilityUse& use : batch.capability_uses) {
        if (use.span.file == &file_) note_capability(use.name, use.value.has_value());
      }
      for (const Function& condition : batch.conditions) {
        if (condition.span.file == &file_) upgrade_phase(condition);
      }
    }
    upgrade_words();
    return std::move(edits_);
  }

 private:
  [[nodiscard]] const Token& token_from(std::size_t offset) const {
    return std::ranges::lower_bound(tokens_, offset, {}, [](const StyledToken& each) { return each.token.span.offset; })
        ->token;
  }
  void replace(Span span, std::string text) { edits_.insert({span.offset, span.length, std::move(text)}); }

  void note_capability(std::string_view name, bool is_setting) { capabilities_.emplace(is_setting, name); }

  void note(const Expr& expr) {
    if (const std::string_view name = capability_asked(expr); !name.empty())
      note_capability(name, expr.name == "setting");
    if (expr.function != nullptr && expr.op == nullptr) called_.insert(expr.function->span.file);
    // These operators would now continue the pattern.
    if (expr.kind == Expr::Kind::Is &&
        is_among(token_from(end_of_span(expr.patterns.front().span)).text(), {"+", "-", "*", "/"}))
      parenthesize_is(expr, edits_);
  }

  void upgrade_phase(const Function& condition) {
    std::vector<const Expr*> parts;
    split_conjunction(condition.result, parts);
    const auto implying =
        std::ranges::find_if(parts, [](const Expr* part) { return !phase_implied_by(*part).empty(); });
    const Span line = condition.span.through(condition.result.span);
    // A condition with a comment in it stays as it is, which means the same.
    if (condition.span.text() == "cleanup" && implying != parts.end() &&
        line.text().find("//") == std::string_view::npos) {
      const std::string phase(phase_implied_by(**implying));
      parts.erase(implying);
      const std::string rest = joined(parts, [](const Expr* part) { return part->span.text(); }, " && ");
      replace(line, rest.empty() ? phase : phase + " if " + rest);
    }
    for (const Expr* part : parts) visit_tree(*part, [&](const Expr& expr) { note(expr); });
  }

  void upgrade_words() {
    // Without a version, the head goes below the comment that opens the file.
    std::size_t head = 0;
    while (file_.text.substr(head).starts_with("//") && !file_.text.substr(head).starts_with("///"))
      head = file_.text.find('\n', head) + 1;
    std::string version = "version 2\n";
    std::size_t uses = head;  // files are loaded in the order in which they are named, so new lines go last
    bool in_rule_head = false;
    for (const StyledToken* each = tokens_.data(); each != &tokens_.back(); ++each) {
      const Token& token = each->token;
      const Token& next = each[1].token;
      const std::string_view declares = each->starts_declaration ? token.text() : "";
      if (declares == "version") replace(next.span, "2");
      if (declares == "version") version.clear();
      if (declares == "import") replace(token.span, "use");
      if (declares == "version" || declares == "import") uses = file_.text.find('\n', next.span.offset) + 1;
      if (declares == "fn") replace(token.span, "export fn");
      in_rule_head = declares == "rule" || (in_rule_head && !token.is(":"));
      if (in_rule_head && token.is("priority") && !each[-1].starts_declaration) {
        for (const StyledToken& word : std::span(each, next.is("-") ? 3 : 2)) replace(word.token.span, "");
      }
      // A call of a function with such a name would be taken for the word.
      if (is_among(token.text(), {"scalar", "through", "every"}) && next.is("(") && !next.starts_line)
        replace(token.span.through(next.span), std::string(token.text()) + "(");
    }
    const std::string declarations = declare_capabilities();
    std::map<std::size_t, std::string> insertions{{head, version}};
    insertions[uses] += use_lines() + declarations + (declarations.empty() ? "" : "\n");
    for (const auto& [offset, text] : insertions) edits_.insert({offset, 0, text});
  }

  /// Version 1 also found functions in files that only other files imported.
  [[nodiscard]] std::string use_lines() const {
    const Modules& modules = library_.modules();
    std::set<std::string> lines;
    for (const SourceFile* callee : called_) {
      const Module& module = modules.at({callee});
      if (callee == &file_ || std::ranges::count(modules.at({&file_}).uses, &module) > 0) continue;
      const std::string path = path_from(folder_of(real_path_of(file_.name)), real_path_of(callee->name));
      lines.insert(fmt::format("use {}\n", module.name.empty() ? to_string(Attr(Symbol(path))) : module.name));
    }
    return joined(lines, "");
  }

  /// Files that are upgraded apart must declare a name alike, so a declaration depends on nothing but the name.
  std::string declare_capabilities() {
    const Modules& modules = library_.modules();
    std::string text;
    for (const auto& [is_setting, name] : capabilities_) {
      const auto found = modules.capabilities().find(name);
      const Capability* known = found != modules.capabilities().end() ? found->second : nullptr;
      const std::string_view home = known != nullptr ? modules.at(known->span).name : std::string_view();
      if (home == kFrozenModule) called_.insert(known->span.file);
      if (!home.empty() || (known != nullptr && has_targets_) || name.starts_with(kAcceptsPrefix)) continue;
      const SourceFile spelling{file_.name, name};
      if (const Token word = Lexer(spelling).next(); word.kind != Token::Kind::Name || word.text() != name)
        throw error("`{}` is not a name, so version 2 can't declare it", name).in(file_.name).with_help("rename it");
      const bool is_typed = known != nullptr && known->type;
      text += !is_setting ? fmt::format("/// Holds for a target that lists it.\nfeature {}\n", name)
                          : fmt::format("/// A value that a target may set.\nsetting {}: {} = {}\n", name,
                                        is_typed ? to_string(*known->type) : "any",
                                        is_typed ? to_string(known->default_value) : "none");
    }
    return text.empty() ? text : "\n" + text;
  }

  const Library& library_;
  const SourceFile& file_;
  std::vector<StyledToken> tokens_;
  TextEdits edits_;
  std::set<std::pair<bool, std::string>> capabilities_;  ///< each with whether it is a setting
  std::set<const SourceFile*> called_;
  bool has_targets_ = false;
};

}  // namespace

std::string edited(std::string_view text, const TextEdits& edits) {
  std::string result(text);
  for (const TextEdit& edit : edits | ranges::views::reverse) result.replace(edit.offset, edit.length, edit.text);
  return result;
}

TextEdits upgrade_edits(const Library& library, const SourceFile& file, const std::vector<CapabilityUse>& in_targets) {
  return Upgrader(library, file).edits(in_targets);
}

TextEdits number_guards(const Library& library, const SourceFile& file) {
  TextEdits edits;
  std::map<std::size_t, std::string> names;  // by the offset of each number
  // Under `each`, a name holds a list.
  const std::function<bool(const Pattern&, std::size_t, std::string_view, int)> guard =
      [&](const Pattern& pattern, std::size_t end, std::string_view joint, int lists) {
        bool found = pattern.kind == Pattern::Kind::Number;
        if (found) {
          const std::string& name =
              names.try_emplace(pattern.span.offset, fmt::format("number_{}", names.size() + 1)).first->second;
          std::string condition = fmt::format("!is_tensor({})", name);
          for (int i = 0; i < lists; ++i) condition = fmt::format("all({0} for {1} in {1})", condition, name);
          edits.insert({{pattern.span.offset, 0, name + " @ "}, {end, 0, fmt::format(" {} {}", joint, condition)}});
        }
        for (const Pattern& part : pattern.parts) {
          const bool is_left_out = part.span.offset == pattern.span.offset;
          if (!is_left_out) found |= guard(part, end, joint, lists + (pattern.kind == Pattern::Kind::Each ? 1 : 0));
        }
        return found;
      };
  for (const Declarations& batch : library.batches()) {
    for (const Rule& rule : batch.rules) {
      if (rule.span().file == &file && !rule.is_definition)
        guard(rule.pattern, end_of_span(rule.pattern.span), "if", 0);
    }
  }
  visit_bodies(library, file, [&](const Expr& expr) {
    if (expr.kind == Expr::Kind::Is && guard(expr.patterns.front(), end_of_span(expr.patterns.front().span), "&&", 0))
      parenthesize_is(expr, edits);
  });
  return edits;
}

}  // namespace rewrite
