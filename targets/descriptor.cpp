#include "targets/descriptor.hpp"

#include <algorithm>
#include <array>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/transform.hpp>

#include "ir/support/words.hpp"
#include "ir/text/signature.hpp"
#include "patterns/syntax/expression_parser.hpp"

namespace rewrite {
namespace {

std::vector<Token> parse_names(Lexer& lexer, std::string_view what) {
  std::vector<Token> names;
  do {
    names.push_back(lexer.expect_name(what));
  } while (lexer.accept(","));
  return names;
}

void parse_features(Lexer& lexer, Descriptor& descriptor, std::vector<std::string>& features) {
  for (const Token& name : parse_names(lexer, "a feature"))
    descriptor.capability_uses.push_back({features.emplace_back(name.text()), name.span});
}

/// `words` are in the order of the enum.
template <typename Enum>
Enum parse_choice(Lexer& lexer, const std::vector<std::string_view>& words) {
  const auto found = std::ranges::find(words, lexer.peek().text());
  if (found == words.end()) throw lexer.unexpected(fmt::format("one of `{}`", joined(words, "`, `")));
  lexer.next();
  return static_cast<Enum>(found - words.begin());
}

void parse_limit(Lexer& lexer, Descriptor& descriptor, bool soft) {
  Descriptor::Limit limit{.span = lexer.previous().span, .soft = soft};
  if (!lexer.accept("any")) limit.ops = parse_names(lexer, "an op, or `any`");
  lexer.expect(":");
  limit.condition = parse_expression(lexer);
  limit.reason = lexer.expect_string("the reason for the limit, as a string");
  descriptor.limits.push_back(std::move(limit));
}

Descriptor::Cost parse_cost(Lexer& lexer) {
  std::vector<Token> ops = parse_names(lexer, "an op");
  lexer.expect(":");
  return {std::move(ops), parse_expression(lexer)};
}

void parse_variants(Lexer& lexer, Descriptor& descriptor) {
  do {
    descriptor.variants.push_back(lexer.expect_int("a number"));
  } while (lexer.accept(","));
  lexer.expect("default");
  descriptor.default_variant = lexer.expect_int("a number");
  if (std::ranges::count(descriptor.variants, descriptor.default_variant) == 0) {
    throw error("the default is not among the variants").at(lexer.previous().span);
  }
}

void parse_kernel(Lexer& lexer, Descriptor& descriptor) {
  Descriptor::Kernel kernel{lexer.expect_name("an op"), lexer.expect_string("the kernel's name, as \"aten::add.out\"")};
  if (kernel.name.find('.') == std::string::npos)
    throw error("a kernel's name ends in its overload, such as `.out`").at(lexer.previous().span);
  if (lexer.accept("without")) kernel.omitted = parse_names(lexer, "a parameter");
  if (lexer.accept("in_place")) kernel.in_place = lexer.expect_string("the name of a kernel, as \"aten::index_put_\"");
  descriptor.kernels.push_back(std::move(kernel));
}

struct Line {
  std::string_view word;
  void (*parse)(Lexer&, Descriptor&);
};

constexpr std::array<Line, 19> kLines{{
    {"about", [](Lexer& in, Descriptor& out) { out.about = in.expect_string("a string"); }},
    {"vocabulary",
     [](Lexer& in, Descriptor& out) { out.vocabulary = parse_choice<TargetVocabulary>(in, {"core", "tosa", "host"}); }},
    {"payload",
     [](Lexer& in, Descriptor& out) {
       const Token word = in.expect_name("a kind of payload");
       out.payload = {std::string(word.text()), word.span};
     }},
    {"backend", [](Lexer& in, Descriptor& out) { out.backend = in.expect_string("the backend's id, as a string"); }},
    {"accepts",
     [](Lexer& in, Descriptor& out) {
       for (const Token& op : parse_names(in, "an op")) out.accepts.push_back(op);
     }},
    {"features", [](Lexer& in, Descriptor& out) { parse_features(in, out, out.features); }},
    {"lacks", [](Lexer& in, Descriptor& out) { parse_features(in, out, out.lacks); }},
    {"tries", [](Lexer& in, Descriptor& out) { parse_features(in, out, out.tries); }},
    {"repairs", [](Lexer& in, Descriptor& out) { parse_features(in, out, out.repairs); }},
    {"set",
     [](Lexer& in, Descriptor& out) {
       const Token name = in.expect_name("a setting's name");
       in.expect("=");
       const auto& [text, value] = out.settings.emplace_back(name.text(), parse_literal(in));
       // A variant is a number.
       out.capability_uses.push_back({text, name.span, value == Attr(Symbol("{variant}")) ? Attr(0) : value});
     }},
    {"variants", parse_variants},
    {"limit", [](Lexer& in, Descriptor& out) { parse_limit(in, out, false); }},
    {"soft",
     [](Lexer& in, Descriptor& out) {
       in.expect("limit");
       parse_limit(in, out, true);
     }},
    {"cost", [](Lexer& in, Descriptor& out) { out.costs.push_back(parse_cost(in)); }},
    {"cycles", [](Lexer& in, Descriptor& out) { out.cycles.push_back(parse_cost(in)); }},
    {"temporary", [](Lexer& in, Descriptor& out) { out.temporaries.push_back(parse_cost(in)); }},
    {"spec",
     [](Lexer& in, Descriptor& out) { out.specs.push_back({in.expect_string("a key"), in.expect_string("a value")}); }},
    {"notice", [](Lexer& in, Descriptor& out) { out.notices.push_back(in.expect_string("a string")); }},
    {"kernel", parse_kernel},
}};

}  // namespace

Descriptor parse_descriptor(Lexer& lexer) {
  Descriptor descriptor;
  lexer.expect("target");
  descriptor.span = lexer.peek().span;
  descriptor.name = lexer.expect_string("the target's name in quotes");
  if (lexer.accept("extends")) {
    do {
      const Span span = lexer.peek().span;
      descriptor.parents.push_back({lexer.expect_string("a target's name in quotes"), span});
    } while (lexer.accept(","));
  }
  lexer.expect(":");
  while (true) {
    const auto* line = std::ranges::find_if(kLines, [&](const Line& each) { return lexer.accept(each.word); });
    if (line == kLines.end()) break;
    line->parse(lexer, descriptor);
  }
  // What follows is another declaration, unless it looks like a misspelt line of this one.
  if (!is_indented(lexer.peek()) && is_among(lexer.peek().text(), {"feature", "setting", "use"})) return descriptor;
  const auto words = kLines | ranges::views::transform(&Line::word) | ranges::to_vector;
  if (const std::string help = did_you_mean(lexer.peek().text(), words); !help.empty()) {
    throw lexer.unexpected("a line of the descriptor").with_help(help);
  }
  return descriptor;
}

}  // namespace rewrite
