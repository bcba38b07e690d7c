#include "driver/lsp/editing.hpp"

#include <algorithm>
#include <set>

#include "ir/support/os/paths.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

/// The tokens around a cursor. Those that are missing are empty.
struct Surroundings {
  Token word;  ///< the name or the string that it is in, or at the end of
  Token next;
  std::vector<Token> before;  ///< from the start of the declaration
  Token line_start;

  [[nodiscard]] bool follows(std::initializer_list<std::string_view> words, std::size_t back = 1) const {
    return before.size() >= back && is_among(before[before.size() - back].text(), words);
  }
  [[nodiscard]] bool has_passed(std::string_view text) const {
    return std::ranges::count(before, text, &Token::spelling) > 0;
  }
  [[nodiscard]] bool is_in(std::initializer_list<std::string_view> declarations) const {
    return !before.empty() && is_among(before.front().text(), declarations);
  }
  [[nodiscard]] bool is_quoted() const { return word.text().starts_with('"'); }
};

Surroundings surroundings_of(const SourceFile& text, std::size_t cursor) {
  Surroundings around;
  for (Lexer lexer(text); !lexer.at_end() && lexer.peek().span.offset <= cursor;) {
    const Token token = lexer.next();
    const bool is_word = token.kind == Token::Kind::Name || token.text().starts_with('"');
    if (token.starts_line && !is_indented(token)) around.before.clear();
    if (token.starts_line) around.line_start = token;
    if (is_word && cursor <= token.span.offset + token.span.length) {
      std::tie(around.word, around.next) = std::pair(token, lexer.peek());
      break;
    }
    if (token.span.offset < cursor) around.before.push_back(token);
  }
  return around;
}

/// The one kind of name that can stand here, or empty in an expression or a pattern.
std::string_view kind_expected(const Surroundings& around) {
  const bool in_head = !around.has_passed(":");
  if (around.is_in({"use", "import"})) return around.is_quoted() ? "file" : "module";
  if (around.is_in({"target"}) && in_head) return "target";
  if (around.is_quoted()) {
    if (around.follows({"("}) && around.follows({"has"}, 2)) return "feature";
    if (around.follows({"("}) && around.follows({"setting"}, 2)) return "setting";
    if (around.is_in({"test", "example"}) && in_head) return around.next.is("=") ? "setting" : "feature";
    return "text";
  }
  if (around.is_in({"phase"}) && around.before.size() == 1) return "phase";
  if (around.is_in({"rule", "override", "test"}) && in_head) return "rule";
  if (around.follows({"set", "setting"})) return "setting";
  const bool lists_features = is_among(around.line_start.text(), {"feature", "features", "lacks", "tries", "repairs"});
  return lists_features && around.follows({around.line_start.text(), ","}) ? "feature" : "";
}

/// Whether it is what its name means in the open file.
bool is_seen(const OpenRules& open, const Term& term) try {
  const Modules& modules = open.library().modules();
  if (is_among(term.kind, {"feature", "setting"})) {
    modules.require(term.name, term.kind == "setting", {open.file()}, open.library().ops());
    return true;
  }
  const Function* meant = modules.find(term.name, {open.file()});
  return term.function == meant || (term.function == nullptr && !is_among(term.kind, {"op", "function"}));
} catch (const Error&) {
  return term.function != nullptr && term.function->is_exported;  // two modules export it, or none declares it
}

std::string opening_comment_of(const SourceFile& file) {
  const std::string_view line = file.text.substr(0, file.text.find_first_of("\r\n"));
  return std::string(line.starts_with("// ") ? line.substr(3) : "");
}

