// What proofs rest on: that they leave no instance out, and that their terms mean what the evaluator computes.
#include <cmath>
#include <set>

#include "ir/eval/evaluate.hpp"
#include "ir/text/print.hpp"
#include "patterns/check/proof/meaning.hpp"
#include "patterns/check/proof/space.hpp"
#include "patterns/check/values.hpp"
#include "patterns/library.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::proof {
namespace {

const Rule& rule_matching(Library& library, const std::string& op) {
  library.load_text(op + ".rules", "phase lower\nrule any_instance: " + op + "(...) => result\n");
  return *library.rules_named("any_instance").front();
}

NodeId instance_if_valid(Graph& graph, const Rule& rule, const Bounds& bounds, Choices& choices,
                         std::vector<FreeTensor>& free) {
  try {
    return add_instance(graph, {rule.pattern, rule.body.slots, bounds, {}, {}}, choices, free);
  } catch (const Error&) {
    return {};
  }
}

/// Every list of up to `most_items` from `low` to `high`.
std::vector<Shape> all_lists(std::size_t most_items, std::int64_t low, std::int64_t high) {
  std::vector<Shape> lists(1);
  for (std::size_t i = 0; lists[i].size() < most_items; ++i) {
    for (std::int64_t item = low; item <= high; ++item) lists.emplace_back(Shape(lists[i])).push_back(item);
  }
  return lists;
}

TEST_CASE("proof: the instances are those that type inference accepts of all candidates") {
  const std::vector<Shape> shapes = all_lists(3, 1, 2);
  const std::vector<Attr> lists = [] {
    const std::vector<Shape> all = all_lists(3, 0, 2);
    return std::vector<Attr>(all.begin(), all.end());
  }();
  const std::vector<Attr> ints{-1, 0, 1, 2, 3};
  const std::vector<std::pair<std::string, std::vector<std::vector<Attr>>>> attributes_by_op{
      {"sub", {}},
      {"tosa.sub", {}},
      {"matmul", {}},
      {"permute", {lists}},
      {"reverse", {ints}},
      {"sum", {lists}},
      {"tosa.slice", {lists, lists}},
      {"slice", {ints, ints, ints, {1, 2}}}};
  Library library;
  for (const auto& [name, attributes] : attributes_by_op) {
    INFO(name);
    const Rule& rule = rule_matching(library, name);
    std::multiset<std::string> listed;
    std::multiset<std::string> accepted;
    const auto note = [](std::multiset<std::string>& all, const Graph& graph, NodeId node) {
      all.insert(to_string(graph.operand_types(node)) + to_string(Attr(graph.stored_arguments(node))));
    };
    Choices choices;
    do {
      Graph graph;
      std::vector<FreeTensor> free;
      const NodeId root = instance_if_valid(graph, rule, {3, 1, 2}, choices, free);
      if (root && graph.operand_types(root).front().dtype() == DType::F32) note(listed, graph, root);
    } while (choices.advance());
    do {
      Graph graph;
      std::vector<Attr> arguments;
      while (arguments.size() + attributes.size() < rule.root->params.size())
        arguments.emplace_back(graph.add_input("x", Type(DType::F32, shapes[choices.below(shapes.size())])));
      for (const std::vector<Attr>& values : attributes) arguments.push_back(values[choices.below(values.size())]);
      (void)testing::error_of([&] { note(accepted, graph, graph.add(*rule.root, arguments)); });
    } while (choices.advance());
    CHECK(!listed.empty());
    CHECK(listed == accepted);
  }
}

/// A term's value for given variables.
class TermValues {
 public:
  struct Value {
    __int128 whole = 0;
    long double real = 0;
  };

  void bind(Term variable, const Attr& value) { known_[variable.data] = value_of(value); }
  bool met_unknown = false;

  Value of(Term term) {
    if (const auto found = known_.find(term.data); found != known_.end()) return found->second;
    const Value value = computed(term);
    if (!met_unknown && std::isfinite(value.real) && !(value.real >= term->range.low && value.real <= term->range.high))
      FAIL_CHECK("a term is outside its range");
    return known_[term.data] = value;
  }

 private:
  static Value whole(__int128 value) { return {value, static_cast<long double>(value)}; }
  static Value real(long double value) {
    return {std::fabs(value) < 0x1p100 ? static_cast<__int128>(value) : 0, value};
  }
  static Value value_of(const Attr& value) { return value.is_int() ? whole(value.integer()) : real(value.real()); }

  Value computed(Term term) {
    std::vector<Value> in;
    for (const Term operand : term->operands) in.push_back(of(operand));
    const bool is_whole = term->range.is_integer;
    switch (term->form) {
      case Form::Number: return value_of(term->detail);
      case Form::Unknown: met_unknown = true; return {};
      case Form::Add: return is_whole ? whole(in[0].whole + in[1].whole) : real(in[0].real + in[1].real);
      case Form::Multiply: return is_whole ? whole(in[0].whole * in[1].whole) : real(in[0].real * in[1].real);
      case Form::Reciprocal: return real(1 / in[0].real);
      case Form::Maximum: return std::ranges::max(in, {}, &Value::real);
      case Form::Minimum: return std::ranges::min(in, {}, &Value::real);
      case Form::AtMost: return whole(in[0].real <= in[1].real ? 1 : 0);
      case Form::Equal: return whole(in[0].real == in[1].real ? 1 : 0);
      case Form::Choose: return in[0].whole != 0 ? in[1] : in[2];
      case Form::Floor: return real(std::floor(in[0].real));
      case Form::Round: return real(std::nearbyint(in[0].real));
      case Form::Quotient: return whole(in[1].whole == 0 ? 0 : in[0].whole / in[1].whole);
      case Form::ShiftLeft: return whole(in[0].whole << in[1].whole);
      case Form::ShiftRight: return whole(in[0].whole >> in[1].whole);
      case Form::BitAnd: return whole(in[0].whole & in[1].whole);
      case Form::BitOr: return whole(in[0].whole | in[1].whole);
      case Form::BitXor: return whole(in[0].whole ^ in[1].whole);
      case Form::Wrap: break;
    }
    const __int128 lowest = lowest_integer(term->detail.dtype());
    return whole(((in[0].whole - lowest) & ((__int128{1} << bit_width(term->detail.dtype())) - 1)) + lowest);
  }

