#include "driver/plain_c.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "driver/budget.hpp"
#include "driver/c_memory.hpp"
#include "ir/order.hpp"
#include "ir/regions.hpp"
#include "ir/support/checked.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/support/words.hpp"
#include "patterns/engine/costs.hpp"
#include "serialize/report/text.hpp"

namespace rewrite {
namespace {

/// How far the self-test lets the host's floats stray, as a share of an output's largest value, and in steps of its
/// codes.
constexpr double kFloatTolerance = 1e-3;
constexpr double kHalfTolerance = 2e-2;
constexpr double kStepsOfTolerance = 4;

c::Steps steps_in_order(const Graph& main, const StateLayout& state, bool may_reorder = false) {
  // So that it comes after all that reads the old contents.
  const HostKernel put{.op = &builtin_op("put"), .in_place = "put"};
  return c::steps_of(main, plan_memory(main, state, {&put, 1}, may_reorder));
}

std::vector<DriverCall> driver_calls_of(const Program& program, const PayloadMaker& payloads) {
  std::vector<DriverCall> calls;
  calls.reserve(program.delegates.size());
  for (const Delegate& delegate : program.delegates)
    calls.push_back(payloads.backend().driver_call(payloads.of(delegate)));
  return calls;
}

/// Each branch and each loop's body counts once.
double instructions_in(const c::Steps& method, const Target& host) {
  const auto price = [&](std::string_view thing) {
    return host.capabilities.settings.at("instructions_per_" + std::string(thing)).real();
  };
  std::map<const Graph*, Graph> graphs;
  std::map<const Prototype*, double> per_element;
  double count = 0;
  for (const c::Step& step : method.steps) {
    if (step.kind == c::Step::Kind::Copy)
      count += price("copied_byte") * static_cast<double>(method.buffers[step.writes.front()].type.bytes());
    count += (price("turn") * step.code.turns) + (price("access") * step.code.accesses);
    for (const auto& [node, elements] : step.code.elements) {
      const auto [known, is_new] = per_element.try_emplace(&step.graph->prototype(node));
      if (is_new) {
        Graph& graph = graphs.try_emplace(step.graph, *step.graph).first->second;
        known->second =
            cost_of(graph, node, host.capabilities) / static_cast<double>(graph.type(graph.result(node)).size());
      }
      count += known->second * elements;
    }
  }
  return count;
}

/// Whether integers get another scale by a multiplier and a shift, which rounds halves up. Codes of 8 bits get it from
/// a table, which is exact.
bool rescales_integers(const Graph& graph) {
  IdMap<NodeId, bool> is_from_integers;
  for (const NodeId node : topological_order(graph)) {
    const OpDef& op = graph.op(node);
    for (const ValueId operand : graph.operands(node)) {
      const DType dtype = graph.type(operand).dtype();
      if (is_float(dtype) ? is_from_integers.get(graph.producer(operand))
                          : op.name == "cast" || (op.has(Trait::Dequantizes) && byte_size(dtype) > 1))
        is_from_integers[node] = true;
    }
    if (op.has(Trait::Quantizes) && is_from_integers.get(node)) return true;
  }
  return false;
}

/// Whether a C library, the order of a sum or fixed point may change its results.
bool may_round_differently(const Graph& main) {
  for (const Graph* graph : with_all_regions(main)) {
    if (rescales_integers(*graph)) return true;
    for (const NodeId node : topological_order(*graph)) {
      const OpDef& op = graph->op(node);
      if (op.has(Trait::Exact) || op.has(Trait::Idle) || op.has(Trait::Structural) || op.has(Trait::HasRegions))
        continue;
      if (std::ranges::any_of(graph->result_types(node), [](Type type) { return is_float(type.dtype()); })) return true;
    }
  }
  return false;
}

double tolerance_for(const Tensor& result, const Port& port, const OpDef& last_op) {
  if (!is_float(result.dtype())) return port.coding || last_op.has(Trait::Quantizes) ? kStepsOfTolerance : 0;
  double largest = 0;
  for (std::int64_t i = 0; i < result.size(); ++i) {
    if (const double size = std::fabs(result.at(i).real()); std::isfinite(size)) largest = std::max(largest, size);
  }
  return std::max(largest * (byte_size(result.dtype()) == 2 ? kHalfTolerance : kFloatTolerance),
                  port.coding ? (kStepsOfTolerance + 0.5) * port.coding->scale : 0);
}

/// The results are those of the graph before it became loops, so the self-test checks those too.
std::optional<c::TestVector> test_vector_of(const Compiled& compiled, const Backend& backend,
                                            const CompileOptions& options) try {
  const Graph& main = *compiled.host_graph;
  const std::vector<Tensor> sample = as_passed(compiled.ports, main.inputs(), options.sample());
  std::vector<Tensor> arguments;
  c::TestVector test;
  for (const Input& input : main.inputs()) {
    arguments.push_back(input.state ? input.state : sample[arguments.size()]);
    if (!input.state) test.inputs.push_back(arguments.back());
  }
  const std::vector<Tensor> results = run_as_on_board({main, compiled.program.delegates}, backend, arguments);
  const bool is_exact = !may_round_differently(main);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (main.outputs()[i].updates) continue;
    const OpDef& last_op = main.op(main.producer(main.value_of(main.outputs()[i])));
    test.tolerances.push_back(
        is_exact ? 0 : tolerance_for(results[i], compiled.ports.outputs[test.outputs.size()], last_op));
    test.outputs.push_back(results[i]);
  }
  return test;
} catch (const Error&) {
  return std::nullopt;  // made-up inputs may hold an index that is out of range
}

std::vector<c::Port> ports_in_c(const std::vector<Port>& ports) {
  std::vector<c::Port> described;
  for (const Port& port : ports) {
    described.push_back({port.name, port.type});
    if (port.coding && !is_float(port.type.dtype())) described.back().coding = {port.coding->scale, port.coding->zero};
  }
  return described;
}

class PlainCWriter {
 public:
  PlainCWriter(const BoardJob& job, bool may_reorder) : job_(job) {
    std::vector<const Graph*> graphs;
    for (const CompiledMethod& method : job.methods) graphs.push_back(&method.compiled.program.main);
    state_ = lay_out_state(graphs);
    for (const Graph* graph : graphs) steps_.push_back(steps_in_order(*graph, state_, may_reorder));
    const Graph reset = resetting_graph(graphs);
    for (const Input& input : reset.inputs()) initial_state_.push_back({state_.offsets.at(input.name), input.state});
  }

