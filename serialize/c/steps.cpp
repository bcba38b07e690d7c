#include "serialize/c/steps.hpp"

#include <algorithm>
#include <map>

#include "ir/order.hpp"
#include "ir/regions.hpp"
#include "ir/support/words.hpp"
#include "serialize/c/node_loops.hpp"

namespace rewrite::c {
namespace {

using Kind = Step::Kind;
using BufferIds = std::vector<BufferId>;

class Scheduler {
 public:
  Steps run(const Graph& main, const MemoryPlan& plan) && {
    BufferIds inputs;
    Step start{Kind::Start};
    for (const Input& input : main.inputs()) {
      inputs.push_back(add_buffer({main.type(input.value), {}, input.state ? input.name : ""}));
      if (!input.state) start.writes.push_back(inputs.back());
    }
    all_.steps.push_back(std::move(start));
    const BufferIds outputs = add_graph(main, plan, inputs);

    BufferIds updated;
    BufferIds contents;
    Step finish{Kind::Finish};
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::optional<std::size_t> input = main.outputs()[i].updates;
      (input ? contents : finish.reads).push_back(outputs[i]);
      if (input) updated.push_back(inputs[*input]);
    }
    for (BufferId& result : finish.reads) {
      if (all_.buffers[result].constant || std::ranges::count(updated, result) > 0) result = add_duplicate(result);
    }
    add_updates(updated, contents);
    finish.reads.insert(finish.reads.end(), updated.begin(), updated.end());
    all_.steps.push_back(std::move(finish));
    return std::move(all_);
  }

 private:
  /// The main graph, or one region.
  struct Frame {
    const Graph& graph;
    const MemoryPlan& plan;
    std::map<ValueId, BufferId> buffers;
  };

  BufferId add_buffer(Buffer buffer) {
    all_.buffers.push_back(std::move(buffer));
    return all_.buffers.size() - 1;
  }

  BufferIds buffers_of(Frame& frame, std::span<const ValueId> values) {
    BufferIds buffers;
    for (const ValueId viewed : values) {
      const ValueId value = behind_views(frame.graph, viewed);
      const Tensor* constant = frame.graph.constant(value);
      if (!frame.buffers.contains(value))
        frame.buffers[value] = add_buffer({frame.graph.type(value), constant != nullptr ? *constant : Tensor()});
      buffers.push_back(frame.buffers.at(value));
    }
    return buffers;
  }

  void add_copies(const BufferIds& to, const BufferIds& from, Kind kind = Kind::Copy) {
    for (std::size_t i = 0; i < to.size(); ++i) {
      if (to[i] != from[i]) all_.steps.push_back({kind, {from[i]}, {to[i]}});
    }
  }

  BufferId add_duplicate(BufferId original) {
    const BufferId copy = add_buffer({all_.buffers[original].type});
    add_copies({copy}, {original});
    return copy;
  }

  /// All happen at once, so contents that another update would overwrite are set aside first.
  void add_updates(const BufferIds& updated, BufferIds contents) {
    for (std::size_t i = 0; i < updated.size(); ++i) {
      if (contents[i] != updated[i] && std::ranges::count(updated, contents[i]) > 0)
        contents[i] = add_duplicate(contents[i]);
    }
    add_copies(updated, contents, Kind::Update);
  }

  /// From the outputs back, since the readers of a value decide whether it is stored at all.
  static std::map<NodeId, NodeLoops> loops_of(const Graph& graph, const MemoryPlan& plan) {
    Fusion fusion(graph);
    std::map<NodeId, NodeLoops> loops;
    for (auto node = plan.order.rbegin(); node != plan.order.rend(); ++node) {
      const OpDef& op = graph.op(*node);
      if (is_among(op.name, {"output", "delegate"}) || op.has(Trait::HasRegions)) {
        for (const ValueId operand : graph.operands(*node))
          fusion.is_stored[graph.producer(behind_views(graph, operand))] = true;
      } else if (!op.has(Trait::Structural) && fusion.is_stored.get(*node)) {
        try {
          loops.emplace(*node, loops_for(fusion, *node));
        } catch (const Error& failure) {
          throw failure.with_note("while writing " + describe(graph, *node));
        }
      }
    }
    return loops;
  }

  BufferIds add_graph(const Graph& graph, const MemoryPlan& plan, const BufferIds& inputs) {
    Frame frame{graph, plan};
    for (std::size_t i = 0; i < inputs.size(); ++i) frame.buffers[graph.inputs()[i].value] = inputs[i];
    std::map<NodeId, NodeLoops> loops = loops_of(graph, plan);
    for (const NodeId node : plan.order) {
      const std::string& op = graph.op(node).name;
      if (op == "delegate") {
        all_.steps.push_back({.kind = Kind::Delegate,
                              .reads = buffers_of(frame, graph.operands(node)),
                              .writes = buffers_of(frame, graph.results(node)),
                              .delegate = static_cast<std::size_t>(graph.argument(node, "index").integer())});
      } else if (op == "flow.cond") {
        add_branches(frame, node);
      } else if (op == "flow.while") {
        add_loop(frame, node);
      } else if (loops.contains(node)) {
        add_nests(frame, node, std::move(loops.at(node)));
      }
    }
    std::vector<ValueId> outputs;
    for (const Output& output : graph.outputs()) outputs.push_back(graph.value_of(output));
    return buffers_of(frame, outputs);
  }

  void add_nests(Frame& frame, NodeId node, NodeLoops loops) {
    if (loops.base) add_copies(buffers_of(frame, frame.graph.results(node)), buffers_of(frame, {&loops.base, 1}));
    for (NestCode& code : loops.nests) {
      all_.steps.push_back({Kind::Nest, buffers_of(frame, code.reads), buffers_of(frame, code.writes),
                            describe(frame.graph, node), 0, std::move(code), &frame.graph});
    }
  }

  BufferIds add_region(const Frame& outer, NodeId node, std::size_t which, const BufferIds& inputs) {
    return add_graph(*regions_of(outer.graph, node)[which], outer.plan.regions.at(node)[which], inputs);
  }

  void add_branches(Frame& frame, NodeId node) {
    const BufferIds inputs = buffers_of(frame, frame.graph.operands(node).subspan(1));
    const BufferIds results = buffers_of(frame, frame.graph.results(node));
    all_.steps.push_back({Kind::If, buffers_of(frame, frame.graph.operands(node).first(1))});
    add_copies(results, add_region(frame, node, 0, inputs));
    all_.steps.push_back({Kind::Else});
    add_copies(results, add_region(frame, node, 1, inputs));
    all_.steps.push_back({Kind::End});
  }

  void add_loop(Frame& frame, NodeId node) {
    const BufferIds carried = buffers_of(frame, frame.graph.results(node));
    BufferIds inputs = buffers_of(frame, frame.graph.operands(node));
    add_copies(carried, inputs);
    std::ranges::copy(carried, inputs.begin());
    all_.steps.push_back({Kind::Repeat, carried});
    const BufferIds goes_on = add_region(frame, node, 0, inputs);
    all_.steps.push_back({Kind::BreakUnless, goes_on});
    add_updates(carried, add_region(frame, node, 1, inputs));
    all_.steps.push_back({Kind::End, carried});
  }

  Steps all_;
};

}  // namespace

Steps steps_of(const Graph& main, const MemoryPlan& plan) { return Scheduler().run(main, plan); }

}  // namespace rewrite::c
