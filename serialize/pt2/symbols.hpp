// The values of the symbols in an export's sizes. Those of inputs are chosen, and others are learnt on the way.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "serialize/pt2/json.hpp"
#include "serialize/pt2/tensor_meta.hpp"

namespace rewrite::pt2 {

/// A `number` is the JSON of a size or a Python value: a literal, or an expression with its value in the example.
class Symbols {
 public:
  void set(const std::string& symbol, std::int64_t value) { values_[symbol] = value; }
  /// From here on, an expression's value in the example says nothing.
  void leave_example() { is_at_example_ = false; }
  [[nodiscard]] bool is_at_example() const { return is_at_example_; }

  /// If the number is one symbol that has no value yet, it gets this one.
  void learn(Json number, std::int64_t value);
  void learn_sizes(Json meta, const Shape& sizes);

  /// None if it is not known.
  [[nodiscard]] Attr value_of(Json number) const;
  [[nodiscard]] std::optional<std::int64_t> size_of(Json number) const;
  /// Nothing if a size is not known. Strides that are not known are taken to be row-major.
  [[nodiscard]] std::optional<TensorMeta> tensor_meta(Json meta) const;

 private:
  std::unordered_map<std::string, std::int64_t> values_;
  bool is_at_example_ = true;
};

/// The symbol in a number that has exactly one; otherwise it is empty.
[[nodiscard]] std::string only_symbol_in(Json number);

}  // namespace rewrite::pt2
