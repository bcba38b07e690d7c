// Reads the table of values of a `.pte` method, as tensors of a graph and as arguments of its ops.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "serialize/pte/container.hpp"
#include "serialize/pte/memory.hpp"
#include "serialize/pte/named_data.hpp"

namespace rewrite::pte {

/// What the main graph and the regions of one method are read from.
struct MethodSource {
  const Container& file;
  const NamedDataTable& named_data;
  const schema::Method& method;
  /// Reading more items than this throws: tables may share a list, so a small file could describe endless work.
  std::uint64_t budget;
  std::unordered_map<std::int64_t, std::int64_t> owners;  ///< of the tensors that were given another's memory
};

class ValueReader {
 public:
  ValueReader(MethodSource& source, Graph& graph, Memory& memory)
      : file_(source.file),
        named_data_(source.named_data),
        method_(source.method),
        graph_(graph),
        memory_(memory),
        budget_(source.budget),
        owners_(source.owners) {}

  /// Adds the tensors that have initial contents to the graph, as state. Those may come with another method.
  void add_state();

  [[nodiscard]] bool is_tensor(std::int64_t index) const;
  [[nodiscard]] bool is_constant(std::int64_t index) const;
  /// False for an index past the last.
  [[nodiscard]] bool is_tensor_list(std::int64_t index) const;
  [[nodiscard]] Slot slot(std::int64_t index) const;
  /// Of a tensor, or of each in a list of tensors.
  [[nodiscard]] std::vector<std::int64_t> tensor_indices(std::int64_t index);
  [[nodiscard]] std::vector<std::int64_t> indices(const flatbuffers::Vector<std::int32_t>* list);
  /// From now on, `view` has the memory of `tensor`.
  void alias(std::int64_t view, std::int64_t tensor) { owners_[view] = owner(tensor); }
  /// The tensor whose memory it was given, or itself.
  [[nodiscard]] std::int64_t owner(std::int64_t index) const;

  /// What a tensor holds now, with its axes as PyTorch has them or in the order of memory.
  [[nodiscard]] ValueId read(std::int64_t index);
  [[nodiscard]] ValueId read_stored(std::int64_t index);
  /// A value of any kind. A dtype is still an int.
  [[nodiscard]] Attr argument(std::int64_t index);

  void spend(std::uint64_t items);

 private:
  [[nodiscard]] const schema::Value& value(std::int64_t index) const;
  [[nodiscard]] const schema::TensorValue& tensor(std::int64_t index) const;
  /// Of a constant, or the initial ones of state.
  [[nodiscard]] Bytes contents(const schema::TensorValue& stored, Type type) const;
  /// Of the slot's `stored_type`; no id if the tensor is not a constant.
  [[nodiscard]] ValueId stored_constant(std::int64_t index, const Slot& slot);
  template <typename Item, typename Convert>
  [[nodiscard]] Attr list(const flatbuffers::Vector<Item>* items, const Convert& convert);

  const Container& file_;
  const NamedDataTable& named_data_;
  const schema::Method& method_;
  Graph& graph_;
  Memory& memory_;
  std::uint64_t& budget_;
  std::unordered_map<std::int64_t, std::int64_t>& owners_;
  std::unordered_map<std::int64_t, ValueId> constants_;
};

}  // namespace rewrite::pte
