#include "serialize/tflite/operators.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include <fmt/ranges.h>

#include "serialize/tflite/driver_calls.hpp"
#include "serialize/tflite/options.hpp"

namespace rewrite::tflite_file {
namespace {

/// Gives the operands to the tensor parameters in order. A list takes all that are left.
std::vector<std::size_t> bind_operands(const OpDef& op, std::span<const Operand> operands, NamedAttrs& given,
                                       ModelFile& file) {
  std::vector<std::size_t> written;
  std::size_t next = 0;
  for (const Param& param : op.params) {
    if (param.type.base != AttrType::Base::Tensor) continue;
    if (param.type.depth == 0 && next == operands.size()) break;
    const std::size_t end = param.type.depth > 0 ? operands.size() : next + 1;
    const std::string grid = param.name + "_grid";
    std::vector<Attr> values;
    std::vector<Attr> grids;
    for (; next < end; ++next) {
      const Operand& operand = operands[next];
      values.emplace_back(operand.value);
      grids.push_back(operand.tensor != nullptr && op.find_param(grid) ? file.grid_of(*operand.tensor) : Attr());
      if (operand.tensor != nullptr && param.name.ends_with("state")) written.push_back(next);
    }
    given[param.name] = param.type.depth > 0 ? Attr(values) : values.front();
    given[grid] = param.type.depth > 0 ? Attr(grids) : grids.front();
  }
  if (std::ranges::any_of(operands.subspan(next), [](const Operand& each) { return each.tensor != nullptr; }))
    throw error("it has {} operands, but its op takes {}", operands.size(), next);
  return written;
}

std::vector<Attr> arguments_from(const OpDef& op, const NamedAttrs& given) {
  std::vector<Attr> arguments;
  for (const Param& param : op.params) {
    const auto found = given.find(param.name);
    if (found == given.end() && !param.default_value && !param.type.optional) throw error("it has no `{}`", param.name);
    arguments.push_back(found != given.end() ? found->second : param.default_value.value_or(Attr()));
  }
  return arguments;
}

}  // namespace

std::string op_name(const OperatorKind& kind, ModelFile& file) {
  const Opcode opcode = opcode_of(kind);
  if (opcode == Opcode::CUSTOM) {
    std::string name = file.text(kind.custom_name());
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    return "tfl.custom." + name;
  }
  std::string name = EnumNameOpcode(opcode);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return name.empty() ? fmt::format("tfl.builtin_{}", static_cast<int>(opcode)) : "tfl." + name;
}

Origin origin_of(std::string op, std::size_t position, const std::string& result) {
  // A fused operator lists all that went into it, as `model/relu/Relu;model/conv_1/Conv2D`. Its own layer is the last.
  std::string layer = result.substr(result.rfind(';') + 1);
  // A weight is named after the step that reads it, as `model/conv_1/BiasAdd/ReadVariableOp`.
  layer = layer.substr(0, layer.find("/ReadVariableOp"));
  layer = layer.substr(0, layer.rfind('/'));
  std::ranges::replace(layer, '/', '.');
  const std::string numbered = fmt::format("operator_{}", position);
  return {.op = std::move(op), .name = numbered, .module = layer.empty() ? numbered : layer};
}

void require_known_ops(ModelFile& file, const OpTable& ops, std::span<const Opcode> built_in) {
  std::set<const OperatorKind*> seen;
  std::set<std::string> unknown;
  for (std::size_t index = 0; index < count_of(file.model().subgraphs()); ++index) {
    const auto* operators = file.subgraph(static_cast<std::int64_t>(index)).operators();
    if (operators == nullptr) continue;
    for (const Operator* op : *operators) {
      const OperatorKind& kind = file.kind_of(*op);
      if (!seen.insert(&kind).second || calls_driver(kind) || std::ranges::count(built_in, opcode_of(kind)) > 0)
        continue;
      if (std::string name = op_name(kind, file); ops.find(name) == nullptr) unknown.insert(std::move(name));
    }
  }
  if (unknown.empty()) return;
  const bool is_one = unknown.size() == 1;
  throw error("the model uses {}, `{}`", is_one ? "an unknown op" : fmt::format("{} unknown ops", unknown.size()),
              fmt::join(unknown, "`, `"))
      .with_help(fmt::format("define {} in a pattern file, and pass that with --rules", is_one ? "it" : "them"));
}

AddedOperator add_operator(Graph& graph, const OpDef& op, const Operator& stored, std::span<const Operand> operands,
                           std::span<const Tensor* const> results, ModelFile& file) {
  if (results.empty()) throw error("it has no result");
  std::vector<Type> types;
  std::vector<Attr> shapes;
  for (const Tensor* result : results) shapes.push_back(types.emplace_back(file.type_of(*result)).shape_list());

  NamedAttrs given = options_of(stored, file);
  given["result_dtype"] = types.front().dtype();
  given["result_shape"] = shapes.front();
  given["result_shapes"] = shapes;
  given["result_grid"] = file.grid_of(*results.front());
  std::vector<std::size_t> written = bind_operands(op, operands, given, file);
  for (const std::size_t position : written) types.push_back(graph.type(operands[position].value));
  if (types.size() > 1 && !op.returns_list) throw error("it has {} results, but its op gives one", types.size());
  return {graph.add(op, arguments_from(op, given), types), std::move(written)};
}

}  // namespace rewrite::tflite_file
