// The arguments of ops, which are also the values that rules compute with.
#pragma once

#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/dtype.hpp"
#include "ir/ids.hpp"
#include "ir/support/symbol.hpp"

namespace rewrite {

class Graph;

/// Lists share their items, so without these a short rule could build one that is too deep to free or too large to
/// walk.
constexpr std::int64_t kMaxNestedItems = std::int64_t{1} << 24;
constexpr int kMaxListDepth = 200;

/// None, a bool, an int, a float, a dtype, a string, a tensor of a graph, a region, or an immutable list of these.
/// An accessor throws an `Error` if the attribute holds another kind.
class Attr {
 public:
  enum class Kind : std::uint8_t { None, Bool, Int, Float, DType, String, Value, List, Region };

  Attr() = default;
  template <std::same_as<bool> T>
  Attr(T value) : bits_(value ? 1 : 0), kind_(Kind::Bool) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Attr(T value) : bits_(static_cast<std::int64_t>(value)), kind_(Kind::Int) {}
  Attr(double value) : bits_(std::bit_cast<std::int64_t>(value)), kind_(Kind::Float) {}
  Attr(DType value) : bits_(static_cast<std::int64_t>(value)), kind_(Kind::DType) {}
  Attr(Symbol value) : bits_(std::bit_cast<std::int64_t>(value)), kind_(Kind::String) {}
  /// None if `value` is no id.
  Attr(ValueId value) : bits_(value ? value.index : 0), kind_(value ? Kind::Value : Kind::None) {}
  /// Throws past `kMaxNestedItems` or `kMaxListDepth`.
  Attr(std::vector<Attr> items);
  Attr(const std::vector<std::int64_t>& items) : Attr(std::vector<Attr>(items.begin(), items.end())) {}
  Attr(const std::vector<double>& items) : Attr(std::vector<Attr>(items.begin(), items.end())) {}
  Attr(const std::vector<ValueId>& items) : Attr(std::vector<Attr>(items.begin(), items.end())) {}
  /// A region is a graph that an op runs; see ir/regions.hpp. It equals only its own copies.
  explicit Attr(std::shared_ptr<const Graph> region);

  // Rules do little but copy these around, and `std::variant` made that a fifth of their time.
  Attr(const Attr& other) : bits_(other.bits_), kind_(other.kind_) {
    if (is_shared()) list_data().owners.fetch_add(1, std::memory_order_relaxed);
  }
  Attr(Attr&& other) noexcept : bits_(std::exchange(other.bits_, 0)), kind_(std::exchange(other.kind_, Kind::None)) {}
  Attr& operator=(Attr other) noexcept {
    std::swap(bits_, other.bits_);
    std::swap(kind_, other.kind_);
    return *this;
  }
  ~Attr() {
    if (is_shared()) release_list();
  }

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_none() const { return kind() == Kind::None; }
  [[nodiscard]] bool is_bool() const { return kind() == Kind::Bool; }
  [[nodiscard]] bool is_int() const { return kind() == Kind::Int; }
  [[nodiscard]] bool is_float() const { return kind() == Kind::Float; }
  [[nodiscard]] bool is_number() const { return is_bool() || is_int() || is_float(); }
  [[nodiscard]] bool is_value() const { return kind() == Kind::Value; }
  [[nodiscard]] bool is_list() const { return kind() == Kind::List; }
  [[nodiscard]] bool is_region() const { return kind() == Kind::Region; }

