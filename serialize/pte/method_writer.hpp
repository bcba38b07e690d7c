// Writes the instructions and the values of one method of a `.pte`.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "serialize/pte/pte.hpp"
#include "serialize/pte/segments.hpp"
#include "serialize/pte/value_writer.hpp"

namespace rewrite::pte {

/// What the methods of one file have in common.
struct SharedByMethods {
  TensorSegment tensors;              ///< constants, and the initial contents of state
  std::set<std::string> initialized;  ///< the state that an earlier method loads
};

class MethodWriter {
 public:
  MethodWriter(flatbuffers::FlatBufferBuilder& builder, const Graph& main, const MemoryPlan& plan,
               std::span<const HostKernel> kernels, SharedByMethods& shared);

  [[nodiscard]] flatbuffers::Offset<schema::Method> finish(
      const std::string& name, const std::vector<flatbuffers::Offset<schema::Backend>>& delegates,
      std::int64_t arena_bytes);
  [[nodiscard]] std::vector<std::string> kernel_names() const;

 private:
  /// A tensor of the method.
  struct Held {
    ValueIndex index = 0;
    Storage storage;
  };
  /// The main graph or a region, with the tensors that its values have so far.
  struct Frame {
    const Graph& graph;
    const MemoryPlan& plan;
    IdMap<ValueId, ValueIndex> tensors;
    IdMap<ValueId, Storage> storages;

    void hold(ValueId value, const Held& held);
    [[nodiscard]] Held operator[](ValueId value) const { return {tensors.get(value), storages.get(value)}; }
    [[nodiscard]] std::vector<Held> operator[](std::span<const ValueId> values) const;
  };

  void define(Frame& frame, ValueId value, Storage storage, std::string_view name = {});
  std::vector<ValueIndex> define_results(Frame& frame, NodeId node);
  void add_input(Frame& frame, const Input& input);
  /// Returns the tensors of the outputs.
  std::vector<Held> add_graph(Frame& frame);
  void add_node(Frame& frame, NodeId node);
  void add_delegate_call(Frame& frame, NodeId node);
  void add_kernel_call(Frame& frame, NodeId node);
  void add_cond(Frame& frame, NodeId node);
  void add_while(Frame& frame, NodeId node);
  std::vector<Held> add_region(const Frame& outer, NodeId node, std::size_t which, const std::vector<Held>& inputs);
  void add_updates_and_results(const Frame& frame, const std::vector<Held>& outputs);

  void add_call(schema::Action action, std::int32_t callee, const std::vector<ValueIndex>& arguments);
  void add_copies(const std::vector<Held>& to, const std::vector<Held>& from);
  /// Leaves room for a jump whose destination is not known yet.
  std::size_t reserve_step();
  void set_jump(std::size_t step, ValueIndex unless, std::size_t destination);
  std::int32_t kernel_index(const std::string& name, const std::string& overload);

  flatbuffers::FlatBufferBuilder& builder_;
  SharedByMethods& shared_;
  std::unordered_map<const OpDef*, const HostKernel*> kernels_;
  ValueWriter values_;
  std::vector<flatbuffers::Offset<schema::Step>> steps_;
  std::vector<flatbuffers::Offset<schema::KernelName>> kernel_names_;
  std::map<std::pair<std::string, std::string>, std::int32_t> kernel_indices_;
  std::vector<ValueIndex> inputs_;
  std::vector<ValueIndex> outputs_;
  std::size_t returned_ = 0;
};

}  // namespace rewrite::pte
