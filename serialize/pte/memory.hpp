// Follows a `.pte` program's reads and writes of memory, to recover which value of the graph each one means.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.hpp"

namespace rewrite::pte {

/// An offset in an arena. A tensor that is in none has a space to itself.
struct Address {
  std::int64_t space = 0;
  std::uint64_t offset = 0;

  friend auto operator<=>(const Address&, const Address&) = default;
};

/// A tensor as the file describes it.
struct Slot {
  Type type;
  Shape dim_order;  ///< the axes, outermost in memory first
  Address address;
  std::string name;

  /// With its axes in the order of memory.
  [[nodiscard]] Type stored_type() const { return type.with_shape(permuted(type.shape(), dim_order)); }
};

class Memory {
 public:
  /// A region reads from the `outer` memory what it has not written itself, and gains an input for it.
  explicit Memory(Graph& graph, Memory* outer = nullptr) : graph_(graph), outer_(outer) {}

  /// The values of the outer graph that a region's last inputs stand for.
  [[nodiscard]] const std::vector<ValueId>& captured() const { return captured_; }

  /// Adds an input to the graph. State gets its contents as they lie in memory.
  void add_input(const Slot& slot);
  void add_state(const Slot& slot, const Bytes& contents);

  void write(const Slot& slot, ValueId value);
  /// Memory that was never written is state that starts as zeros. Throws if the slot covers part of another tensor.
  [[nodiscard]] ValueId read(const Slot& slot);
  /// The same for a value of the slot's `stored_type`.
  void write_stored(const Slot& slot, ValueId value);
  [[nodiscard]] ValueId read_stored(const Slot& slot);
  /// Whether the slot holds a tensor that fits it and that nothing has read yet.
  [[nodiscard]] bool is_unread(const Slot& slot) const;
  /// The tensor in `slot`, given a value of its `stored_type`.
  [[nodiscard]] ValueId from_stored(const Slot& slot, ValueId stored);

  /// Adds an output to the graph that updates this input with what its memory now holds.
  void add_update(std::size_t input);
  /// Does so for all state that was overwritten.
  void add_state_updates();

 private:
  struct Contents {
    ValueId value;
    Shape dim_order;
  };

  void store(Address address, Contents contents);
  /// The first tensor that has bytes in the range, or the end.
  [[nodiscard]] std::map<Address, Contents>::iterator first_overlap(Address address, std::int64_t bytes);
  [[nodiscard]] const Contents& contents_of(const Slot& slot);
  [[nodiscard]] ValueId permute(ValueId value, const Shape& order);

  Graph& graph_;
  Memory* outer_;
  std::vector<ValueId> captured_;
  std::map<Address, Contents> held_;
  std::vector<Slot> inputs_;  ///< parallel to the graph's
  std::int64_t zeroed_bytes_ = 0;
};

}  // namespace rewrite::pte
