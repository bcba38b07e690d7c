#include "patterns/check/proof/solver.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <sstream>

#include "ir/support/diagnostic.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/process.hpp"
#include "ir/support/os/temporary_folder.hpp"
#include "ir/support/words.hpp"

namespace rewrite::proof {
namespace {

constexpr int kMostBits = 160;
constexpr std::size_t kMostTermsOfQuestion = 2000;
/// Only for a solver that hangs. Its steps are what limits it.
constexpr std::chrono::minutes kPatience(10);

/// Terms, each after its operands.
struct Listing {
  std::vector<Term> terms;
  std::unordered_map<const TermData*, std::size_t> places;

  void add(Term term) {
    if (places.contains(term.data) || places.size() > kMostTermsOfQuestion) return;
    places.emplace(term.data, 0);
    for (const Term operand : term->operands) add(operand);
    places[term.data] = terms.size();
    terms.push_back(term);
  }

  /// Whether it has all the variables of the term. It may give up on a large one.
  [[nodiscard]] bool covers(Term term, std::size_t& visits) const {
    if (places.contains(term.data)) return true;
    if (++visits > kMostTermsOfQuestion || (term->form == Form::Unknown && term->operands.empty())) return false;
    return std::ranges::all_of(term->operands, [&](Term operand) { return covers(operand, visits); });
  }
};

/// How a form is written, for ints and reals, and for bit-vectors. `{0}` to `{2}` are operands, and `{3}` and `{4}` are
/// 1 and 0.
std::pair<std::string_view, std::string_view> spellings(Form form) {
  switch (form) {
    case Form::Add: return {"(+ {0} {1})", "(bvadd {0} {1})"};
    case Form::Multiply: return {"(* {0} {1})", "(bvmul {0} {1})"};
    case Form::Reciprocal: return {"(/ 1.0 {0})", ""};
    case Form::Maximum: return {"(let ((m {0})) (ite (<= m {1}) {1} m))", "(let ((m {0})) (ite (bvsle m {1}) {1} m))"};
    case Form::Minimum: return {"(let ((m {0})) (ite (<= m {1}) m {1}))", "(let ((m {0})) (ite (bvsle m {1}) m {1}))"};
    case Form::AtMost: return {"(ite (<= {0} {1}) 1 0)", "(ite (bvsle {0} {1}) {3} {4})"};
    case Form::Equal: return {"(ite (= {0} {1}) 1 0)", "(ite (= {0} {1}) {3} {4})"};
    case Form::Choose: return {"(ite (= {0} 1) {1} {2})", "(ite (= {0} {3}) {1} {2})"};
    case Form::Floor: return {"(to_int {0})", ""};
    case Form::Round: return {"(let ((n (to_int (+ {0} 0.5)))) (ite (= n (+ {0} 0.5)) (- n (mod n 2)) n))", ""};
    case Form::Quotient: return {"(ite (>= {0} 0) (div {0} {1}) (- (div (- {0}) {1})))", "(bvsdiv {0} {1})"};
    case Form::ShiftLeft: return {"", "(bvshl {0} {1})"};
    case Form::ShiftRight: return {"", "(bvashr {0} {1})"};
    case Form::BitAnd: return {"", "(bvand {0} {1})"};
    case Form::BitOr: return {"", "(bvor {0} {1})"};
    case Form::BitXor: return {"", "(bvxor {0} {1})"};
    default: return {};
  }
}

class Writer {
 public:
  /// Integers that need them become bit-vectors, so wide that nothing overflows.
  explicit Writer(const Listing& listing) : listing_(listing) {
    const auto needs_bits = [](Term term) { return term->form >= Form::Wrap; };
    const auto is_integer = [](Term term) { return term->range.is_integer; };
    if (std::ranges::none_of(listing.terms, needs_bits) || !std::ranges::all_of(listing.terms, is_integer)) return;
    for (const Term term : listing.terms)
      bits_ = std::max(bits_, std::ilogb(std::max({-term->range.low, term->range.high, 1.0})) + 2);
  }

