// The tree that pattern files are parsed into. The type checker fills in the fields marked "resolved".
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/op.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {

struct Builtin;
struct Clause;
struct Function;
struct UnreadText;

struct Pattern {
  enum class Kind : std::uint8_t {
    Wildcard,
    Bind,      ///< `x`, or `x @ part`
    Same,      ///< resolved: a name that is already bound
    Literal,   ///< also, once resolved, the default of an argument that is left out
    List,      ///< `[parts...]`
    Op,        ///< `name(parts...)`; once resolved, there is a part for each parameter
    Constant,  ///< `const part`
    Only,      ///< `only part`
    Each,      ///< `each part`
    Number,    ///< resolved: a literal where a tensor may stand
    Scalar,    ///< `scalar part`
    Through,   ///< `through part`
    Either,    ///< `part | part`
    Sum,       ///< `part + part - part`
    Product,   ///< `part * part / part`
    Named,     ///< resolved: `name(parts...)`, of a named pattern
    Every,     ///< `every part`; at the head of a rule, the further parts are the names after `sharing`
    Roots,     ///< `part, part` at the head of a rule
  };

  Kind kind = Kind::Wildcard;
  bool open = false;      ///< ends in `...`
  bool inverted = false;  ///< a term that is subtracted or divided by
  bool commutes = false;  ///< resolved: an op whose first two operands are tried in both orders
  Span span;
  std::string_view name;
  std::string_view label;  ///< the parameter that it is given for, if it is named
  Attr literal;
  std::vector<Pattern> parts;
  std::optional<std::int64_t> result;  ///< which of an op's several results

  const OpDef* op = nullptr;        ///< resolved
  const Function* named = nullptr;  ///< resolved
  std::uint32_t slot = 0;           ///< resolved: the variable
  /// resolved: for `Each` and `Every`, the variables that become lists; for `Either`, those that any side binds
  std::vector<std::uint32_t> bound;
  /// resolved: for `Every` and a later one of `Roots`, the variable among whose readers its matches are
  std::uint32_t anchor = 0;
  /// resolved: in version 1, the bit of a commutative op in the number of the order being tried
  std::uint32_t swap_bit = 0;
  int depth = 0;  ///< resolved: how many ops deep it looks, not counting those that `through` passes
};

struct Expr {
  enum class Kind : std::uint8_t {
    Literal,
    Name,      ///< resolved into `Variable` or `Call`
    Variable,  ///< resolved
    Call,      ///< of an op, a function or a built-in, which operators are too; once resolved, one item per parameter
    List,
    And,
    Or,
    Conditional,    ///< the items are the condition and the two sides
    Is,             ///< one item, and one pattern
    Comprehension,  ///< one item, and clauses
    Reduce,         ///< the same, giving only the last item
    Every,          ///< one pattern
    With,           ///< resolved: a tensor, and labelled arguments for its op
  };

  Kind kind = Kind::Literal;
  std::uint8_t height = 0;
  std::uint32_t slot = 0;  ///< resolved: the variable; for `Is`, how many operand orders there are to try
  Span span;
  std::string_view name;
  std::string_view label;  ///< the parameter that it is given for, if it is named
  Attr literal;
  std::vector<Expr> items;
  std::vector<Clause> clauses;
  std::vector<Pattern> patterns;

  /// Resolved. An op may come with its definition, or with a built-in that serves when no argument is a tensor.
  const OpDef* op = nullptr;
  const Function* function = nullptr;
  const Builtin* builtin = nullptr;
};

struct Binding {
  Span span;
  std::string_view name;
  std::uint32_t slot = 0;  ///< resolved
};

struct Clause {
  enum class Kind : std::uint8_t { Let, If, For, Carry };

  Kind kind = Kind::Let;
  std::vector<Binding> names;  ///< several unpack a list
  Expr value;
  std::string reason;  ///< after the `else` of a guard
};

/// A function, an op's definition, what follows a rule's pattern, a named pattern, an analysis, or one of its cases.
struct Function {
  std::string name;
  Span span;
  std::vector<Param> params;  ///< they take the first slots
  std::vector<Clause> clauses;
  Expr result;
  std::optional<Pattern> pattern;  ///< of a named pattern, which has no result, or of a case
  std::vector<Function> cases;     ///< of an analysis, which has no other body
  bool is_exported = false;
  /// Set until all that follows the name is read, which for a rule includes the arguments in its pattern.
  std::shared_ptr<UnreadText> unread;

  std::optional<AttrType> result_type;  ///< stated, or resolved
  std::uint32_t slots = 0;              ///< resolved: how many variables it has
  /// resolved: where a named pattern leaves its parameters. Its first slot is `result`.
  std::vector<std::uint32_t> param_slots;
  bool reads_result = false;         ///< resolved, for a named pattern
  std::optional<Span> looks_around;  ///< resolved: a place where it asks about readers or the target
};

}  // namespace rewrite
