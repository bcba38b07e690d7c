// What an op is: its signature, its traits, and either type inference or a definition in terms of other ops.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attr.hpp"
#include "ir/attr_type.hpp"
#include "ir/type.hpp"

namespace rewrite {

class Graph;
struct OpDef;

/// `Framework` ops are what PyTorch, TFLite or ONNX wrote, custom ops included; so are the host's kernels.
enum class Vocabulary : std::uint8_t { Framework, Core, Tosa };

enum class Trait : std::uint32_t {
  /// Each result element depends only on the operands' elements at its own position, after broadcasting.
  Pointwise = 1 << 0,
  /// Its first two operands may be swapped.
  Commutative = 1 << 1,
  /// Works in any axis order, once its `Param::layout` attributes are permuted. Its operands have the result's rank.
  AnyLayout = 1 << 2,
  /// Does no work on the data: a view, a change of representation, or a constant.
  Idle = 1 << 3,
  /// Is not folded merely because its operands are constant.
  Lazy = 1 << 4,
  /// Stays in the graph even when nothing uses it.
  Pinned = 1 << 5,
  /// In PyTorch, its results share the memory of its first operand.
  Aliases = 1 << 6,
  /// In PyTorch, its result shares that memory when the dtype and strides allow.
  MayAlias = 1 << 7,
  /// Overwrites one of its operands; see `OpDef::functional`.
  InPlace = 1 << 8,
  /// Is no step of a program: it names, returns or hands on a tensor.
  Structural = 1 << 9,
  /// Turns real numbers into codes, or codes into real numbers.
  Quantizes = 1 << 10,
  Dequantizes = 1 << 11,
  /// Each element of its result is an element of its first operand.
  Rearranges = 1 << 12,
  /// Has one right result, to the last bit, in any dtype.
  Exact = 1 << 13,
  /// Adds up many terms, in no set order.
  Sums = 1 << 14,
  /// Is a convolution or a matrix product; see `OpDef::count_macs`.
  Multiplies = 1 << 15,
  /// Finds the largest or the smallest of many elements.
  FindsExtreme = 1 << 16,
  /// On integers, its true result may lie outside the dtype.
  MayOverflow = 1 << 17,
  /// Only adds and multiplies, so that nothing but an overflow makes its result infinite.
  Polynomial = 1 << 18,
  /// Runs graphs that it has as arguments.
  HasRegions = 1 << 19,
};

class Traits {
 public:
  constexpr Traits() = default;
  constexpr Traits(Trait trait) : bits_(static_cast<std::uint32_t>(trait)) {}
  [[nodiscard]] constexpr bool has(Trait trait) const { return (bits_ & static_cast<std::uint32_t>(trait)) != 0; }
  constexpr Traits& operator|=(Traits other) {
    bits_ |= other.bits_;
    return *this;
  }

 private:
  std::uint32_t bits_ = 0;
};

constexpr Traits operator|(Traits a, Traits b) { return a |= b; }
constexpr Traits operator|(Trait a, Trait b) { return Traits(a) | Traits(b); }

/// How a parameter of an `AnyLayout` op follows a change of axis order. Signatures spell these as the types `axis`
/// (one axis number), `per_axis` (a list with an entry for each axis) and `table` (a tensor that is left alone).
enum class LayoutRole : std::uint8_t { None, Axis, PerAxis, Table };

struct Param {
  std::string name;
  AttrType type;
  std::optional<Attr> default_value;
  LayoutRole layout = LayoutRole::None;
};

/// One use of an op, apart from any graph. A tensor in `arguments` is its position in `operand_types`.
struct Call {
  const OpDef& op;
  std::span<const Attr> arguments;
  std::span<const Type> operand_types;

  /// By the parameter's name.
  [[nodiscard]] const Attr& operator[](std::string_view name) const;
  [[nodiscard]] Type type(std::string_view name) const { return operand_types[(*this)[name].value().index]; }
};

struct OpDef {
  /// Throws an `Error` that says what is wrong with the arguments.
  using Infer = std::vector<Type> (*)(const Call&);
  using CountMacs = double (*)(const Call&, Type result);
  /// Adds the op's meaning to a graph, given one argument for each parameter, and returns its results.
  using Expand = std::function<std::vector<ValueId>(Graph&, std::span<const Attr>, bool fold_constants)>;

  std::string name;
  std::uint32_t id = 0;  ///< dense within an `OpTable`
  Vocabulary vocabulary = Vocabulary::Core;
  std::vector<Param> params;
  Traits traits;
  /// Rules see its results as a list, even when there is one.
  bool returns_list = false;
  /// A built-in op has `infer`, and a kernel in `ir/eval`. An op from a pattern file has `expand`, or neither.
  Infer infer = nullptr;
  Expand expand;
  /// For an `InPlace` op, the op that computes the new contents. If this op has one more parameter than that one, it
  /// writes to its last argument (`out`); otherwise to its first.
  const OpDef* functional = nullptr;
  /// The multiply-accumulates of a built-in op that `Multiplies`.
  CountMacs count_macs = nullptr;

  [[nodiscard]] bool has(Trait trait) const { return traits.has(trait); }
  /// If not, whoever adds it states its result types.
  [[nodiscard]] bool infers_types() const { return infer != nullptr || expand; }
  [[nodiscard]] bool writes_to_out() const {
    return functional != nullptr && params.size() > functional->params.size();
  }
  [[nodiscard]] std::optional<std::size_t> find_param(std::string_view param) const;
  /// As `slice(x: tensor, axis: int, ...)`.
  [[nodiscard]] std::string signature() const;
};

[[nodiscard]] std::string to_string(const std::vector<Param>& params);

/// Matches arguments, in the order written, to parameters: first by position, then by name.
class ArgumentBinder {
 public:
  ArgumentBinder(std::string_view callee, const std::vector<Param>& params);

  /// The parameter for the next argument; `name` is empty for a positional one. Throws if there is none.
  [[nodiscard]] std::size_t next(std::string_view name);
  /// Whether a parameter has an argument. Throws if it has neither that nor a default.
  [[nodiscard]] bool is_given(std::size_t param) const;

 private:
  std::string_view callee_;
  const std::vector<Param>& params_;
  std::uint64_t given_ = 0;
  std::size_t positional_ = 0;
  bool named_ = false;
};

/// So that a set of parameters fits in one word.
constexpr std::size_t kMaxParams = 64;

}  // namespace rewrite
