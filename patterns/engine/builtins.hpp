// The functions and operators that the rule language has built in. docs/reference/rule-language.md describes each.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "patterns/engine/builder.hpp"

namespace rewrite {

constexpr std::int64_t kMaxListSize = std::int64_t{1} << 22;

using Arguments = std::span<const Attr>;

/// How the checker finds the type of a call, where the signature alone would say `any`.
enum class ResultType : std::uint8_t { Stated, OfFirst, ItemOfFirst, Arithmetic, Ordering, Extreme };

struct BuiltinEntry {
  std::string_view name;
  std::string_view signature;  ///< as `(xs: any[]) -> int`
  Attr (*call)(Builder&, Arguments);
  ResultType result_type = ResultType::Stated;
};

struct Builtin : BuiltinEntry {
  /// Which lists it goes through, and so what a call counts towards the limit of steps.
  enum class Walks : std::uint8_t { Nothing, Result, All, Nested };

  Walks walks = Walks::All;
  bool sees_only_types = false;  ///< of the tensors that it is given
  std::vector<Param> params;
  AttrType stated_result;
};

/// Null if there is none.
[[nodiscard]] const Builtin* find_builtin(std::string_view name);
[[nodiscard]] std::vector<std::string_view> builtin_names();

/// Unlike other errors in a guard, this one is worth telling to the user whose op the rule then misses.
struct ListTooLong : Error {
  explicit ListTooLong(const Error& failure) : Error(failure) {}
};

/// Throws `ListTooLong` if a list may not be this long.
void check_list_size(std::int64_t size);
/// Orders two numbers, exactly if both are ints.
[[nodiscard]] bool is_less(const Attr& a, const Attr& b);

std::vector<BuiltinEntry> operator_builtins();
std::vector<BuiltinEntry> number_builtins();
std::vector<BuiltinEntry> list_builtins();
std::vector<BuiltinEntry> graph_builtins();

}  // namespace rewrite
