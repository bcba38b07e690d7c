// The ops that a graph may hold: the built-in ones, and those that pattern files declare.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/op.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {

/// A core or TOSA op that is written in C++. It must exist.
[[nodiscard]] const OpDef& builtin_op(std::string_view name);

/// Graphs point into the table, so it must outlive them.
class OpTable {
 public:
  using ParamsReader = std::function<std::vector<Param>()>;

  /// Holds the built-in ops.
  OpTable();
  OpTable(const OpTable&) = delete;
  OpTable& operator=(const OpTable&) = delete;

  /// `aten.relu.default` may be written `aten.relu`. Null if there is no such op.
  [[nodiscard]] const OpDef* find(std::string_view name) const;
  /// As `find`, for a name in a text. Throws an `Error` that suggests another name.
  [[nodiscard]] const OpDef& named_at(std::string_view name, Span span) const;
  /// As `find`, but the in-place spellings of a PyTorch op (`aten.relu_`, `aten.add_.Tensor`, `aten.__iand__.Tensor`)
  /// are declared on first use.
  [[nodiscard]] const OpDef* find_with_in_place(std::string_view name);
  /// The spelling of `functional` that writes its result to one more parameter, `out`.
  [[nodiscard]] const OpDef& out_variant(const OpDef& functional);
  /// The overloads of one PyTorch op: for `aten.add`, `aten.add.Tensor` and the rest.
  [[nodiscard]] std::vector<const OpDef*> overloads(std::string_view name) const;

  /// Assigns the id. A declared op of the same name stays valid, but is no longer found. Throws if the name is that of
  /// a built-in op. With `read_params`, the op gets its parameters when the table first hands it out.
  OpDef& declare(OpDef op, ParamsReader read_params = {});
  /// By id.
  [[nodiscard]] const std::vector<const OpDef*>& all() const;
  [[nodiscard]] std::vector<std::string_view> names() const;

 private:
  struct Declared {
    OpDef op;
    ParamsReader read_params;
    std::once_flag reading;
  };

  const OpDef* with_params(const OpDef* op) const;
  const OpDef& declare_in_place(std::string name, const OpDef& functional, std::vector<Param> params);

  mutable std::deque<Declared> declared_;
  std::vector<const OpDef*> all_;
  std::unordered_map<std::string_view, const OpDef*> by_name_;
};

}  // namespace rewrite