  [[nodiscard]] bool boolean() const { return as(Kind::Bool).bits_ != 0; }
  [[nodiscard]] std::int64_t integer() const { return as(Kind::Int).bits_; }
  /// Takes any number.
  [[nodiscard]] double real() const {
    return is_int() || is_bool() ? static_cast<double>(bits_) : std::bit_cast<double>(as(Kind::Float).bits_);
  }
  [[nodiscard]] DType dtype() const { return static_cast<DType>(as(Kind::DType).bits_); }
  [[nodiscard]] std::string_view string() const { return std::bit_cast<Symbol>(as(Kind::String).bits_).text(); }
  [[nodiscard]] ValueId value() const { return {static_cast<std::uint32_t>(as(Kind::Value).bits_)}; }
  [[nodiscard]] const std::vector<Attr>& list() const { return as(Kind::List).list_data().items; }
  [[nodiscard]] const Graph& region() const { return *as(Kind::Region).list_data().region; }
  [[nodiscard]] std::vector<std::int64_t> integers() const;
  [[nodiscard]] std::vector<double> reals() const;
  /// The tensors in a list, or this one tensor.
  [[nodiscard]] std::vector<ValueId> values() const;

  /// Whether it is a tensor, or a list with one at any depth.
  [[nodiscard]] bool holds_values() const { return is_value() || (is_list() && list_data().holds_values); }
  /// The items of a list at every depth; 0 for anything else.
  [[nodiscard]] std::int64_t nested_items() const { return is_list() ? list_data().nested_items : 0; }
  /// Of a list: a bit for each `Kind` among its own items.
  [[nodiscard]] unsigned item_kinds() const { return as(Kind::List).list_data().item_kinds; }

  /// A copy with each tensor `v`, from left to right, replaced by `replace(v)`.
  template <typename Replace>
  [[nodiscard]] Attr map_values(const Replace& replace) const {
    if (is_value()) return replace(value());
    return holds_values() ? map_items(replace) : *this;
  }

  [[nodiscard]] std::size_t hash() const {
    return is_list() ? list_data().hash : static_cast<std::size_t>(bits_) ^ (static_cast<std::size_t>(kind_) << 40);
  }
  /// The same kind and bits: 1 is not 1.0, and NaN is NaN.
  friend bool operator==(const Attr& a, const Attr& b) {
    return a.kind_ == b.kind_ && (a.bits_ == b.bits_ || (a.is_list() && a.has_items_of(b)));
  }

 private:
  struct ListData {
    std::vector<Attr> items;
    std::size_t hash;
    std::uint32_t nested_items;
    std::uint16_t item_kinds;
    std::uint8_t depth;
    bool holds_values;
    std::atomic<std::uint32_t> owners;
    std::shared_ptr<const Graph> region;  ///< a region borrows a list's counting of owners
  };

  template <typename Replace>
  [[nodiscard]] Attr map_items(const Replace& replace) const {
    std::vector<Attr> items;
    items.reserve(list().size());
    for (const Attr& item : list()) items.push_back(item.map_values(replace));
    return items;
  }

  [[nodiscard]] bool is_shared() const { return kind_ >= Kind::List; }
  [[nodiscard]] const Attr& as(Kind wanted) const {
    if (kind_ != wanted) throw_wrong_kind(wanted);
    return *this;
  }
  [[noreturn]] void throw_wrong_kind(Kind wanted) const;
  [[nodiscard]] ListData& list_data() const { return *std::bit_cast<ListData*>(bits_); }
  [[nodiscard]] bool has_items_of(const Attr& other) const;
  void release_list();

  std::int64_t bits_ = 0;  ///< the value itself; for a list or a region, the address of its `ListData`
  Kind kind_ = Kind::None;
};

/// Equality as a rule sees it: an int equals the float of the same value.
[[nodiscard]] bool same_value(const Attr& a, const Attr& b);

/// As the text forms spell it, so that it parses back to an equal attribute. A tensor is `%index`.
[[nodiscard]] std::string to_string(const Attr& attr);
/// The same for a message: long and deep lists are cut short, and a tensor is what `name_of` says, or "a tensor".
[[nodiscard]] std::string abridged(const Attr& attr, const std::function<std::string(ValueId)>& name_of = {});
[[nodiscard]] std::string string_literal(std::string_view text);

}  // namespace rewrite
