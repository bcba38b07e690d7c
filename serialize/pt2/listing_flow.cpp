// Higher-order ops. A subgraph's inputs and results pair with the node's by position.
#include <algorithm>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/regions.hpp"
#include "serialize/pt2/lister.hpp"

namespace rewrite::pt2 {
namespace {

Json subgraph_in(Json argument) { return argument["as_graph"]["graph"]; }

/// Each once. Numbers that are known need no operand.
std::vector<ValueId> distinct_tensors(const std::vector<Attr>& operands) {
  std::vector<ValueId> tensors;
  std::set<ValueId> seen;
  for (const Attr& operand : operands) {
    if (operand.is_value() && seen.insert(operand.value()).second) tensors.push_back(operand.value());
  }
  return tensors;
}

Type with_rows(Type row, std::int64_t count) {
  Shape shape = row.shape();
  shape.insert(shape.begin(), count);
  return row.with_shape(shape);
}

Type row_of(Type rows) {
  if (rows.rank() == 0) throw error("{} has no rows", to_string(rows));
  return rows.with_shape({rows.shape().begin() + 1, rows.shape().end()});
}

}  // namespace

void Lister::list_higher_order(Json node, std::string_view op, Scope& scope) {
  std::vector<Json> arguments;
  for (const Json input : node["inputs"].items()) arguments.push_back(input["arg"]);
  const auto has = [&](std::string_view name, std::size_t count) { return op == name && arguments.size() >= count; };
  const auto list_at = [&](std::size_t position) { return read_all({&arguments[position], 1}, scope); };
  const auto inlined = [&](std::size_t body) {
    return list_body(subgraph_in(arguments[body]), read_all(std::span(arguments).subspan(body + 1), scope));
  };
  std::vector<Attr> results;
  if (has("wrap_with_set_grad_enabled", 2)) {
    results = inlined(1);
  } else if (has("wrap_with_autocast", 5)) {
    if (arguments[2]["as_bool"].boolean())
      throw error("the export leaves out the casts that torch.autocast makes").with_help(kDecompose);
    results = inlined(4);
  } else if (has("cond", 4)) {
    results = list_cond(arguments, scope);
  } else if (has("while_loop", 4)) {
    results = list_while(arguments, scope);
  } else if (has("scan", 4)) {
    results = list_scan(subgraph_in(arguments[0]), list_at(1), list_at(2), list_at(3));
  } else if (has("map_impl", 3)) {
    results = list_scan(subgraph_in(arguments[0]), {}, list_at(1), list_at(2));
  } else if (has("associative_scan", 3)) {
    results = list_associative_scan(subgraph_in(arguments[0]), list_at(1), list_at(2));
  } else {
    throw error("this higher-order op is not supported").with_help(kDecompose);
  }

  const std::vector<Slot> slots = slots_of(node["outputs"]);
  for (const auto& [i, slot] : ranges::views::enumerate(slots)) {
    if (slot.name.empty()) continue;
    if (i >= results.size() || results[i].is_none())
      throw error("the export is damaged: the body gives too few results");
    define(scope, slot, results[i]);
  }
}

std::vector<Attr> Lister::read_all(std::span<const Json> arguments, const Scope& scope) {
  std::vector<Attr> all;
  for (const Json argument : arguments) {
    const Attr value = read(argument, scope);
    std::ranges::copy(value.is_list() ? value.list() : std::vector{value}, std::back_inserter(all));
  }
  return all;
}

std::vector<Attr> Lister::list_body(Json graph, const std::vector<Attr>& operands) {
  const std::vector<Slot> parameters = slots_of(graph["inputs"]);
  if (parameters.size() != operands.size()) throw error("the export is damaged: the body takes other operands");
  Scope scope(graph);
  for (const auto& [parameter, operand] : ranges::views::zip(parameters, operands)) {
    if (!parameter.name.empty()) define(scope, parameter, operand);
  }
  const Origin caller = origin_;
  list_nodes(graph, scope);
  origin_ = caller;
  return read_all(graph["outputs"].items(), scope);
}

/// A result that is None has no id.
Lister::Region Lister::list_region(Json graph, const std::vector<Type>& own, const std::vector<Attr>& fixed) {
  if (std::ssize(open_regions_) >= kMaxRegionDepth)
    throw error("control flow nests deeper than the limit of {}", kMaxRegionDepth);
  open_regions_.emplace_back();
  Values inputs;
  for (const Type each : own) (*this)[inputs.emplace_back(add_value(each))].varies = true;
  std::vector<Attr> operands(inputs.begin(), inputs.end());
  std::ranges::copy(fixed, std::back_inserter(operands));
  Values results;
  for (const Attr& result : list_body(graph, operands)) {
    results.push_back(result.is_none() ? ValueId() : as_tensor(result));
    // A Python integer has one type, whichever tensor it was taken from.
    if (has_run_time_number(result) && is_integer(type(results.back()).dtype()))
      results.back() = cast(results.back(), DType::I64);
  }
  std::ranges::copy(distinct_tensors(fixed), std::back_inserter(inputs));
  Region region{std::move(inputs), std::move(open_regions_.back().steps), std::move(results)};
  open_regions_.pop_back();
  return region;
}

ValueId Lister::as_flag(const Attr& value) { return cast(as_tensor(value), DType::Bool); }

std::vector<Attr> Lister::list_cond(std::span<const Json> arguments, const Scope& scope) {
  const Attr predicate = read(arguments[0], scope);
  const std::vector<Attr> fixed = read_all(arguments.subspan(3, 1), scope);
  // The other branch need not even be valid at these sizes.
  if (predicate.is_number()) return list_body(subgraph_in(arguments[predicate.real() != 0 ? 1 : 2]), fixed);

  std::vector<Region> branches{list_region(subgraph_in(arguments[1]), {}, fixed),
                               list_region(subgraph_in(arguments[2]), {}, fixed)};
  const Values given = branches.front().results;
  std::vector<Type> types;
  for (const auto& [first, second] : ranges::views::zip(given, branches.back().results)) {
    if (!first || !second) continue;
    if (types.emplace_back(type(first)) == type(second)) continue;
    throw error("one branch gives {}, and the other {}", to_string(type(first)), to_string(type(second)))
        .with_help("pad the results to one size, since only static shapes are supported");
  }
  return add_flow("flow.cond", {as_flag(predicate), {}, {}, distinct_tensors(fixed)}, std::move(branches), given,
                  types);
}

std::vector<Attr> Lister::list_while(std::span<const Json> arguments, const Scope& scope) {
  Values carried;
  std::vector<Type> types;
  for (const Attr& operand : read_all(arguments.subspan(2, 1), scope)) {
    const ValueId tensor = as_tensor(operand);
    const bool is_whole_number = has_run_time_number(operand) && is_integer(type(tensor).dtype());
    types.push_back(type(carried.emplace_back(is_whole_number ? cast(tensor, DType::I64) : tensor)));
  }
  const std::vector<Attr> fixed = read_all(arguments.subspan(3, 1), scope);
  Region test = list_region(subgraph_in(arguments[0]), types, fixed);
  Region body = list_region(subgraph_in(arguments[1]), types, fixed);
  return add_flow("flow.while", {{}, {}, carried, distinct_tensors(fixed)}, {std::move(test), std::move(body)}, carried,
                  types);
}

std::vector<Attr> Lister::list_scan(Json body, const std::vector<Attr>& carried, const std::vector<Attr>& scanned,
                                    const std::vector<Attr>& fixed, bool stacks_carried) {
  if (scanned.empty()) throw error("it has nothing to scan");
  Values initial;
  std::vector<Type> own;
  own.reserve(carried.size() + scanned.size());
  for (const Attr& operand : carried) own.push_back(type(initial.emplace_back(as_tensor(operand))));
  for (const Attr& rows : scanned) own.push_back(row_of(type(rows.value())));
  Region region = list_region(body, own, fixed);
  if (stacks_carried) std::ranges::copy(Values(region.results), std::back_inserter(region.results));
  const Values given = region.results;
  std::vector<Type> types;
  for (const auto& [i, result] : ranges::views::enumerate(given)) {
    if (result)
      types.push_back(i < carried.size() ? own[i] : with_rows(type(result), type(scanned.front().value()).dim(0)));
  }
  return add_flow("flow.scan", {{}, initial, scanned, distinct_tensors(fixed)}, {std::move(region)}, given, types);
}

/// In order from the first row, which is what the other rows are combined with.
std::vector<Attr> Lister::list_associative_scan(Json body, const std::vector<Attr>& scanned,
                                                const std::vector<Attr>& fixed) {
  std::vector<Attr> heads;
  std::vector<Attr> firsts;
  std::vector<Attr> rests;
  for (const Attr& rows : scanned) {
    const Shape row = row_of(type(rows.value())).shape();
    const std::int64_t count = type(rows.value()).dim(0);
    if (count < 2) return scanned;
    heads.emplace_back(apply("slice", {{"x", rows}, {"axis", 0}, {"start", 0}, {"stop", 1}}));
    firsts.emplace_back(apply("view", {{"x", heads.back()}, {"shape", row}}));
    rests.emplace_back(apply("slice", {{"x", rows}, {"axis", 0}, {"start", 1}, {"stop", count}}));
  }
  const std::vector<Attr> given = list_scan(body, firsts, rests, fixed, true);
  if (given.size() != 2 * heads.size()) throw error("the export is damaged: the body gives other results");
  std::vector<Attr> results;
  for (const auto& [i, head] : ranges::views::enumerate(heads))
    results.emplace_back(apply("concat", {{"xs", std::vector{head, given[heads.size() + i]}}, {"axis", 0}}));
  return results;
}

/// Gives a result for each of `like_results`: none where that has no id, and otherwise one of the next type.
std::vector<Attr> Lister::add_flow(std::string_view op, std::vector<Attr> arguments, std::vector<Region> regions,
                                   const Values& like_results, const std::vector<Type>& results) {
  if (std::cmp_not_equal(std::ranges::count_if(like_results, [](ValueId each) { return bool(each); }), results.size()))
    throw error("the export is damaged: its graphs give other results");
  for (Region& region : regions) {
    std::erase(region.results, ValueId());
    // One that only writes to state needs a result all the same.
    if (region.results.empty()) region.results.push_back(as_tensor(false));
  }
  const Values added = add_step({&builtin_op(op), std::move(arguments), {}, {}, std::move(regions)}, results);
  std::vector<Attr> all;
  auto next = added.begin();
  for (const ValueId like : like_results) all.emplace_back(like ? *next++ : ValueId());
  return all;
}

}  // namespace rewrite::pt2
