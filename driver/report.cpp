#include "driver/report.hpp"

#include <set>
#include <unordered_set>

#include "driver/compile.hpp"
#include "driver/float_work.hpp"
#include "driver/work.hpp"
#include "ir/order.hpp"
#include "ir/regions.hpp"
#include "serialize/pte/format.hpp"

namespace rewrite {
namespace {

/// Returns the number of ops.
std::size_t add_work(const Graph& outer, Report::Work& work) {
  std::size_t ops = 0;
  for (const Graph* graph : with_all_regions(outer)) {
    for (const NodeId node : topological_order(*graph)) {
      if (graph->op(node).has(Trait::Structural) || graph->op(node).has(Trait::HasRegions)) continue;
      ++ops;
      work.macs += macs_of(*graph, node);
      if (graph->op(node).has(Trait::Idle)) continue;
      for (const Type type : graph->result_types(node)) work.elements += static_cast<double>(type.size());
    }
  }
  return ops;
}

/// For a program that is not written as a `.pte`: those that it would call.
std::vector<std::string> kernels_of(const Graph& main, const Target& host) {
  std::unordered_set<const OpDef*> ops;
  for (const Graph* graph : with_all_regions(main)) {
    for (const NodeId node : topological_order(*graph)) ops.insert(&graph->op(node));
  }
  std::set<std::string> names;
  for (const HostKernel& kernel : host.kernels) {
    if (ops.contains(kernel.op)) names.insert(kernel.name + (kernel.overload.empty() ? "" : ".") + kernel.overload);
  }
  for (const Output& output : main.outputs()) {
    if (output.updates) names.emplace(pte::kCopyKernel);
  }
  return {names.begin(), names.end()};
}

std::vector<Report::Port> ports_of(const std::vector<Port>& ports) {
  std::vector<Report::Port> described;
  for (const Port& port : ports) {
    described.push_back({port.name, port.type, std::nullopt, port.channels_last});
    if (port.coding) described.back().coding = {port.coding->dtype, port.coding->scale, port.coding->zero};
  }
  return described;
}

void add_delegate(Report& report, const Delegate& delegate, const std::optional<Costs>& costs) {
  Report::Delegate described{delegate.backend, add_work(delegate.graph, report.npu_work),
                             static_cast<std::int64_t>(delegate.payload.size())};
  if (costs) {
    const Report::Estimate own{costs->cycles, costs->seconds * 1000};
    const Report::Estimate before = report.estimate.value_or(Report::Estimate());
    described.scratch_bytes = costs->scratch_bytes;
    described.fast_scratch_bytes = costs->fast_scratch_bytes;
    described.estimate = own;
    report.estimate = {before.cycles + own.cycles, before.milliseconds + own.milliseconds};
  }
  report.delegates.push_back(std::move(described));
}

void add_accuracy(Report& report, const Accuracy& accuracy) {
  for (const auto& [name, snr_db, price] : accuracy.choices) {
    if (price.cycles) report.choices.push_back({name, snr_db, price.payload_bytes, *price.cycles});
  }
  if (accuracy.has_signal) report.snr_db = accuracy.snr_db;
  report.measurement = {accuracy.samples, accuracy.held_out, accuracy.worst_part};
  if (!accuracy.top_one || !accuracy.has_signal) return;
  report.measurement->agreement = accuracy.top_one->agreement;
  report.measurement->top1 = accuracy.top_one->right;
  report.measurement->float_top1 = accuracy.top_one->right_in_float;
}

}  // namespace

Report make_report(const Outcome& outcome, const std::string& model, const std::string& output) {
  const Compiled& compiled = outcome.compiled;
  Report report{model, output, outcome.target.name, {{"rewrite", std::string(version())}}};
  for (const Delegate& delegate : compiled.program.delegates) {
    const BuiltPayload& built = outcome.payloads.of(delegate);
    add_delegate(report, delegate, built.costs);
    if (outcome.payloads.backend().about.has_executor)
      report.delegates.back().checked = built.verdict.kind == Verdict::Kind::Right;
    for (const std::string& note : built.notes) {
      if (std::ranges::count(report.notes, note) == 0) report.notes.push_back(note);
    }
    report.delegates.back().form = outcome.payloads.describe_form(delegate);
  }
  if (!report.delegates.empty()) {
    report.notes.insert(report.notes.begin(), outcome.target.notices.begin(), outcome.target.notices.end());
    report.notes.insert(report.notes.end(), compiled.repairs.begin(), compiled.repairs.end());
    report.setup = outcome.payloads.setup(compiled.program);
    if (const std::optional<ToolVersion> tool = outcome.payloads.tool()) {
      report.tools.push_back({tool->name, tool->version});
      report.estimator = tool->name;
    }
  }
  if (std::optional<std::string> note = describe_float_work(compiled.program.main, outcome.target, outcome.host))
    report.notes.push_back(std::move(*note));
  if (const std::optional<Footprint>& size = outcome.footprint)
    report.memory = {size->scratch_bytes, size->arena_bytes,        size->ram_bytes(),
                     size->flash_bytes,   size->fast_scratch_bytes, size->temporary_bytes};
  if (compiled.accuracy) add_accuracy(report, *compiled.accuracy);
  report.inputs = ports_of(compiled.ports.inputs);
  report.outputs = ports_of(compiled.ports.outputs);
  report.kernel_calls = add_work(compiled.program.main, report.host_work);
  report.npu_share = {compiled.work.npu.macs, compiled.work.npu.elements};
  report.host_share = {compiled.work.host.macs, compiled.work.host.elements};
  report.kernels = outcome.kernels != nullptr ? *outcome.kernels : kernels_of(compiled.program.main, outcome.host);
  for (const Input& input : compiled.program.main.inputs()) {
    if (!input.state) continue;
    const auto kept = compiled.state.find(input.name);
    report.state.push_back(
        ports_of({{input.name, input.state.type(), kept != compiled.state.end() ? kept->second : std::nullopt}})
            .front());
  }
  report.has_control_flow = !nodes_with_regions(compiled.program.main).empty();
  report.host_ops = explain_host_ops(compiled);
  for (const Diagnostic& warning : compiled.warnings)
    report.warnings.push_back(warning.message + (warning.help.empty() ? "" : "; " + warning.help));
  return report;
}

}  // namespace rewrite
