// The arguments of ops, which are also the values that rules compute with.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ir/dtype.hpp"
#include "ir/ids.hpp"
#include "ir/support/symbol.hpp"

namespace rewrite {

/// None, a bool, an int, a float, a dtype, a string, a tensor of a graph, or an immutable list of these.
/// An accessor throws an `Error` if the attribute holds another kind.
class Attr {
 public:
  enum class Kind : std::uint8_t { None, Bool, Int, Float, DType, String, Value, List };

  Attr() = default;
  template <std::same_as<bool> T>
  Attr(T value) : data_(value) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Attr(T value) : data_(static_cast<std::int64_t>(value)) {}
  Attr(double value) : data_(value) {}
  Attr(DType value) : data_(value) {}
  Attr(Symbol value) : data_(value) {}
  /// None if `value` is no id.
  Attr(ValueId value) {
    if (value) data_ = value;
  }
  Attr(std::vector<Attr> items);
  Attr(const std::vector<std::int64_t>& items) : Attr(std::vector<Attr>(items.begin(), items.end())) {}
  Attr(const std::vector<double>& items) : Attr(std::vector<Attr>(items.begin(), items.end())) {}
  Attr(const std::vector<ValueId>& items) : Attr(std::vector<Attr>(items.begin(), items.end())) {}

  [[nodiscard]] Kind kind() const { return static_cast<Kind>(data_.index()); }
  [[nodiscard]] bool is_none() const { return kind() == Kind::None; }
  [[nodiscard]] bool is_bool() const { return kind() == Kind::Bool; }
  [[nodiscard]] bool is_int() const { return kind() == Kind::Int; }
  [[nodiscard]] bool is_float() const { return kind() == Kind::Float; }
  [[nodiscard]] bool is_number() const { return is_bool() || is_int() || is_float(); }
  [[nodiscard]] bool is_value() const { return kind() == Kind::Value; }
  [[nodiscard]] bool is_list() const { return kind() == Kind::List; }

  [[nodiscard]] bool boolean() const { return get<bool>("a bool"); }
  [[nodiscard]] std::int64_t integer() const { return get<std::int64_t>("an int"); }
  /// Takes any number.
  [[nodiscard]] double real() const;
  [[nodiscard]] DType dtype() const { return get<DType>("a dtype"); }
  [[nodiscard]] std::string_view string() const { return get<Symbol>("a string").text(); }
  [[nodiscard]] ValueId value() const { return get<ValueId>("a tensor"); }
  [[nodiscard]] const std::vector<Attr>& list() const { return get<List>("a list")->items; }
  [[nodiscard]] std::vector<std::int64_t> integers() const;
  [[nodiscard]] std::vector<double> reals() const;
  /// The tensors in a list, or this one tensor.
  [[nodiscard]] std::vector<ValueId> values() const;

  /// Whether it is a tensor, or a list with one at any depth.
  [[nodiscard]] bool holds_values() const { return is_value() || (is_list() && std::get<List>(data_)->holds_values); }
  /// A copy with each tensor `v`, from left to right, replaced by `replace(v)`.
  template <typename Replace>
  [[nodiscard]] Attr map_values(const Replace& replace) const {
    if (!holds_values()) return *this;
    if (is_value()) return replace(value());
    std::vector<Attr> items;
    items.reserve(list().size());
    for (const Attr& item : list()) items.push_back(item.map_values(replace));
    return items;
  }

  [[nodiscard]] std::size_t hash() const;
  /// The same kind and bits: 1 is not 1.0, and NaN is NaN.
  friend bool operator==(const Attr& a, const Attr& b);

 private:
  struct ListData {
    std::vector<Attr> items;
    std::size_t hash;
    bool holds_values;
  };
  using List = std::shared_ptr<const ListData>;

  template <typename T>
  [[nodiscard]] const T& get(const char* wanted) const {
    if (const T* held = std::get_if<T>(&data_)) return *held;
    throw_wrong_kind(wanted);
  }
  [[noreturn]] void throw_wrong_kind(const char* wanted) const;

  std::variant<std::monostate, bool, std::int64_t, double, DType, Symbol, ValueId, List> data_;
};

/// Equality as a rule sees it: an int equals the float of the same value.
[[nodiscard]] bool same_value(const Attr& a, const Attr& b);

/// As the text forms spell it, so that it parses back to an equal attribute. A tensor is `%index`.
[[nodiscard]] std::string to_string(const Attr& attr);
[[nodiscard]] std::string quoted(std::string_view text);

}  // namespace rewrite
