#include "ir/text/parse.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <map>
#include <tuple>

#include "ir/regions.hpp"
#include "ir/text/names.hpp"
#include "ir/text/signature.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kUsualListSize = 4;

Type parse_type(Lexer& lexer) {
  const Token name = lexer.peek();
  const std::optional<DType> dtype = parse_dtype(name.text());
  if (!dtype) throw lexer.unexpected("a type such as `f32[2,3]`");
  lexer.next();
  lexer.expect("[");
  Shape shape;
  lexer.list_until("]", [&] { shape.push_back(lexer.expect_int("a size")); });
  try {
    return {*dtype, shape};
  } catch (const Error& failure) {
    throw failure.at(name.span.through(lexer.previous().span));
  }
}

Tensor parse_hex(Lexer& lexer, Type type) {
  const std::string_view text = lexer.next().text();
  if (std::ssize(text) - 2 != 2 * type.bytes())
    throw error("{} needs {} hex digits", to_string(type), 2 * type.bytes());
  std::string bytes(type.bytes(), '\0');
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const char* digits = text.data() + 1 + (2 * i);
    unsigned byte = 0;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) throw error("these are not hex digits");
    bytes[i] = static_cast<char>(byte);
  }
  return {type, Bytes(std::move(bytes))};
}

Attr parse_element(Lexer& lexer, DType dtype) {
  const Span start = lexer.peek().span;
  Attr element = parse_literal(lexer);
  const bool fits = is_float(dtype)     ? element.is_number()
                    : element.is_bool() ? dtype == DType::Bool
                                        : element.is_int() && element.integer() >= lowest_integer(dtype) &&
                                              element.integer() <= highest_integer(dtype);
  if (!fits) throw error("this is no {} value", to_string(dtype)).at(start.through(lexer.previous().span));
  return element;
}

/// `{1, 2}`, one element for all, the bytes in hex, or `{random SEED}` with an optional range `in LOW..HIGH`.
Tensor parse_contents(Lexer& lexer, Type type) {
  Tensor tensor;
  if (lexer.peek().kind == Token::Kind::String) {
    tensor = parse_hex(lexer, type);
  } else if (lexer.accept("random")) {
    const auto seed = static_cast<std::uint64_t>(lexer.expect_int("a seed"));
    if (lexer.accept("in")) {
      const double low = parse_literal(lexer).real();
      lexer.expect("..");
      tensor = random_tensor(type, seed, low, parse_literal(lexer).real());
    } else {
      tensor = random_tensor(type, seed);
    }
  } else {
    std::vector<Attr> elements;
    lexer.list_until("}", [&] { elements.push_back(parse_element(lexer, type.dtype())); });
    if (elements.size() == 1) return Tensor::filled(type, elements.front());
    if (std::ssize(elements) != type.size())
      throw error("{} needs {} elements, not {}", to_string(type), type.size(), elements.size());
    tensor = Tensor::allocate(type);
    for (std::int64_t i = 0; i < type.size(); ++i) tensor.set(i, elements[i]);
    return tensor;
  }
  lexer.expect("}");
  return tensor;
}

Tensor parse_constant(Lexer& lexer, Type type) {
  const Span open = lexer.expect("{").span;
  try {
    return parse_contents(lexer, type);
  } catch (const Error& failure) {
    throw failure.at(open);
  }
}

class GraphParser {
 public:
  GraphParser(Lexer& lexer, OpTable& ops, Graph empty = {}, int depth = 0)
      : lexer_(lexer), ops_(ops), graph_(std::move(empty)), depth_(depth) {}

  Graph parse() && {
    lexer_.expect("(");
    lexer_.list_until(")", [&] { parse_input(); });
    while (!lexer_.accept("->")) parse_statement();
    if (lexer_.accept("(")) {
      lexer_.list_until(")", [&] { parse_output(); });
    } else {
      do {
        parse_output();
      } while (lexer_.accept(","));
    }
    return std::move(graph_);
  }

 private:
  void define(const Token& name, ValueId value) {
    if (named_literal(name.text())) throw error("`{}` can't name a value", name.text()).at(name.span);
    if (!names_.define(name.text(), value)) throw error("`{}` is already defined", name.text()).at(name.span);
  }