std::vector<Term> terms_of_kind(const OpenRules& open, std::string_view kind) {
  const Library& library = open.library();
  std::vector<Term> terms;
  const auto add = [&](const std::string& name, std::string doc, Span span) {
    terms.push_back({kind, name, name, std::move(doc), span});
  };
  if (kind == "phase") {
    for (const std::string_view phase : kPhaseNames) add(std::string(phase), "", {});
  } else if (kind == "target") {
    for (const Descriptor& each : open.descriptors()) add(each.name, each.about, each.span);
  } else if (kind == "module") {
    for (const SourceFile& file : open.shipped()) {
      // A folder stands for each of its files.
      const std::string& name = library.modules().at({&file}).name;
      for (std::size_t dot = 0; (dot = name.find('.', dot + 1)) != std::string::npos;)
        terms.push_back({kind, name.substr(0, dot), name, opening_comment_of(file), {&file}});
      add(name, opening_comment_of(file), {&file});
    }
  } else if (kind == "file") {
    for (const Library::Source& source : library.sources()) {
      if (open.file() == nullptr || &source.file == open.file()) continue;
      add(path_from(folder_of(real_path_of(open.file()->name)), source.real_path), opening_comment_of(source.file),
          {&source.file});
    }
  } else if (kind == "rule") {
    std::set<std::pair<const SourceFile*, std::string_view>> known;
    for (const Declarations& batch : library.batches()) {
      for (const Rule& rule : batch.rules) {
        if (!rule.is_definition && !rule.is_claim && known.emplace(rule.span().file, rule.name.text()).second)
          terms.push_back(term_of(rule));
      }
    }
  } else {
    terms = glossary_of(library);
    std::erase_if(terms, [&](const Term& term) {
      return (kind.empty() ? is_among(term.kind, {"feature", "setting"}) : term.kind != kind) || !is_seen(open, term);
    });
  }
  return terms;
}

}  // namespace

std::vector<Term> terms_at(const OpenRules& open, const SourceFile& text, std::size_t cursor) {
  const Surroundings around = surroundings_of(text, cursor);
  const std::string_view kind = kind_expected(around);
  std::string name = around.word.kind == Token::Kind::String ? string_of(around.word) : std::string(around.word.text());
  if (const OpDef* op = open.library().ops().find(name);
      kind.empty() && op != nullptr && name.find('.') != std::string::npos) {
    name = op->name;
  } else if (kind.empty() && !name.empty()) {
    // In `x.f.g`, all but the first are calls. A name that is not called is a variable, unless ops are being listed.
    const std::size_t start = name.substr(0, cursor - around.word.span.offset).rfind('.') + 1;
    const bool is_called =
        start > 0 || around.follows({"."}) || (around.next.is("(") && name.find('.') == std::string::npos);
    if (!is_called && !around.is_in({"for"}) && !around.follows({"accepts", "limit", "cost", "cycles"}) &&
        !(around.line_start.is("accepts")))
      return {};
    name = name.substr(start, name.find('.', start) - start);
  }
  std::vector<Term> terms = terms_of_kind(open, kind);
  std::erase_if(terms, [&](const Term& term) { return term.name != name; });
  return terms;
}

Completions completions_at(const OpenRules& open, const SourceFile& text, std::size_t cursor) {
  const std::string_view before = text.text.substr(0, cursor);
  const std::size_t start =
      before.find_last_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.") + 1;
  if (before.substr(before.find_last_of("\r\n") + 1).find("//") != std::string_view::npos) return {cursor};
  const Surroundings around = surroundings_of(text, start < cursor ? start + 1 : cursor);
  const std::string_view kind = kind_expected(around);
  Completions found{around.is_quoted() ? std::min<std::size_t>(around.word.span.offset + 1, cursor) : start,
                    terms_of_kind(open, kind)};
  std::set<std::string> offered;
  std::erase_if(found.terms, [&](const Term& term) { return !offered.insert(term.name).second; });
  if (!kind.empty()) return found;

  // After a dot comes the rest of an op's name, or else a function of what stands before it.
  const std::string_view qualifier = before.substr(start, before.substr(start).rfind('.') + 1);
  const auto is_qualified = [&](const Term& term) { return term.name.starts_with(qualifier); };
  if (std::ranges::any_of(found.terms, is_qualified)) {
    std::erase_if(found.terms, std::not_fn(is_qualified));
  } else {
    std::erase_if(found.terms, [](const Term& term) { return term.name.find('.') != std::string::npos; });
    found.start += qualifier.size();
  }
  return found;
}

}  // namespace rewrite