  /// False if a term can't be written.
  bool write(Question& question) {
    for (const Term term : listing_.terms) {
      const std::string value = term->range.is_finite() && bits_ <= kMostBits ? value_of(term, question) : "";
      if (value.empty()) return false;
      question.text += fmt::format("(define-fun {} () {} {})\n", name(term), sort(term), value);
      if (term->form != Form::Unknown || !term->range.is_integer) continue;
      const double most = term->range.high;
      question.text += fmt::format("(assert (and ({0} {1} {2}) ({0} {2} {3})))\n",
                                   bits_ > 0 ? "bvsle" : "<=", whole(term->range.low), name(term),
                                   most < 0x1p63 ? whole(most) : whole(INT64_MAX));
    }
    return true;
  }

  [[nodiscard]] std::string name(Term term) const { return fmt::format("t{}", listing_.places.at(term.data)); }

  [[nodiscard]] std::string whole(const Attr& value) const {
    const std::string text = value.is_int() ? std::to_string(value.integer()) : fmt::format("{:.0f}", value.real());
    const std::string digits = text.substr(text.starts_with('-') ? 1 : 0);
    const std::string size = bits_ > 0 ? fmt::format("(_ bv{} {})", digits, bits_) : digits;
    return digits == text ? size : fmt::format("({} {})", bits_ > 0 ? "bvneg" : "-", size);
  }

 private:
  [[nodiscard]] std::string sort(Term term) const {
    return bits_ > 0 ? fmt::format("(_ BitVec {})", bits_) : term->range.is_integer ? "Int" : "Real";
  }

  [[nodiscard]] std::string number(const Attr& value) const {
    if (value.is_int()) return whole(value);
    // A double has no more decimals than it has binary places.
    const int places = std::clamp(52 - std::ilogb(value.real()), 1, 1074);
    return fmt::format("({} {:.{}f})", value.real() < 0 ? "-" : "+", std::fabs(value.real()), places);
  }

  std::string unknown(Term term, Question& question) {
    const auto [entry, is_new] = functions_.emplace(term->detail.integer(), fmt::format("f{}", functions_.size()));
    const std::string& function = entry->second;
    if (is_new) {
      const auto operand_sort = [&](Term) { return bits_ > 0 ? sort(term) : "Real"; };
      question.text +=
          fmt::format("(declare-fun {} ({}) {})\n", function, joined(term->operands, operand_sort, " "), sort(term));
    }
    if (!term->operands.empty())
      return fmt::format("({} {})", function, joined(term->operands, [&](Term each) { return name(each); }, " "));
    question.variables.push_back(term);
    const std::string as_int =
        fmt::format("(ite (bvslt {0} {1}) (- (bv2int (bvneg {0}))) (bv2int {0}))", function, whole(0));
    question.readings += fmt::format("(eval {} :completion true)\n", bits_ > 0 ? as_int : function);
    return function;
  }

  [[nodiscard]] std::string wrap(const std::string& operand, DType dtype) const {
    const int width = bit_width(dtype);
    if (bits_ == 0)
      return fmt::format("(+ (mod (- {0} {1}) {2}) {1})", operand, whole(lowest_integer(dtype)),
                         whole(std::exp2(width)));
    return fmt::format("((_ {}_extend {}) ((_ extract {} 0) {}))", lowest_integer(dtype) < 0 ? "sign" : "zero",
                       bits_ - width, width - 1, operand);
  }