  /// `x: f32[2]`, then the name that callers use if it differs, and `= {...}` for state.
  void parse_input() {
    const Token name = lexer_.expect_name("an input's name");
    std::string outer_name =
        lexer_.peek().kind == Token::Kind::String ? string_of(lexer_.next()) : std::string(name.text());
    lexer_.expect(":");
    const Type type = parse_type(lexer_);
    Tensor state = lexer_.accept("=") ? parse_constant(lexer_, type) : Tensor();
    define(name, graph_.add_input(std::move(outer_name), type, std::move(state)));
  }

  void parse_statement() {
    if (lexer_.accept("@")) {
      parse_origin();
      return;
    }
    defined_.clear();
    do {
      defined_.push_back(lexer_.expect_name("a name to define, or `->` and the results"));
    } while (lexer_.accept(","));
    lexer_.expect("=");
    const Span start = lexer_.peek().span;
    const Attr term = parse_term();
    if (defined_.size() == 1 && term.is_value()) return define(defined_.front(), term.value());
    const std::vector<ValueId> values = tensors_of(term, start);
    if (values.size() != defined_.size()) {
      throw error("this gives {} results, but {} are named", values.size(), defined_.size())
          .at(start.through(lexer_.previous().span));
    }
    for (std::size_t i = 0; i < values.size(); ++i) define(defined_[i], values[i]);
  }

  /// `@("op", "name", "module", "line")` or `@()`: the origin of the statements that follow.
  void parse_origin() {
    std::vector<std::string> fields;
    lexer_.expect("(");
    lexer_.list_until(")", [&] { fields.push_back(lexer_.expect_string("a string")); });
    if (fields.size() > 4)
      throw error("an origin has at most an op, a name, a module and a line").at(lexer_.previous().span);
    OriginId& origin = origins_[fields];
    if (!origin && !fields.empty()) {
      fields.resize(4);
      origin = graph_.add_origin({fields[0], fields[1], fields[2], fields[3]});
    }
    graph_.set_provenance(origin);
  }

  /// A term, or `input = term` for an update.
  void parse_output() {
    std::optional<std::size_t> updates;
    if (lexer_.peek_second().is("=")) {
      const Token name = lexer_.next();
      lexer_.next();
      const std::vector<Input>& inputs = graph_.inputs();
      const auto input =
          std::find_if(inputs.begin(), inputs.end(),
                       [value = names_.find(name.text())](const Input& each) { return each.value == value; });
      if (input == inputs.end()) throw error("only an input can be updated").at(name.span);
      updates = input - inputs.begin();
    }
    const Span start = lexer_.peek().span;
    for (const ValueId value : tensors_of(parse_term(), start)) graph_.add_output(value, updates);
  }

  [[nodiscard]] std::vector<ValueId> tensors_of(const Attr& term, Span start) const {
    try {
      return term.values();
    } catch (const Error& failure) {
      throw failure.at(start.through(lexer_.previous().span));
    }
  }

  /// A graph in braces.
  Attr parse_region() {
    const Span open = lexer_.expect("{").span;
    if (depth_ == kMaxRegionDepth) throw error("control flow nests deeper than the limit of {}", depth_).at(open);
    Graph region = GraphParser(lexer_, ops_, Graph::related_to(graph_), depth_ + 1).parse();
    lexer_.expect("}");
    return as_region(std::move(region));
  }

  Attr parse_term() {
    if (lexer_.accept("[")) {
      std::vector<Attr> items;
      items.reserve(kUsualListSize);
      lexer_.list_until("]", [&] { items.push_back(parse_term()); });
      return items;
    }
    const Token& token = lexer_.peek();
    if (token.kind == Token::Kind::Int) return number_of(lexer_.next());
    if (token.kind != Token::Kind::Name) return parse_literal(lexer_);
    const Token& after = lexer_.peek_second();
    if (after.is("(") && !after.starts_line) return parse_call();
    if (const ValueId value = names_.find(token.text())) {
      lexer_.next();
      return value;
    }
    if (after.is("[")) return graph_.add_constant(parse_constant(lexer_, parse_type(lexer_)));
    if (named_literal(token.text())) return parse_literal(lexer_);
    throw error("`{}` is not defined", token.text()).at(token.span).with_help(did_you_mean(token.text(), names_.all()));
  }

  const OpDef& parse_op() {
    const Token name = lexer_.next();
    // A long file calls few ops, over and over.
    const OpDef*& recent = recent_ops_[(name.text().size() + (7 * static_cast<std::size_t>(name.text().back())) +
                                        static_cast<std::size_t>(name.text().front())) %
                                       recent_ops_.size()];
    if (recent != nullptr && name.is(recent->name)) return *recent;
    const OpDef* op = ops_.find_with_in_place(name.text());
    if (op == nullptr || name.is("input") || name.is("const") || name.is("output")) {
      throw error("there is no op `{}`", name.text())
          .at(name.span)
          .with_help(op == nullptr ? did_you_mean(name.text(), ops_.names()) : "");
    }
    recent = op;
    return *op;
  }

