// Exact expressions for single elements. Integers, bools (0 and 1) and floats are all numbers, with no width.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/attr.hpp"

namespace rewrite::proof {

/// Thrown when a rule is beyond proof. It is no `Error`, so that a rule's guards don't take it for a miss.
struct Unproved {
  std::string reason;
};

enum class Form : std::uint8_t {
  Number,
  Unknown,  ///< a function of which only the range is known; with no operands, a variable
  Add,
  Multiply,
  Reciprocal,
  Maximum,  ///< of any number of operands, as is `Minimum`
  Minimum,
  AtMost,
  Equal,
  Choose,
  Floor,
  Round,
  Wrap,  ///< keeps the bits that a dtype has
  Quotient,
  ShiftLeft,
  ShiftRight,
  BitAnd,
  BitOr,
  BitXor,
};

/// What is known of a term's value.
struct Range {
  double low;
  double high;
  bool is_integer;

  /// The finite values of a dtype; for a float, all reals.
  [[nodiscard]] static Range of(DType dtype);
  [[nodiscard]] bool fits(DType dtype) const;
  [[nodiscard]] bool is_finite() const;
};

class Terms;
struct TermData;

/// Two terms of one `Terms` that are equal as polynomials are the same object.
struct Term {
  const TermData* data = nullptr;

  const TermData* operator->() const { return data; }
  friend bool operator==(Term, Term) = default;
};

struct TermData {
  Terms* owner;
  /// Its value in a finite field, with hashes in place of variables and of all functions but sums and products.
  std::uint64_t print;
  Form form;
  Range range;
  std::vector<Term> operands;
  Attr detail;      ///< a `Number`'s value, the name of an `Unknown` as an int, or the dtype of a `Wrap`
  int widest_wrap;  ///< the most bits of any `Wrap` among its sums and products
};

class Terms {
 public:
  explicit Terms(std::uint64_t seed);
  Terms(const Terms&) = delete;
  Terms& operator=(const Terms&) = delete;

  Term number(const Attr& value);
  Term unknown(std::uint64_t name, std::span<const Term> operands, Range range);
  Term make(Form form, std::span<const Term> operands, Range range, const Attr& detail = {});

  [[nodiscard]] std::int64_t uses() const { return uses_; }
  [[nodiscard]] std::int64_t size() const { return std::ssize(by_print_); }

 private:
  [[nodiscard]] std::uint64_t print_of(Form form, std::span<const Term> operands, const Attr& detail) const;

  std::uint64_t seed_;
  std::int64_t uses_ = 0;
  std::unordered_map<std::uint64_t, TermData> by_print_;
  std::unordered_map<std::size_t, Term> numbers_;  ///< the latest with each hash
};

// These simplify by ranges. Most throw `Unproved` if an operand may be infinite or NaN.

[[nodiscard]] Term operator+(Term a, Term b);
[[nodiscard]] Term operator*(Term a, Term b);
[[nodiscard]] Term operator-(Term a);
[[nodiscard]] inline Term operator-(Term a, Term b) { return a + -b; }
[[nodiscard]] Term reciprocal(Term a);
/// `form` is `Maximum` or `Minimum`.
[[nodiscard]] Term extreme(Form form, std::span<const Term> operands);
[[nodiscard]] Term maximum(Term a, Term b);
[[nodiscard]] Term minimum(Term a, Term b);
[[nodiscard]] Term at_most(Term a, Term b);
[[nodiscard]] Term equal(Term a, Term b);
[[nodiscard]] Term logical_not(Term a);
[[nodiscard]] Term choose(Term condition, Term a, Term b);
/// `form` is `Floor`, or `Round`, which takes ties to even.
[[nodiscard]] Term rounded(Form form, Term a);
[[nodiscard]] Term wrapped(Term a, DType dtype);
/// Of integers, towards zero.
[[nodiscard]] Term quotient(Term a, Term b);
/// The count is first brought within 0 to 63.
[[nodiscard]] Term shift_left(Term a, Term count);
[[nodiscard]] Term shift_right(Term a, Term count);
[[nodiscard]] Term bitwise(Form form, Term a, Term b);

}  // namespace rewrite::proof
