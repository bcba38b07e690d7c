// Control flow; ir/regions.hpp says what each op means.
#include "ir/graph.hpp"
#include "ir/ops/builtin.hpp"

namespace rewrite {
namespace {

Types types_in(const Call& call, std::string_view list) {
  Types types;
  for (const ValueId position : call[list].values()) types.push_back(call.operand_types[position.index]);
  return types;
}

/// What a region gives, which takes `given` and then the fixed operands.
Types results_of(const Call& call, std::string_view name, Types given) {
  const Graph& region = call[name].region();
  std::ranges::copy(types_in(call, "fixed"), std::back_inserter(given));
  if (region.input_types() != given)
    throw error("`{}` takes ({}), but is given ({})", name, to_string(region.input_types()), to_string(given));
  if (region.outputs().empty()) throw error("`{}` gives no result", name);
  return region.output_types();
}

void require_flag(const Types& types, std::string_view what) {
  if (types.size() != 1 || types.front().dtype() != DType::Bool || types.front().size() != 1)
    throw error("{} must be one bool, not {}", what, to_string(types));
}

Types infer_cond(const Call& call) {
  require_flag({call.type("predicate")}, "the predicate");
  Types results = results_of(call, "then", {});
  if (const Types others = results_of(call, "otherwise", {}); others != results)
    throw error("one branch gives {}, and the other {}", to_string(results), to_string(others));
  return results;
}

Types infer_while(const Call& call) {
  Types carried = types_in(call, "carried");
  require_flag(results_of(call, "test", carried), "the result of `test`");
  if (const Types next = results_of(call, "body", carried); next != carried)
    throw error("the loop carries {}, but its body gives {}", to_string(carried), to_string(next));
  return carried;
}

Types infer_scan(const Call& call) {
  const Types carried = types_in(call, "carried");
  const Types scanned = types_in(call, "scanned");
  if (scanned.empty()) throw error("it has nothing to scan");
  Types given = carried;
  for (const Type type : scanned) {
    if (type.rank() == 0 || type.dim(0) != scanned.front().dim(0))
      throw error("what it scans must have the same number of rows, but is {}", to_string(scanned));
    given.push_back(type.with_shape(Shape(type.shape().begin() + 1, type.shape().end())));
  }
  Types results = results_of(call, "body", given);
  if (results.size() < carried.size() || !std::equal(carried.begin(), carried.end(), results.begin()))
    throw error("the loop carries {}, but its body gives {}", to_string(carried), to_string(results));
  for (Type& row : std::span(results).subspan(carried.size())) {
    Shape shape = row.shape();
    shape.insert(shape.begin(), scanned.front().dim(0));
    row = row.with_shape(shape);
  }
  return results;
}

}  // namespace

std::vector<BuiltinOp> flow_ops() {
  constexpr Traits kFlow = Trait::HasRegions | Trait::Lazy;
  return {
      {"flow.cond(predicate: tensor, then: graph, otherwise: graph, fixed: tensor[]) -> tensor[]", kFlow, infer_cond},
      {"flow.while(test: graph, body: graph, carried: tensor[], fixed: tensor[] = []) -> tensor[]", kFlow, infer_while},
      {"flow.scan(body: graph, carried: tensor[], scanned: tensor[], fixed: tensor[] = []) -> tensor[]", kFlow,
       infer_scan},
  };
}

}  // namespace rewrite
