// What a node is, apart from its place in a graph. Nodes that are alike share one prototype, so that what is worked out
// for one of them, such as its result types or that a rule misses it, is known for all.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ir/op.hpp"

namespace rewrite {

struct Prototype : std::enable_shared_from_this<Prototype> {
  const OpDef* op = nullptr;
  std::vector<Attr> arguments;  ///< as a `Call` holds them
  std::vector<Type> operand_types;
  std::vector<Type> result_types;
  std::size_t hash = 0;
  /// No other prototype of this process has a number from `serial` up to `serial + result_types.size()`. None has 0.
  std::uint64_t serial = 0;
};

/// The name that version 0.1 had for it.
using Form = Prototype;

/// The prototypes of one graph, each held once. Prototypes are immutable, so graphs may share them.
class PrototypeTable {
 public:
  const Prototype& intern(const Call& call, std::span<const Type> result_types);
  /// This table's prototype that equals one of another table.
  const Prototype& adopt(const Prototype& prototype);

  /// Null unless it was noted lately.
  [[nodiscard]] const Prototype* inferred(const Call& call) const;
  /// Notes that every call like this prototype's gives its result types.
  void note_inferred(const Prototype& prototype);

 private:
  /// The slot that holds the prototype, or the empty one that it belongs in.
  std::shared_ptr<const Prototype>& slot_of(const Call& call, std::span<const Type> result_types, std::size_t hash);

  std::vector<std::shared_ptr<const Prototype>> slots_;
  std::size_t count_ = 0;
  std::vector<const Prototype*> inferred_;  ///< by the hash of the call; a newer entry evicts an older one
};

}  // namespace rewrite
