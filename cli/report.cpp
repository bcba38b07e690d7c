#include "cli/report.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "cli/workspace.hpp"
#include "ir/order.hpp"
#include "ir/support/file.hpp"
#include "serialize/pte/format.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {
namespace {

using Step = Report::Step;

/// Whether the node takes an instruction or a command.
bool is_op(const OpDef& op) {
  return !op.has(Trait::Pinned) && op.name != "const" && op.name != "view" && op.name != "delegate";
}

/// The multiply-accumulates of a convolution or a matrix product, in any vocabulary.
double macs_of(const Graph& graph, NodeId node) {
  const std::string& op = graph.op(node).name;
  const auto is = [&](std::initializer_list<std::string_view> names) {
    return std::find(names.begin(), names.end(), op) != names.end();
  };
  const auto operand = [&](std::size_t position) { return graph.type(graph.operands(node)[position]); };
  // Each element of `cells` meets the part of the weight that belongs to one of `channels`.
  const auto filtered = [&](Type cells, std::int64_t channels) {
    return static_cast<double>(cells.size()) * static_cast<double>(operand(1).size()) /
           static_cast<double>(std::max<std::int64_t>(channels, 1));
  };
  if (graph.result_count(node) == 0 || graph.operands(node).size() < 2) return 0;
  const Type result = graph.type(graph.result(node));
  if (is({"tosa.conv2d", "tosa.conv3d", "tosa.depthwise_conv2d"})) return filtered(result, result.shape().back());
  if (is({"tosa.transpose_conv2d"})) return filtered(operand(0), operand(0).shape().back());
  if (is({"conv", "conv_transpose", "aten.convolution"})) {
    const bool transposed = is({"aten.convolution"}) ? graph.argument(node, "transposed").boolean() : op != "conv";
    const Type cells = transposed ? operand(0) : result;
    return filtered(cells, cells.dim(1));
  }
  if (!is({"tosa.matmul", "matmul", "linear", "aten.mm", "aten.bmm", "aten.addmm"})) return 0;
  return static_cast<double>(result.size()) * static_cast<double>(operand(is({"aten.addmm"}) ? 1 : 0).shape().back());
}

/// Returns the number of ops.
std::size_t add_work(const Graph& graph, Report::Work& work) {
  std::size_t ops = 0;
  for (const NodeId node : topological_order(graph)) {
    if (!is_op(graph.op(node))) continue;
    ++ops;
    work.macs += macs_of(graph, node);
    if (graph.op(node).has(Trait::Idle)) continue;
    for (std::size_t i = 0; i < graph.result_count(node); ++i)
      work.elements += static_cast<double>(graph.type(graph.result(node, i)).size());
  }
  return ops;
}

std::vector<std::string> kernels_of(const Graph& main, const Target& host) {
  std::unordered_set<const OpDef*> ops;
  for (const NodeId node : topological_order(main)) ops.insert(&main.op(node));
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

void add_delegate(Report& report, const Delegate& delegate, const std::optional<VelaFigures>& figures) {
  Report::Delegate described{delegate.backend, add_work(delegate.graph, report.npu_work),
                             static_cast<std::int64_t>(delegate.payload.size())};
  if (figures) {
    const Report::Estimate own{figures->cycles, figures->inference_seconds * 1000};
    const Report::Estimate before = report.estimate.value_or(Report::Estimate());
    described.scratch_bytes = figures->scratch_bytes;
    described.estimate = own;
    report.estimate = {before.cycles + own.cycles, before.milliseconds + own.milliseconds};
  }
  report.delegates.push_back(std::move(described));
}

template <typename T>
void add_once(std::vector<T>& items, const T& item) {
  if (std::find(items.rbegin(), items.rend(), item) == items.rend()) items.push_back(item);
}

/// Fills in the modules and the steps, in the order in which the program runs.
class Breakdown {
 public:
  Breakdown(Report& report, const Outcome& outcome) : report_(report), outcome_(outcome) {}

  void run() {
    const Graph& main = outcome_.compiled.program.main;
    Walk walk{main, Step::Kind::Host};
    for (const Input& input : main.inputs())
      walk.steps[input.value] = add_step({Step::Kind::Input, 0, {.name = input.name}}, {});
    for (const NodeId node : topological_order(main)) {
      if (main.op(node).name == "delegate") {
        visit_call(walk, node);
      } else {
        visit(walk, node);
      }
    }
    std::size_t returned = 0;
    for (const Output& output : main.outputs()) {
      Step step{Step::Kind::Output};
      step.origin.name = output.updates ? main.inputs()[*output.updates].name : report_.outputs.at(returned++).name;
      if (const StepId source = walk.steps.get(main.value_of(output))) step.reads.push_back(source.index);
      add_step(std::move(step), {});
    }
    if (const std::optional<Accuracy>& accuracy = outcome_.compiled.accuracy) add_errors(main, *accuracy);
  }

 private:
  using StepId = Id<Step>;

  /// The state of going through one graph.
  struct Walk {
    const Graph& graph;
    Step::Kind kind;
    std::size_t delegate = 0;
    IdMap<ValueId, StepId> steps;
    IdMap<ValueId, bool> is_weighed;
  };

  /// None for a conversion at the edge of a delegate, or its module would seem to run on the host.
  static OriginId owner_of(const Graph& graph, NodeId node) {
    const auto is_call = [&](NodeId other) { return graph.op(other).name == "delegate"; };
    const bool is_at_edge =
        graph.op(node).name.ends_with("quantize_per_tensor") &&
        (is_call(graph.producer(graph.operands(node).front())) || graph.any_user(graph.result(node), is_call));
    return is_at_edge ? OriginId() : graph.origin_id(node);
  }

  static Origin origin_of(const Graph& graph, NodeId node) {
    const OriginId owner = owner_of(graph, node);
    return owner ? graph.origin(owner) : Origin{graph.op(node).name};
  }

  Report::Module& module_named(const std::string& name) {
    const auto [entry, is_new] = modules_.try_emplace(name, report_.modules.size());
    if (is_new) report_.modules.push_back({name});
    return report_.modules[entry->second];
  }

  StepId add_step(Step step, OriginId origin) {
    report_.steps.push_back(std::move(step));
    step_origins_.push_back(origin);
    return {static_cast<std::uint32_t>(report_.steps.size() - 1)};
  }

  /// Whether its one reader was made for the same op, as when an operand of a sum is rescaled.
  static bool only_prepares(const Graph& graph, NodeId node) {
    if (graph.result_count(node) != 1 || !graph.has_one_use(graph.result(node))) return false;
    return graph.any_user(graph.result(node), [&](NodeId user) {
      return is_op(graph.op(user)) && owner_of(graph, user) == owner_of(graph, node);
    });
  }

  /// A node may join only the latest step that it reads, so that no step reads a later one.
  StepId step_for(const Walk& walk, NodeId node) {
    std::set<std::size_t> reads;
    for (const ValueId operand : walk.graph.operands(node)) {
      if (const StepId source = walk.steps.get(operand)) reads.insert(source.index);
    }
    const bool is_passed_over = !is_op(walk.graph.op(node)) || (reads.size() < 2 && only_prepares(walk.graph, node));
    if (!reads.empty()) {
      const StepId latest{static_cast<std::uint32_t>(*reads.rbegin())};
      Step& step = report_.steps[latest.index];
      if (is_passed_over) return latest;
      if (step.kind == walk.kind && step.delegate == walk.delegate &&
          step_origins_[latest.index] == owner_of(walk.graph, node)) {
        reads.erase(latest.index);
        for (const std::size_t read : reads) add_once(step.reads, read);
        return latest;
      }
    }
    if (is_passed_over) return {};
    return add_step({walk.kind, walk.delegate, origin_of(walk.graph, node), {reads.begin(), reads.end()}},
                    owner_of(walk.graph, node));
  }

  void visit(Walk& walk, NodeId node) {
    const Graph& graph = walk.graph;
    if (graph.op(node).has(Trait::Pinned) || graph.op(node).name == "const") return;
    const StepId step = step_for(walk, node);
    for (const ValueId result : graph.results(node)) walk.steps[result] = step;

    const Origin origin = origin_of(graph, node);
    Report::Module& module = module_named(origin.module);
    add_once(module.ops, origin.op);
    module.macs += macs_of(graph, node);
    if (walk.kind == Step::Kind::Delegate) add_once(module.delegates, walk.delegate);
    module.on_host |= walk.kind == Step::Kind::Host && is_op(graph.op(node));
    for (const ValueId operand : graph.operands(node)) {
      const Tensor* constant = graph.constant(operand);
      if (constant == nullptr || walk.is_weighed.get(operand)) continue;
      walk.is_weighed[operand] = true;
      module.weight_bytes += static_cast<std::int64_t>(constant->bytes().size());
    }
  }

  void visit_call(Walk& caller, NodeId call) {
    const auto index = static_cast<std::size_t>(caller.graph.argument(call, "index").integer());
    const Delegate& delegate = outcome_.compiled.program.delegates[index];
    const Graph& graph = delegate.graph;
    Walk walk{graph, Step::Kind::Delegate, index};
    for (std::size_t i = 0; i < graph.inputs().size(); ++i)
      walk.steps[graph.inputs()[i].value] = caller.steps.get(caller.graph.operands(call)[i]);
    for (const NodeId node : topological_order(graph)) visit(walk, node);
    for (std::size_t i = 0; i < graph.outputs().size(); ++i)
      caller.steps[caller.graph.result(call, i)] = walk.steps.get(graph.value_of(graph.outputs()[i]));
    if (const std::optional<VelaFigures>& figures = outcome_.payloads.of(delegate).figures) add_cycles(graph, *figures);
  }

  void add_cycles(const Graph& graph, const VelaFigures& figures) {
    const std::vector<NodeId> nodes = nodes_of_tosa_operators(graph);
    for (const VelaLayer& layer : figures.layers) {
      if (layer.tosa_operator >= nodes.size()) continue;
      Report::Module& module = module_named(origin_of(graph, nodes[layer.tosa_operator]).module);
      module.cycles = module.cycles.value_or(0) + layer.cycles;
    }
  }

  /// A module has the figures of its worst layer.
  void add_errors(const Graph& main, const Accuracy& accuracy) {
    for (const LayerAccuracy& layer : accuracy.layers) {
      Report::Module& module = module_named(layer.origin ? main.origin(layer.origin).module : "");
      if (layer.origin) add_once(module.ops, main.origin(layer.origin).op);
      module.snr_db = std::min(module.snr_db.value_or(layer.snr_db), layer.snr_db);
      module.alone_snr_db = std::min(module.alone_snr_db.value_or(layer.alone_snr_db), layer.alone_snr_db);
    }
  }

  Report& report_;
  const Outcome& outcome_;
  std::unordered_map<std::string, std::size_t> modules_;
  std::vector<OriginId> step_origins_;
};

}  // namespace

std::optional<std::string> report_path_of(const CommandLine& line) {
  std::optional<std::string> path = line.find("report");
  if (!path) return path;
  if (extension_of(*path) != ".json" && extension_of(*path) != ".html")
    throw UsageError("the report must end in .json or .html");
  refuse_to_overwrite_inputs(*path, line);
  return path;
}

Report make_report(const Outcome& outcome, const std::string& model, const std::string& output) {
  const Compiled& compiled = outcome.compiled;
  Report report{model, output, outcome.target.name, {{"rewrite", REWRITE_VERSION}}};
  for (const Delegate& delegate : compiled.program.delegates) {
    add_delegate(report, delegate, outcome.payloads.of(delegate).figures);
    report.delegates.back().form = outcome.payloads.describe_form(delegate);
  }
  if (!report.delegates.empty()) {
    report.notes = outcome.target.notices;
    if (const std::optional<ToolVersion> tool = outcome.payloads.tool())
      report.tools.push_back({tool->name, tool->version});
  }
  if (const std::optional<Footprint>& size = outcome.footprint)
    report.memory = {size->scratch_bytes, size->arena_bytes, size->ram_bytes(), size->flash_bytes};
  if (compiled.accuracy) report.snr_db = compiled.accuracy->snr_db;
  report.inputs = ports_of(compiled.ports.inputs);
  report.outputs = ports_of(compiled.ports.outputs);
  report.kernel_calls = add_work(compiled.program.main, report.host_work);
  report.kernels = kernels_of(compiled.program.main, outcome.host);
  report.host_ops = explain_host_ops(compiled);
  for (const Diagnostic& warning : compiled.warnings)
    report.warnings.push_back(warning.message + (warning.help.empty() ? "" : "; " + warning.help));
  return report;
}

std::string render_report(const std::string& path, Report report, const Outcome& outcome) {
  Breakdown(report, outcome).run();
  return extension_of(path) == ".json" ? write_json(report) : write_html(report);
}

}  // namespace rewrite
