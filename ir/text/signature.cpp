#include "ir/text/signature.hpp"

#include <algorithm>
#include <limits>

namespace rewrite {
namespace {

using Base = AttrType::Base;

constexpr int kMostListsInType = 8;
constexpr std::int64_t kMostRepeatsInDefault = 16;

void parse_param_type(Lexer& lexer, Param& param) {
  if (lexer.accept("axis")) {
    param.type = {Base::Int};
    param.layout = LayoutRole::Axis;
  } else if (lexer.accept("axes")) {
    param.type = AttrType{Base::Int}.list();
    param.layout = LayoutRole::Axis;
  } else if (lexer.accept("per_axis")) {
    param.type = AttrType{Base::Int}.list();
    param.layout = LayoutRole::PerAxis;
  } else if (lexer.accept("table")) {
    param.type = {Base::Tensor};
    param.layout = LayoutRole::Table;
  } else {
    param.type = parse_attr_type(lexer);
  }
}

/// A literal, or a list that is repeated, as in `[1] * 3`.
Attr parse_default(Lexer& lexer) {
  Attr value = parse_literal(lexer);
  if (!value.is_list() || !lexer.accept("*")) return value;
  const std::int64_t times = lexer.expect_int("a whole number");
  if (times < 0 || times > kMostRepeatsInDefault)
    throw error("a default may be repeated 0 to {} times", kMostRepeatsInDefault).at(lexer.previous().span);
  std::vector<Attr> items;
  for (std::int64_t i = 0; i < times; ++i) items.insert(items.end(), value.list().begin(), value.list().end());
  return items;
}

Param parse_param(Lexer& lexer) {
  Param param;
  param.name = lexer.expect_name("a parameter's name").text();
  if (lexer.accept(":")) parse_param_type(lexer, param);
  if (lexer.accept("=")) {
    const Span start = lexer.peek().span;
    param.default_value = converted(parse_default(lexer), param.type);
    if (!param.default_value)
      throw error("this default is not {}", to_string(param.type)).at(start.through(lexer.previous().span));
  }
  return param;
}

}  // namespace

std::optional<Attr> named_literal(std::string_view name) {
  if (name == "none") return Attr();
  if (name == "true" || name == "false") return name == "true";
  if (name == "inf") return std::numeric_limits<double>::infinity();
  if (name == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (const std::optional<DType> dtype = parse_dtype(name)) return *dtype;
  return std::nullopt;
}

Attr parse_literal(Lexer& lexer) {
  if (lexer.accept("[")) {
    std::vector<Attr> items;
    lexer.list_until("]", [&] { items.push_back(parse_literal(lexer)); });
    return items;
  }
  const bool negative = lexer.accept("-");
  const Token token = lexer.peek();
  if (token.kind == Token::Kind::Int || token.kind == Token::Kind::Float) return number_of(lexer.next(), negative);
  if (negative) {
    if (!lexer.accept("inf")) throw lexer.unexpected("a number");
    return -std::numeric_limits<double>::infinity();
  }
  if (token.kind == Token::Kind::String) return Symbol(string_of(lexer.next()));
  std::optional<Attr> named = named_literal(token.text());
  if (!named) throw lexer.unexpected("a value");
  lexer.next();
  return std::move(*named);
}

AttrType parse_attr_type(Lexer& lexer) {
  const Token name = lexer.expect_name("a type");
  const std::optional<Base> base = parse_base_type(name.text());
  if (!base) {
    throw error("there is no type `{}`", name.text())
        .at(name.span)
        .with_help("the types are tensor, operand, int, float, number, bool, dtype, string and any");
  }
  AttrType type{*base};
  type.optional = lexer.accept("?");
  while (type.depth < kMostListsInType && lexer.accept("[")) {
    lexer.expect("]");
    type = type.list();
    type.optional = lexer.accept("?");
  }
  return type;
}

std::vector<Param> parse_params(Lexer& lexer) {
  std::vector<Param> params;
  lexer.expect("(");
  lexer.list_until(")", [&] {
    const Span span = lexer.peek().span;
    Param param = parse_param(lexer);
    if (std::any_of(params.begin(), params.end(), [&](const Param& other) { return other.name == param.name; })) {
      throw error("there is already a parameter `{}`", param.name).at(span);
    }
    if (params.size() + 1 == kMaxParams) throw error("there may be at most {} parameters", kMaxParams - 1).at(span);
    params.push_back(std::move(param));
  });
  return params;
}

}  // namespace rewrite
