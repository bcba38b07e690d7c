#include "serialize/pt2/expression.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "ir/support/words.hpp"
#include "serialize/pt2/python_math.hpp"

namespace rewrite::pt2 {
namespace {

constexpr int kMaxExpressionDepth = 200;

struct Infix {
  std::string_view spelling;
  int strength;
};

constexpr int kNotStrength = 3;
constexpr int kSignStrength = 11;
/// Each stands before those that it begins with.
constexpr std::array<Infix, 20> kInfixes{{{"or ", 1}, {"and ", 2}, {"<<", 8}, {">>", 8}, {"==", 4},
                                          {"!=", 4},  {"<=", 4},   {">=", 4}, {"<", 4},  {">", 4},
                                          {"|", 5},   {"^", 6},    {"&", 7},  {"+", 9},  {"-", 9},
                                          {"**", 12}, {"//", 10},  {"*", 10}, {"/", 10}, {"%", 10}}};

bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

Attr parsed_number(std::string_view text) {
  std::int64_t whole = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), whole);
  if (end == text.data() + text.size()) return failure == std::errc() ? Attr(whole) : Attr();
  const std::string terminated(text);
  char* rest = nullptr;
  const double real = std::strtod(terminated.c_str(), &rest);
  return *rest == '\0' ? Attr(real) : Attr();
}

/// Evaluates as it reads.
class ExpressionReader {
 public:
  ExpressionReader(std::string_view text, const ValueOfName& value_of) : rest_(text), value_of_(value_of) {}

  Attr read() && {
    const Attr value = conditional();
    return is_understood_ && rest_.empty() && value.is_number() ? value : Attr();
  }

 private:
  bool sees(std::string_view token) {
    while (rest_.starts_with(' ') || rest_.starts_with('\n')) rest_.remove_prefix(1);
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!sees(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Attr give_up() {
    is_understood_ = false;
    rest_ = {};
    return {};
  }

  void expect(std::string_view token) {
    if (!accept(token)) give_up();
  }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view word() { return take(std::ranges::find_if_not(rest_, is_in_word) - rest_.begin()); }

  /// A string without its quotes, or else a word.
  std::string_view key() {
    if (!accept("'")) return word();
    const std::string_view text = take(rest_.find('\''));
    expect("'");
    return text;
  }

  Attr conditional() {
    Attr chosen = operation(0);
    if (!accept("if ")) return chosen;
    const Attr condition = operation(0);
    expect("else ");
    return python_function("Where", {condition, chosen, operation(0)});
  }

  /// Takes in the operators that bind more strongly than `strength`.
  Attr operation(int strength) {
    if (++depth_ > kMaxExpressionDepth) return give_up();
    Attr left = operand();
    for (;;) {
      const auto* infix = std::ranges::find_if(kInfixes, [&](const Infix& each) { return sees(each.spelling); });
      if (infix == kInfixes.end() || infix->strength <= strength) break;
      const std::string_view name = take(infix->spelling.size());
      left =
          python_function(name.substr(0, name.find(' ')), {left, operation(infix->strength - (name == "**" ? 1 : 0))});
    }
    --depth_;
    return left;
  }

  Attr operand() {
    if (accept("not ")) return python_function("Not", {operation(kNotStrength)});
    if (accept("-")) return python_function("-", {0, operation(kSignStrength)});
    if (accept("(")) {
      Attr inner = conditional();
      expect(")");
      return inner;
    }
    if (sees("'")) return parsed_number(key());
    if (sees("L[")) return guarded_size();
    if (!rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_.front())) != 0)
      return parsed_number(take(rest_.find_first_not_of("0123456789.")));
    std::string_view name = word();
    while (accept(".")) name = word();  // as in `math.floor`
    if (is_among(name, {"true", "True", "false", "False"})) return name.ends_with("rue");
    return accept("(") ? call(name) : give_up();
  }

  Attr call(std::string_view name) {
    const bool is_symbol = name == "Symbol";
    std::vector<Attr> arguments{is_symbol ? value_of_(std::string(key())) : conditional()};
    // What follows the first argument of these only describes it.
    if (is_symbol || name == "Float") take(rest_.find(')'));
    while (accept(",")) arguments.push_back(conditional());
    expect(")");
    return is_symbol ? arguments.front() : python_function(name, arguments);
  }

  /// `L['pair'][0].size()[1]` is `pair_0.1`, since that is how PyTorch names what is inside an argument.
  Attr guarded_size() {
    expect("L");
    std::string name;
    for (;;) {
      const bool is_axis = accept(".size()[");
      const bool is_index = is_axis || accept("[");
      if (!is_index && !accept(".")) return value_of_(name);
      name.append(is_axis ? "." : name.empty() ? "" : "_").append(key());
      if (is_index) expect("]");
    }
  }

  std::string_view rest_;
  const ValueOfName& value_of_;
  int depth_ = 0;
  bool is_understood_ = true;
};

}  // namespace

Attr evaluate_expression(std::string_view text, const ValueOfName& value_of) {
  return ExpressionReader(text, value_of).read();
}

}  // namespace rewrite::pt2
