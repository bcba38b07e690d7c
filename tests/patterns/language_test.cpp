// The rule language: what expressions give, how mistakes are told, its limits, and the tests that files hold.
#include "patterns/engine/interpreter.hpp"
#include "patterns/syntax/expression_parser.hpp"
#include "patterns/tools/test_runner.hpp"
#include "tests/support/compiling.hpp"

namespace rewrite::testing {
namespace {

/// The value as text, or the first line of the error.
std::string value_of(const std::string& expression) {
  const SourceFile file{"expression", expression};
  try {
    Lexer lexer(file);
    static Library library;
    const Function& function = library.adopt({.result = parse_expression(lexer)});
    REQUIRE(lexer.at_end());
    Graph graph;
    return to_string(Interpreter({graph, {}}).call(function, {}));
  } catch (const Error& failure) {
    return failure.message();
  }
}

void check_values(std::initializer_list<std::pair<const char*, const char*>> table) {
  for (const auto& row : table) {
    INFO(std::string(row.first));
    CHECK(value_of(row.first) == row.second);
  }
}

std::string mistakes_in(const std::string& text) {
  return error_of([&] { Library().load_text("my.rules", text); });
}

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

/// One for each test in the file.
std::vector<TestOutcome> outcomes_of(Library& library, const std::string& text) {
  const std::size_t shipped = library.tests().size();
  library.load_text("my.rules", text);
  const std::vector<const RuleTest*> tests = library.tests();
  std::vector<TestOutcome> outcomes;
  for (const RuleTest* test : std::span(tests).subspan(shipped)) outcomes.push_back(run_test(*test, library));
  return outcomes;
}

std::string verdict_on(const std::string& text) {
  Library library;
  const TestOutcome outcome = outcomes_of(library, text).at(0);
  return outcome.failure ? outcome.failure->render() : "passed";
}

/// What `rewrite test --update` makes of the file.
std::string updated(const std::string& text) {
  Library library;
  std::vector<TestOutcome> outcomes = outcomes_of(library, text);
  std::erase_if(outcomes, [](const TestOutcome& outcome) { return !outcome.actual; });
  return outcomes.empty() ? text : updated_files(outcomes).at("my.rules");
}

TEST_CASE("language: numbers") {
  check_values({
      {"[1 + 2 * 3, (1 + 2) * 3, 10 - 3 - 2, -2 ** 2, 2 ** 3 ** 2, 1 << 2 + 1, -5 >> 1]", "[7,9,5,-4,512,8,-3]"},
      {"[7 / 2, 4 / 2, 2 ** -1, 7.5 % -2]", "[3.5,2.0,0.5,-0.5]"},
      {"[-7 % 3, 7 % -3, floor_div(-7, 2), ceil_div(7, 2), ceil_div(-7, 2), gcd(-12, 18)]", "[2,-2,-4,4,-3,6]"},
      {"[round(2.5), round(3.5), round(-0.5), floor(-0.5), ceil(0.2), int(-1.9), exponent(8)]", "[2,4,0,-1,1,-1,4]"},
      {"[cast(300, i8), cast(1e9, i16), lowest(i48), highest(u8), bits(bf16)]", "[44,32767,-140737488355328,255,16]"},
      {"[min(3, 2), max([1, 5, 2]), axis(-1, 3), axis(-1, 0), total([]), product([2, 3])]", "[2,5,2,0,0,6]"},
      {"[1 == 1.0, 2 ** 62 < 2 ** 62 + 1, 2 ** 62 >= 2 ** 62 + 1, nan >= nan, !1 in [2]]",
       "[true,true,false,false,true]"},
      {"[false && [1][5] == 0, true || [1][5] == 0, true if 1 < 2 else [true][5]]", "[false,true,true]"},
      {"1 % 0", "division by zero"},
      {"int(1e19)", "1e+19 doesn't fit in an int"},
      {"axis(3, 3)", "a tensor of rank 3 has no dimension 3"},
  });
  for (const char* overflow : {"2 ** 63", "2 ** 62 + 2 ** 62", "-(2 ** 62) * 4", "2 << 62", "abs(-(2 ** 62) * 2)"})
    check_contains(value_of(overflow), "overflow");
}

TEST_CASE("language: lists and comprehensions") {
  check_values({
      {"[[1] * 2 + [3], [1] * -1, 2..5, 5..2, (0..5)[1:-1], (0..5)[-9:2], (0..5)[4:1]]",
       "[[1,1,3],[],[2,3,4],[],[1,2,3],[0,1],[]]"},
      {"[insert([1, 2], 2, 9), replace([1, 2], -1, 9), remove([1, 2], 0), [3, 1, 2].sorted.reversed]",
       "[[1,2,9],[1,9],[2],[3,2,1]]"},
      {"[permuted([5, 6, 7], [2, 0, 1]), inverse([2, 0, 1]), broadcast([3, 1], [4]), flatten([[1], [], [2]])]",
       "[[7,5,6],[1,2,0],[3,4],[1,2]]"},
      {"[a * b for a in 1..4 if a != 2 for b in 0..a]", "[0,0,3,6]"},
      {"[c for a, b in zip([1, 2], [10, 20]) let c = a + b]", "[11,22]"},
      {"[[i + j for j in 0..2] for i in 0..2]", "[[0,1],[1,2]]"},
      {"[s + i for i in 1..5 if i != 3 carry s = 10]", "[11,13,17]"},
      {"reduce([b, a + b] for i in 0..10 carry a, b = [0, 1])", "[55,89]"},
      {"reduce(s + i for i in [] carry s = 7)", "7"},
      {"[all(i > 0 for i in []), any(i > 1 for i in 0..3), [1, 2] is [_, 2], [1, 2] is [a, a]]",
       "[true,true,true,false]"},
      {"[1, 2][-3]", "a list of 2 has no item -3"},
      {"zip([1], [1, 2])", "the lists differ in length"},
      {"[a for a, b in [[1, 2, 3]]]", "this doesn't unpack into 2 values"},
  });
}

TEST_CASE("language: size and depth are limited") {
  check_contains(value_of("0..2 ** 40"), "past the limit of 4194304");
  check_contains(value_of("[0] * 2 ** 40"), "past the limit of 4194304");
  check_contains(value_of("[0 for a in 0..5000 for b in 0..5000 if false]"), "limit of 16777216 steps");
  for (const std::string& deep : {repeated("(", 9999), repeated("-", 9999), "1" + repeated(" + 1", 9999),
                                  "[1]" + repeated(".len", 9999), "1 is " + repeated("only ", 9999)}) {
    check_contains(value_of(deep), "deeper than the limit");
  }
}

TEST_CASE("language: a loop can't build a list too deep to free, or too large to compare") {
  check_contains(value_of("len(reduce([s] for i in 0..1000000 carry s = 0))"), "deeper than the limit");
  check_contains(value_of("len(reduce([s, s] for i in 0..60 carry s = 0))"), "limit of 16777216 items");
  check_contains(value_of("[0 for xs in [0..1000000] for i in xs if -1 in xs]"), "limit of 16777216 steps");
}

TEST_CASE("language: nor can a chain of variables") {
  const auto chain = [](int links, std::string_view list) {
    std::string text = "len([0 for v0 in [0]";
    for (int i = 0; i < links; ++i) text += fmt::format(" let v{} = {}", i + 1, fmt::format(fmt::runtime(list), i));
    return value_of(text + "])");
  };
  CHECK(chain(20, "[v{0}, v{0}]") == "1");
  check_contains(chain(30, "[v{0}, v{0}]"), "limit of 16777216 items");
  CHECK(chain(40, "[[[[[v{0}]]]]]") == "1");
  check_contains(chain(41, "[[[[[v{0}]]]]]"), "a list nests deeper than the limit of 200");
}

TEST_CASE("language: every mistake of a file is shown in place") {
  CHECK(mistakes_in("rule a: veiw(x, _) => x\n"
                    "rule b: neg(x) = x\n"
                    "rule c: view(input, _) => inptu\n"
                    "rule d: view(x, _) => view(x, [x.size / 2])\n"
                    "rule fine: neg(x) => x\n") ==
        "my.rules:2:16: error: expected `let`, `if` or `=>`, but found `=`\n"
        "    rule b: neg(x) = x\n"
        "                   ^\n"
        "my.rules:1:9: error: there is no op `veiw`\n"
        "    rule a: veiw(x, _) => x\n"
        "            ^~~~~~~~~~\n"
        "  help: did you mean `view`?\n"
        "my.rules:3:27: error: there is no variable `inptu`\n"
        "    rule c: view(input, _) => inptu\n"
        "                              ^~~~~\n"
        "  help: did you mean `input`?\n"
        "my.rules:4:31: error: `shape` of `view` must be int[], but this is float[]\n"
        "    rule d: view(x, _) => view(x, [x.size / 2])\n"
        "                                  ^~~~~~~~~~~~\n"
        "  help: `/` gives a float; `floor_div` gives an int\n");
}

TEST_CASE("language: each kind of mistake has its message") {
  for (const auto& [text, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"rul a: neg(x) => x", "did you mean `rule`?"},
           {"phase lowr", "did you mean `lower`?"},
           {"version 3", "version 3"},
           {"rule a: clamp(x, mn: 0) => x", "did you mean `min`?"},
           {"rule a: neg(x) => x.shap", "did you mean `shape`?"},
           {"rule a: slice(x) => x", "`axis`"},
           {"rule a: x => x", "a rule's pattern is an op"},
           {"rule a: view(x, x.shape) => x", "a pattern can't compute"},
           {"rule a: neg(x) => x.rank", "the replacement must be tensor, but this is int"},
           {"rule a: neg(x) if x.rank => x", "a condition must be bool"},
           {"rule a: neg(x) if 0 < x.rank < 3 => x", "comparisons don't chain"},
           {"rule a: neg(x) if x is abs(y) || true => y", "there is no variable `y`"},
           {"rule a: neg(x) => x\nrule a: abs(x) => x", "there is already a rule `a`"},
           {"op add(a: tensor) = a", "`add` is a built-in op"},
           {"op my.size(a: tensor) = a.size", "an op's result must be tensor"},
           {"for a, b in [(exp, log), sin] rule r: a(x) => x", "each entry needs 2 words"},
           {"example (x: f32[1]) -> x", "an example follows a rule"},
           {"import \"no such.rules\"", "my.rules:1:8: error"},
           {"fn f(n: int) = f(n - 1)", "`f` calls itself"},
           {"fn f(n: int) = g(n)\nfn g(n: int) = f(n)", "calls itself"},
           {"op my.f(x: tensor) = g(x)\nfn g(x: tensor) = my.f(x)", "calls itself"},
       }) {
    check_contains(mistakes_in(text), message);
  }
}

TEST_CASE("language: a family's mistake is told once, and a file's first twenty") {
  const auto count = [](const std::string& text) {
    try {
      Library().load_text("my.rules", text);
    } catch (const Error& failure) {
      return failure.diagnostics().size();
    }
    return std::size_t{0};
  };
  CHECK(count("for f in [sin, cos, tan] rule r: f(x) => y") == 1);
  CHECK(count(repeated("rule r x\n", 100)) == 20);
}

TEST_CASE("language: the ops of a family may differ in a trait and in the length of a default") {
  Library library;
  library.load_text("my.rules",
                    "version 2\nfor name, word, n in [(my.shared, view, 1), (my.copied, plain, 3)]\n"
                    "word op name(x: tensor, steps: int[] = [1, 2] * n) = x");
  const OpDef& shared = *library.ops().find("my.shared");
  const OpDef& copied = *library.ops().find("my.copied");
  CHECK(shared.has(Trait::Aliases));
  CHECK(!copied.has(Trait::Aliases));
  CHECK(shared.params[1].default_value == Attr(std::vector<Attr>{1, 2}));
  CHECK(copied.params[1].default_value == Attr(std::vector<Attr>{1, 2, 1, 2, 1, 2}));
  check_contains(mistakes_in("fn f(steps: int[] = [1] * 17) = steps"), "may be repeated 0 to 16 times");
  check_contains(mistakes_in("fn f(steps: int[] = [1] * n) = steps"), "expected a whole number");
}

TEST_CASE("language: a chain of calls too long for the stack is refused") {
  std::string text;
  for (int i = 0; i < 5000; ++i) text += fmt::format("fn call{}(n: int) = call{}(n)\n", i, i + 1);
  check_contains(mistakes_in(text + "fn call5000(n: int) = n"), "calls nest deeper than the limit");
}

TEST_CASE("language: an import is relative to its file, and is loaded once") {
  const ScratchFolder folder;
  const std::string helper = folder.write("helper.rules", "import \"./main.rules\"\nfn twice(x: tensor) = x + x");
  const std::string main = folder.write("main.rules", "import \"helper.rules\"\nop my.twice(x: tensor) = twice(x)");
  Toolchain tools;
  tools.library.load_files({main, helper, main});
  CHECK(ops_of(tools.compile("(x: f32[2]) -> my.twice(x)", "host").program.main) == "aten.add.Tensor");
}

TEST_CASE("language: a test fails on another graph, on other results, and on a rule that doesn't fire") {
  const std::string given = "\ntest r: given (x: f32[4]) -> neg(neg(x)) expect ";
  CHECK(verdict_on("rule r: neg(neg(x)) => x" + given + "(x: f32[4]) -> x") == "passed");
  check_contains(verdict_on("rule r: neg(neg(x)) => x" + given + "unchanged"), "`r` doesn't give the expected graph");
  check_contains(verdict_on("rule r: neg(neg(x)) => abs(x)" + given + "(x: f32[4]) -> abs(x)"), "changes result 0");
  check_contains(verdict_on("rule rr: neg(x) => x\ntest rrr: given () -> () expect unchanged"), "did you mean `rr`?");

  const std::string nearly = ": neg(x) => x * -1.001\nexample (x: f32[4]) -> neg(x)";
  check_contains(verdict_on("rule r" + nearly), "changes result 0");
  CHECK(verdict_on("rule r within 1e-2" + nearly) == "passed");

  check_contains(verdict_on("rule r: slice(x, _, _, _) => x\nexample (x: f32[4]) -> slice(x, 0, 0, 4, 2)"),
                 "my.rules:1: for `step`, which the pattern leaves out: wanted 1, but found 2");
  check_contains(verdict_on("rule r: neg(x) if x.rank > 1 => x\nexample (x: f32[4]) -> neg(x)"),
                 "`x.rank > 1` is false (x = f32[4])");
}

TEST_CASE("language: a call may leave out an argument that has a default") {
  CHECK(verdict_on("fn total_of(a: int, b: float = 0.5, c: int[] = [2], d: bool = true) = a + b + c[0] if d else 0.0\n"
                   "rule r: neg(neg(x)) if total_of(1) == 3.5 && total_of(1, d: false) == 0 => x\n"
                   "example (x: f32[4]) -> neg(neg(x))") == "passed");
}

TEST_CASE("language: updating rewrites each outdated expectation, and nothing else") {
  const auto file = [](std::string_view first, std::string_view second) {
    return fmt::format(
        "rule r: neg(neg(x)) => x\r\n"
        "test r: given (x: f32[4]) -> neg(neg(x)) expect {} // why\r\n"
        "test r: given (x: f32[4]) -> abs(x) expect {}\r\n",
        first, second);
  };
  CHECK(updated(file("unchanged", "(x: f32[4]) -> x")) == file("(x: f32[4]) -> x", "unchanged"));

  const std::string unsound = "rule r: neg(x) => x\ntest r: given (x: f32[4]) -> neg(x) expect unchanged";
  CHECK(updated(unsound) == unsound);
  // One text stands for all the members, so no member's graph can take its place.
  const std::string family =
      "rule r: neg(neg(x)) => x\nfor f in [sin, cos] test r: given (x: f32[4]) -> f(neg(neg(x))) expect unchanged";
  CHECK(updated(family) == family);
}

}  // namespace
}  // namespace rewrite::testing