  std::unordered_map<const TermData*, Value> known_;
};

/// Returns how many elements it could compare.
int compare_with_evaluator(Graph& graph, NodeId root, check::Random& random) {
  using check::Flavor;
  Terms terms(0);
  Meaning meaning(graph, terms);
  meaning.conditions.in_original = false;
  TermValues values;
  std::vector<Tensor> inputs;
  for (const Input& input : graph.inputs()) {
    const Type type = graph.type(input.value);
    const Flavor flavor =
        is_float(type.dtype()) || graph.op(root).name == "prod"
            ? Flavor::Small
            : random.pick({Flavor::Plain, Flavor::Small, Flavor::Special, Flavor::Wide, Flavor::Index});
    inputs.push_back(check::random_values(type, flavor, {}, random));
    meaning.bind(input.value, tensor_of_terms(type.shape(), [&](std::int64_t i) {
                   const Term variable = terms.unknown(random.bits(), {}, Range::of(type.dtype()));
                   values.bind(variable, inputs.back().at(i));
                   return variable;
                 }));
  }
  graph.add_output(graph.result(root));
  INFO(print_graph(graph));
  const Tensor got = meaning.of(graph.result(root));
  const bool is_defined =
      std::ranges::all_of(meaning.conditions.required, [&](Term condition) { return values.of(condition).whole == 1; });
  Tensor wanted;
  const bool has_run = testing::error_of([&] { wanted = evaluate(graph, inputs).front(); }) == "no error";
  if (values.met_unknown) return 0;
  // A float outside its domain is no failure.
  if (is_defined || !is_float(graph.type(graph.result(root)).dtype())) CHECK(is_defined == has_run);
  for (std::int64_t i = 0; i < got.size(); ++i) {
    if (!is_defined || !has_run) return 0;
    const long double value = values.of(term_at(got, i)).real;
    if (values.met_unknown) return 0;
    const Attr right = wanted.at(i);
    if (right.is_int()) CHECK(value == static_cast<long double>(right.integer()));
    if (!right.is_int() && std::isfinite(right.real()))
      CHECK(static_cast<double>(value) == doctest::Approx(right.real()).epsilon(0x1p-7));  // the last place of bf16
  }
  return static_cast<int>(got.size());
}

TEST_CASE("proof: terms have the evaluator's values, and its failures") {
  Library library;
  check::Random random(1);
  for (const char* op : {"add",
                         "sub",
                         "mul",
                         "div",
                         "fmod",
                         "neg",
                         "abs",
                         "reciprocal",
                         "maximum",
                         "minimum",
                         "clamp",
                         "equal",
                         "greater",
                         "greater_equal",
                         "where",
                         "cast",
                         "floor",
                         "ceil",
                         "round",
                         "bit_not",
                         "bit_and",
                         "bit_or",
                         "bit_xor",
                         "shift_left",
                         "shift_right",
                         "quantize",
                         "dequantize",
                         "quantize_channels",
                         "dequantize_channels",
                         "view",
                         "permute",
                         "slice",
                         "concat",
                         "repeat",
                         "pad",
                         "reverse",
                         "take",
                         "put",
                         "sum",
                         "prod",
                         "mean",
                         "amax",
                         "amin",
                         "argmax",
                         "cumsum",
                         "matmul",
                         "linear",
                         "max_pool",
                         "avg_pool",
                         "tosa.add",
                         "tosa.sub",
                         "tosa.mul",
                         "tosa.intdiv",
                         "tosa.abs",
                         "tosa.negate",
                         "tosa.clamp",
                         "tosa.cast",
                         "tosa.rescale",
                         "tosa.select",
                         "tosa.greater",
                         "tosa.bitwise_not",
                         "tosa.logical_xor",
                         "tosa.arithmetic_right_shift",
                         "tosa.logical_left_shift",
                         "tosa.logical_right_shift",
                         "tosa.argmax",
                         "tosa.reduce_all",
                         "tosa.reduce_any",
                         "tosa.reduce_min",
                         "tosa.reduce_sum",
                         "tosa.reduce_product",
                         "tosa.pad",
                         "tosa.slice",
                         "tosa.gather",
                         "tosa.scatter",
                         "tosa.matmul",
                         "tosa.max_pool2d",
                         "tosa.avg_pool2d"}) {
    INFO(std::string(op));
    const Rule& rule = rule_matching(library, op);
    Choices choices({}, &random);
    int compared = 0;
    for (int draw = 0; draw < 300; ++draw, choices.advance()) {
      Graph graph;
      std::vector<FreeTensor> free;
      if (const NodeId root = instance_if_valid(graph, rule, {2, 1, 3}, choices, free))
        compared += compare_with_evaluator(graph, root, random);
    }
    CHECK(compared >= 10);
  }
}

}  // namespace
}  // namespace rewrite::proof
