// Why an op stays on the host: from the reason that it was refused for, back to the step that the user should change.
#include <algorithm>
#include <limits>
#include <map>

#include "cli/report.hpp"
#include "ir/order.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

struct Finding {
  std::string cause;
  std::string remedy;
};

/// For a reason that the op itself answers for.
std::string plain_remedy(std::string_view reason) {
  if (mentions(reason, {"with --precision"})) return "leave out that option to delegate it";
  if (mentions(reason, {"not worth a call"})) return "it follows once the ops around it are delegated";
  if (mentions(reason, {"refuses the graph"})) return "try another release of that tool, or other options for it";
  if (mentions(reason, {"has no way to run"}))
    return "use ops that `rewrite targets` lists for the target, or add a rule for this one with --rules";
  return "change the layer to avoid that, or add a rule that rewrites it with --rules";
}

/// Follows dtypes and scales back through the host's graph.
class CauseFinder {
 public:
  explicit CauseFinder(const Compiled& compiled) : compiled_(compiled), graph_(compiled.program.main) {
    for (const Input& input : graph_.inputs()) input_names_[input.value] = &input.name;
    for (const NodeId node : topological_order(graph_)) visit(node);
  }

  [[nodiscard]] Finding explain(const HostOp& op) const {
    const std::string& reason = op.why.reason;
    std::optional<Finding> finding;
    if (mentions(reason, {"i64"})) finding = trace_wide(op, DType::I64, "int32");
    if (!finding && mentions(reason, {"f64"})) finding = trace_wide(op, DType::F64, "float32");
    if (!finding && mentions(reason, {"scale", "32 bits", "not quantized"})) finding = trace_scale(op);
    if (!finding && mentions(reason, {"has no floats", "not quantized", "without a scale"})) finding = trace_float(op);
    return finding.value_or(Finding{"", plain_remedy(reason)});
  }

 private:
  /// Set for a node that quantizes or dequantizes with one scale.
  [[nodiscard]] std::optional<double> scale_of(NodeId node) const {
    if (!graph_.op(node).name.ends_with("quantize_per_tensor")) return std::nullopt;
    return graph_.argument(node, "scale").real();
  }

  void visit(NodeId node) {
    if (const OriginId origin = graph_.origin_id(node)) nodes_[origin].push_back(node);
    const std::span<const ValueId> operands = graph_.operands(node);
    if (const std::optional<double> scale = scale_of(node)) first_with_scale_.try_emplace(*scale, operands.front());
    if (mentions(graph_.op(node).name, {"dequantize"}) || graph_.op(node).name == "const") return;
    for (const ValueId result : graph_.results(node)) {
      ValueId source = result;
      for (const ValueId operand : operands) {
        if (graph_.type(operand).dtype() != graph_.type(result).dtype() || !sources_.get(operand)) continue;
        source = sources_.get(operand);
        break;
      }
      sources_[result] = source;
    }
  }

  /// Empty if the value is not the user's to change: a delegate made it.
  [[nodiscard]] std::string name_of(ValueId value) const {
    if (const std::string* name = input_names_.get(value)) return fmt::format("the input `{}`", *name);
    const NodeId producer = graph_.producer(value);
    if (graph_.op(producer).name == "delegate" || graph_.origin(producer) == nullptr) return {};
    return "the result of " + to_string(*graph_.origin(producer));
  }

  [[nodiscard]] std::span<const NodeId> nodes_of(const HostOp& op) const {
    const auto found = nodes_.find(op.origin);
    return found == nodes_.end() ? std::span<const NodeId>() : found->second;
  }

  /// Where an operand of the op got a dtype for which `is_blamed` holds, if that was before the op.
  template <typename Predicate>
  [[nodiscard]] ValueId earlier_source(const HostOp& op, const Predicate& is_blamed) const {
    for (const NodeId node : nodes_of(op)) {
      for (const ValueId operand : graph_.operands(node)) {
        const ValueId source = sources_.get(operand);
        if (!source || !is_blamed(graph_.type(source).dtype()) || name_of(source).empty()) continue;
        if (graph_.is_input(source) || graph_.origin_id(graph_.producer(source)) != op.origin) return source;
      }
    }
    return {};
  }

  [[nodiscard]] Finding trace_wide(const HostOp& op, DType wide, std::string_view narrow) const {
    const ValueId source = earlier_source(op, [&](DType dtype) { return dtype == wide; });
    if (!source) return {"", fmt::format("compute it in torch.{}", narrow)};
    return {fmt::format("{} is {}", name_of(source), to_string(wide)),
            graph_.is_input(source) ? fmt::format("export the model with that input as torch.{}", narrow)
                                    : fmt::format("convert that result with .to(torch.{})", narrow)};
  }

  [[nodiscard]] Finding trace_float(const HostOp& op) const {
    const ValueId source = earlier_source(op, [](DType dtype) { return is_float(dtype); });
    return {source ? name_of(source) + " is not quantized" : "",
            compiled_.accuracy ? "unless it is meant to stay in float, give the quantizer an `annotate` rule for it"
                               : "quantize it, with --quantize int8 or in PyTorch"};
  }

  /// Blames an operand's scale if one step of it spans all 8-bit codes of the result. Names the first value with it.
  [[nodiscard]] std::optional<Finding> trace_scale(const HostOp& op) const {
    constexpr double kCodes = 256;
    double coarsest = 0;
    double finest = std::numeric_limits<double>::infinity();
    for (const NodeId node : nodes_of(op)) {
      for (const ValueId operand : graph_.operands(node))
        coarsest = std::max(coarsest, scale_of(graph_.producer(operand)).value_or(0));
      for (const ValueId result : graph_.results(node)) {
        graph_.for_each_user(result, [&](NodeId user) { finest = std::min(finest, scale_of(user).value_or(finest)); });
      }
    }
    if (coarsest < kCodes * finest) return std::nullopt;
    const auto first = first_with_scale_.find(coarsest);
    if (first == first_with_scale_.end() || name_of(first->second).empty()) return std::nullopt;
    return Finding{fmt::format("an operand has its scale, {:g}, from {}", coarsest, name_of(first->second)),
                   "bring the range of that value nearer to the result's, or don't share its scale"};
  }

  const Compiled& compiled_;
  const Graph& graph_;
  IdMap<ValueId, const std::string*> input_names_;
  /// The earliest value from which each has its dtype. None for constants and dequantized values.
  IdMap<ValueId, ValueId> sources_;
  std::map<OriginId, std::vector<NodeId>> nodes_;
  std::map<double, ValueId> first_with_scale_;
};

}  // namespace

std::vector<Report::HostOp> explain_host_ops(const Compiled& compiled) {
  if (compiled.host_ops.empty()) return {};
  const CauseFinder finder(compiled);
  std::vector<Report::HostOp> explained;
  IdMap<OriginId, bool> seen;
  std::map<std::pair<const SourceFile*, std::size_t>, std::string> places;  // finding a line scans its file
  for (const HostOp& op : compiled.host_ops) {
    if (seen.get(op.origin)) continue;
    seen[op.origin] = true;
    std::string& place = places[{op.why.span.file, op.why.span.offset}];
    if (place.empty() && op.why.span.file != nullptr) place = op.why.span.place();
    Finding finding = finder.explain(op);
    explained.push_back({compiled.program.main.origin(op.origin), op.why.reason, place, std::move(finding.cause),
                         op.o2_would_delegate ? "-O2 would delegate it" : std::move(finding.remedy)});
  }
  return explained;
}

}  // namespace rewrite
