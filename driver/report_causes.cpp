// Why an op stays on the host: from the reason that it was refused for, back to the step that the user should change.
#include <algorithm>
#include <limits>
#include <map>

#include "driver/report.hpp"
#include "driver/work.hpp"
#include "ir/order.hpp"

namespace rewrite {
namespace {

struct Finding {
  std::string cause;
  Remedy remedy;
};

/// Follows dtypes and scales back through the host's graph.
class CauseFinder {
 public:
  explicit CauseFinder(const Compiled& compiled) : compiled_(compiled), graph_(compiled.program.main) {
    for (const Input& input : graph_.inputs()) input_names_[input.value] = &input.name;
    for (const NodeId node : topological_order(graph_)) visit(node);
    for (const HostOp& op : compiled.host_ops) {
      if (!op.why.dtype || !is_float(*op.why.dtype)) has_own_reason_[op.origin] = true;
    }
  }

  [[nodiscard]] Finding explain(const HostOp& op) const {
    const std::optional<DType> dtype = op.why.dtype;
    if (dtype == DType::I64 || dtype == DType::F64) return trace_wide(op, *dtype);
    if (std::optional<Finding> finding = op.why.cause == Rejection::Cause::Guard ? trace_scale(op) : std::nullopt)
      return *finding;
    if (dtype && is_float(*dtype)) return trace_float(op);
    return {"", op.why.remedy()};
  }

 private:
  using enum Remedy::Kind;

  void visit(NodeId node) {
    if (const OriginId origin = graph_.origin_id(node)) nodes_[origin].push_back(node);
    const std::span<const ValueId> operands = graph_.operands(node);
    if (const std::optional<double> scale = scale_of(graph_, node))
      first_with_scale_.try_emplace(*scale, operands.front());
    if (graph_.op(node).has(Trait::Dequantizes) || graph_.op(node).name == "const") return;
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

  [[nodiscard]] Finding trace_wide(const HostOp& op, DType wide) const {
    const DType narrow = is_float(wide) ? DType::F32 : DType::I32;
    const ValueId source = earlier_source(op, [&](DType dtype) { return dtype == wide; });
    if (!source) return {"", {ComputeNarrower, narrow}};
    return {fmt::format("{} is {}", name_of(source), to_string(wide)),
            {graph_.is_input(source) ? ExportInputNarrower : ConvertResult, narrow}};
  }

  /// Another of the user's ops that reads this one's floats with no `quantize` between.
  [[nodiscard]] const Origin* unquantized_reader(const HostOp& op) const {
    for (const NodeId node : nodes_of(op)) {
      if (graph_.result_count(node) != 1 || !is_float(graph_.type(graph_.result(node)).dtype())) continue;
      if (graph_.op(node).has(Trait::Dequantizes)) continue;
      for (const NodeId user : graph_.users(graph_.result(node))) {
        const OriginId origin = graph_.origin_id(user);
        if (origin != op.origin && has_own_reason_.get(origin) && !graph_.op(user).has(Trait::Quantizes))
          return graph_.origin(user);
      }
    }
    return nullptr;
  }

  [[nodiscard]] Finding trace_float(const HostOp& op) const {
    const Remedy quantize{compiled_.accuracy ? Annotate : Quantize};
    if (const ValueId source = earlier_source(op, [](DType dtype) { return is_float(dtype); }))
      return {name_of(source) + " is not quantized", quantize};
    const auto reads_codes = [&](NodeId node) {
      return std::ranges::any_of(graph_.operands(node), [&](ValueId operand) {
        return graph_.op(graph_.producer(operand)).has(Trait::Dequantizes);
      });
    };
    if (std::ranges::none_of(nodes_of(op), reads_codes)) return {"", quantize};
    if (const Origin* reader = unquantized_reader(op))
      return {fmt::format("it is quantized as one with {}, which stays", to_string(*reader)), {DelegateNeighbours}};
    if (!op.is_float) return {"its operands are quantized, but no rule computes it from their codes", {ChangeLayer}};
    return {"", quantize};
  }

  /// Blames an operand's scale if one step of it spans all 8-bit codes of the result. Names the first value with it.
  [[nodiscard]] std::optional<Finding> trace_scale(const HostOp& op) const {
    constexpr double kCodes = 256;
    double coarsest = 0;
    double finest = std::numeric_limits<double>::infinity();
    for (const NodeId node : nodes_of(op)) {
      for (const ValueId operand : graph_.operands(node))
        coarsest = std::max(coarsest, scale_of(graph_, graph_.producer(operand)).value_or(0));
      for (const ValueId result : graph_.results(node)) {
        graph_.for_each_user(result,
                             [&](NodeId user) { finest = std::min(finest, scale_of(graph_, user).value_or(finest)); });
      }
    }
    if (coarsest < kCodes * finest) return std::nullopt;
    const auto first = first_with_scale_.find(coarsest);
    if (first == first_with_scale_.end() || name_of(first->second).empty()) return std::nullopt;
    return Finding{fmt::format("an operand has its scale, {:g}, from {}", coarsest, name_of(first->second)),
                   {NarrowRange}};
  }

  const Compiled& compiled_;
  const Graph& graph_;
  IdMap<ValueId, const std::string*> input_names_;
  /// The earliest value from which each has its dtype. None for constants and dequantized values.
  IdMap<ValueId, ValueId> sources_;
  IdMap<OriginId, bool> has_own_reason_;  ///< to stay on the host, other than its floats
  std::map<OriginId, std::vector<NodeId>> nodes_;
  std::map<double, ValueId> first_with_scale_;
};

/// A rule that fails for a 64-bit tensor names an op of the target that the user never wrote.
std::string reason_of(const HostOp& op) {
  const bool is_wide = op.why.dtype == DType::I64 || op.why.dtype == DType::F64;
  if (!is_wide || op.why.cause == Rejection::Cause::Limit) return op.why.reason;
  return fmt::format("the target has no {} tensors", to_string(*op.why.dtype));
}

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
    explained.push_back({compiled.program.main.origin(op.origin), op.why.cause, reason_of(op), place,
                         std::move(finding.cause),
                         op.o2_would_delegate ? Remedy{Remedy::Kind::Optimize} : finding.remedy});
  }
  return explained;
}

}  // namespace rewrite