  /// With the payloads that the delegates have now.
  [[nodiscard]] Image write(bool with_tests) const {
    const std::string& path = job_.request.output;
    c::Contents contents{.name = stem_of(path), .state = initial_state_, .state_bytes = state_.bytes};
    Image image;
    for (std::size_t i = 0; i < job_.methods.size(); ++i) {
      const Compiled& compiled = job_.methods[i].compiled;
      c::Method method{job_.methods[i].name, steps_[i], driver_calls_of(compiled.program, job_.payloads),
                       ports_in_c(compiled.ports.inputs), ports_in_c(compiled.ports.outputs)};
      contents.arena_bytes = std::max(contents.arena_bytes, place_buffers(method.steps, method.delegates, state_));
      if (with_tests) method.test = test_vector_of(compiled, job_.payloads.backend(), job_.options[i]);
      if (!method.delegates.empty()) contents.setup = job_.payloads.setup(compiled.program);
      for (const Delegate& delegate : compiled.program.delegates)
        image.footprint = image.footprint.with(job_.payloads.of(delegate).costs);
      image.kernels.emplace_back();
      image.loops.push_back(
          {static_cast<std::size_t>(std::ranges::count(method.steps.steps, c::Step::Kind::Nest, &c::Step::kind)),
           instructions_in(method.steps, job_.host)});
      contents.methods.push_back(std::move(method));
    }
    Footprint& size = image.footprint;
    contents.fast_scratch_bytes = size.fast_scratch_bytes =
        ceil_div(size.fast_scratch_bytes, c::kAlignment) * c::kAlignment;
    size.arena_bytes = contents.arena_bytes + contents.state_bytes - size.scratch_bytes;

    c::Source source = c::write_source(contents);
    size.flash_bytes = source.data_bytes + source.code_bytes;
    image.parts = {Bytes(std::move(source.text))};
    image.beside = {{with_extension(path, ".h"), {Bytes(c::write_header(contents))}}};
    image.notes = {fmt::format(
        "the flash figure allows {} for code; the C library, the NPU's driver and the self-test come on top",
        size_text(source.code_bytes))};
    return image;
  }

 private:
  const BoardJob& job_;
  StateLayout state_;
  std::vector<c::Steps> steps_;  ///< without places
  std::vector<c::State> initial_state_;
};

}  // namespace

Image write_plain_c(const BoardJob& job) {
  std::optional<PlainCWriter> writer(std::in_place, job, false);
  if (!job.request.budget.sram && !job.request.budget.flash) return writer->write(true);
  bool was_tight = false;
  const Image fitted = fit_to_budget(job, [&](bool is_tight) {
    if (std::exchange(was_tight, is_tight) != is_tight) writer.emplace(job, is_tight);
    return writer->write(false);
  });
  Image image = writer->write(true);
  image.notes = fitted.notes;
  return image;
}

std::optional<double> instructions_as_plain_c(const Compiled& compiled, const PayloadMaker& payloads,
                                              Workspace& workspace) try {
  const Target host = workspace.find_target(std::string(kPlainCHost));
  Graph main = *compiled.host_graph;
  lower_for_host(main, workspace.library(), host, {});
  const Graph* const method = &main;
  const StateLayout state = lay_out_state({&method, 1});
  c::Steps steps = steps_in_order(main, state);
  place_buffers(steps, driver_calls_of(compiled.program, payloads), state);
  return instructions_in(steps, host);
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace rewrite