  /// `op(arguments)`, then `: type` or `: (types)` to state its results, and `[i]` to pick one of several.
  Attr parse_call() {
    const Span name = lexer_.peek().span;
    const OpDef& op = parse_op();
    lexer_.expect("(");
    ArgumentBinder binder(op.name, op.params);
    std::vector<Attr> arguments(op.params.size());
    Span blamed = name;
    NodeId node;
    try {
      lexer_.list_until(")", [&] {
        blamed = lexer_.peek().span;
        const bool named = lexer_.peek_second().is(":");
        const std::size_t param = binder.next(named ? lexer_.next().text() : "");
        if (named) lexer_.next();
        arguments[param] = op.params[param].type.is(AttrType::Base::Graph) ? parse_region() : parse_term();
      });
      blamed = name.through(lexer_.previous().span);
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        if (!binder.is_given(i)) arguments[i] = *op.params[i].default_value;
      }
      node =
          lexer_.accept(":") ? add_with_stated_types(op, std::move(arguments)) : graph_.add(op, std::move(arguments));
    } catch (const Error& failure) {
      const bool elsewhere = failure.has_place() && !failure.diagnostics().front().place.starts_with(name.file->name);
      throw elsewhere ? Error(failure.message()).at(blamed).with_note("says " + failure.diagnostics().front().place)
                      : failure.at(blamed);
    }
    if (!op.returns_list && graph_.result_count(node) == 1) return graph_.result(node);
    if (!lexer_.accept("[")) return graph_.results(node);
    const std::int64_t position = lexer_.expect_int("which result to take");
    if (position < 0 || std::cmp_greater_equal(position, graph_.result_count(node))) {
      throw error("there are only {} results", graph_.result_count(node)).at(lexer_.previous().span);
    }
    lexer_.expect("]");
    return graph_.result(node, position);
  }

  NodeId add_with_stated_types(const OpDef& op, std::vector<Attr> arguments) {
    std::vector<Type> types;
    if (lexer_.accept("(")) {
      lexer_.list_until(")", [&] { types.push_back(parse_type(lexer_)); });
    } else {
      types.push_back(parse_type(lexer_));
    }
    if (!op.infers_types()) return graph_.add(op, std::move(arguments), types);
    const NodeId node = graph_.add(op, std::move(arguments));
    if (graph_.result_types(node) != types)
      throw error("this gives {}, not {}", to_string(graph_.result_types(node)), to_string(types));
    return node;
  }

  Lexer& lexer_;
  OpTable& ops_;
  Graph graph_;
  int depth_;  ///< how many regions enclose the graph
  Names names_;
  std::array<const OpDef*, 64> recent_ops_{};
  std::vector<Token> defined_;
  std::map<std::vector<std::string>, OriginId> origins_;
};

void expect_end(const Lexer& lexer) {
  if (!lexer.at_end()) throw lexer.unexpected("the end of the file");
}

}  // namespace

Graph parse_graph(Lexer& lexer, OpTable& ops) { return GraphParser(lexer, ops).parse(); }

Graph parse_graph(std::string_view text, OpTable& ops) {
  const SourceFile file{"<text>", text};
  Lexer lexer(file);
  Graph graph = parse_graph(lexer, ops);
  expect_end(lexer);
  return graph;
}

Program parse_program(const SourceFile& file, OpTable& ops) {
  Lexer lexer(file);
  lexer.accept_version(kTextVersion);
  Program program;
  lexer.accept("graph");
  program.main = parse_graph(lexer, ops);
  while (lexer.accept("delegate")) {
    if (lexer.expect_int("the delegate's index") != std::ssize(program.delegates)) {
      throw error("the next delegate is number {}", program.delegates.size()).at(lexer.previous().span);
    }
    Delegate& delegate = program.delegates.emplace_back();
    delegate.backend = lexer.expect_string("the backend's id");
    delegate.graph = parse_graph(lexer, ops);
  }
  expect_end(lexer);
  try {
    verify_interfaces(program);
  } catch (const Error& failure) {
    throw failure.in(file.name);
  }
  return program;
}

}  // namespace rewrite
