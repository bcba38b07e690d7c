// What a node is, apart from its place in a graph. Nodes that are alike share one form, so that what is worked out for
// one of them, such as its result types or that a rule misses it, is known for all.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ir/op.hpp"

namespace rewrite {

struct Form : std::enable_shared_from_this<Form> {
  const OpDef* op = nullptr;
  std::vector<Attr> arguments;  ///< as a `Call` holds them
  std::vector<Type> operand_types;
  std::vector<Type> result_types;
  std::size_t hash = 0;
  /// No other form of this process has a number from `serial` up to `serial + result_types.size()`. None has 0.
  std::uint64_t serial = 0;
};

/// The forms of one graph, each held once. Forms are immutable, so graphs may share them.
class FormTable {
 public:
  const Form& intern(const Call& call, std::span<const Type> result_types);
  /// This table's form that equals one of another table.
  const Form& adopt(const Form& form);

  /// Null unless it was noted lately.
  [[nodiscard]] const Form* inferred(const Call& call) const;
  /// Notes that every call like this form's gives its result types.
  void note_inferred(const Form& form);

 private:
  /// The slot that holds the form, or the empty one that it belongs in.
  std::shared_ptr<const Form>& slot_of(const Call& call, std::span<const Type> result_types, std::size_t hash);

  std::vector<std::shared_ptr<const Form>> slots_;
  std::size_t count_ = 0;
  std::vector<const Form*> inferred_;  ///< by the hash of the call; a newer entry evicts an older one
};

}  // namespace rewrite