  std::string value_of(Term term, Question& question) {
    if (term->form == Form::Number) return number(term->detail);
    if (term->form == Form::Unknown) return unknown(term, question);
    const std::vector<Term>& operands = term->operands;
    if (term->form >= Form::Wrap && !std::ranges::all_of(operands, [](Term each) { return each->range.is_integer; }))
      return "";
    std::string text = name(operands.front());
    if (term->form == Form::Wrap) return wrap(text, term->detail.dtype());
    if (term->form == Form::ShiftRight && bits_ == 0 && operands.back()->form == Form::Number)
      return fmt::format("(div {} {})", text, whole(std::exp2(operands.back()->range.low)));
    const std::string_view spelling = bits_ > 0 ? spellings(term->form).second : spellings(term->form).first;
    // An extreme of many is a chain of those of two.
    const std::size_t steps = term->form == Form::Maximum || term->form == Form::Minimum ? operands.size() - 1 : 1;
    for (std::size_t i = 1; i <= steps; ++i) {
      text = fmt::format(fmt::runtime(spelling), text, name(operands[std::min(i, operands.size() - 1)]),
                         name(operands.back()), whole(1), whole(0));
    }
    return text;
  }

  const Listing& listing_;
  int bits_ = 0;
  std::map<std::int64_t, std::string> functions_;
};

/// Z3 writes `5`, `(- 5)` and `0.333?`.
Attr number_in(const std::string& line) {
  const std::size_t first = std::min(line.find_first_of("0123456789"), line.size());
  const std::string text = (line.starts_with("(-") ? "-" : "") + line.substr(first);
  const auto parsed = [&](auto value) {
    std::from_chars(text.data(), text.data() + text.size(), value);
    return Attr(value);
  };
  return text.find('.') == std::string::npos ? parsed(std::int64_t{0}) : parsed(0.0);
}

/// The lines that it prints, or nothing if it isn't installed.
std::optional<std::vector<std::string>> run_solver(std::string script) {
  const TemporaryFolder folder;
  write_file(folder / "questions.smt2", std::move(script));
  const ProcessResult result = run_process({"z3", "-smt2", folder / "questions.smt2"}, kPatience);
  if (result.end == ProcessResult::End::NotStarted) return std::nullopt;
  std::vector<std::string> lines;
  std::istringstream output(result.output);
  for (std::string line; std::getline(output, line);) lines.push_back(line);
  return lines;
}

}  // namespace

Question question_about(Term a, Term b, std::span<const Term> assumptions) {
  Question question;
  Listing listing;
  listing.add(a);
  listing.add(b);
  for (const Term assumption : assumptions) {
    if (std::size_t visits = 0; listing.covers(assumption, visits)) question.assumed.push_back(assumption);
  }
  for (const Term assumption : question.assumed) listing.add(assumption);
  Writer writer(listing);
  if (listing.places.size() > kMostTermsOfQuestion || !writer.write(question)) return {};
  for (const Term assumption : question.assumed)
    question.text += fmt::format("(assert (= {} {}))\n", writer.name(assumption), writer.whole(1));
  question.text += fmt::format("(assert (distinct {} {}))\n", writer.name(a), writer.name(b));
  return question;
}

Answers ask_solver(std::span<const Question> questions, std::int64_t most_steps) {
  const std::string start = fmt::format("(set-option :pp.decimal true)\n(set-option :rlimit {})\n", most_steps);
  const auto asked = [](const Question& question) {
    return "(push)\n" + question.text + "(check-sat-using default)\n";
  };
  const auto lines = run_solver(start + joined(questions, asked, "(pop)\n") + "(get-info :rlimit)\n");
  if (!lines) return {.has_solver = false};
  // Any other line, such as an error, comes before the answer that it would spoil.
  const auto next = std::ranges::find_if(*lines, [](const std::string& line) { return line != "unsat"; });
  Answers answers{.settled = std::min<std::size_t>(next - lines->begin(), questions.size())};
  if (!lines->empty() && lines->back().starts_with("(:rlimit")) answers.steps = number_in(lines->back()).integer();
  if (answers.settled == questions.size() || next == lines->end() || *next != "sat") return answers;

  const Question& failed = questions[answers.settled];
  const auto model = run_solver(start + asked(failed) + failed.readings).value_or(std::vector<std::string>());
  answers.values.emplace();
  for (std::size_t i = 1; i < model.size() && model.front() == "sat"; ++i)
    answers.values->push_back(number_in(model[i]));
  return answers;
}

}  // namespace rewrite::proof
