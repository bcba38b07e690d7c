// Python values. One that follows from sizes is a number. One that follows from `item()` is a tensor of rank 0.
#include <algorithm>
#include <array>

#include "ir/support/checked.hpp"
#include "ir/support/words.hpp"
#include "serialize/pt2/lister.hpp"

namespace rewrite::pt2 {
namespace {

struct PythonOperator {
  std::string_view name;
  std::string_view on_tensors;  ///< empty if it only converts
};

constexpr std::array<PythonOperator, 28> kPythonOperators{{
    {"add", "aten.add.Tensor"},
    {"sub", "aten.sub.Tensor"},
    {"mul", "aten.mul.Tensor"},
    {"truediv", "aten.div.Tensor"},
    {"floordiv", "aten.floor_divide"},
    {"mod", "aten.remainder.Tensor"},
    {"pow", "aten.pow.Tensor_Tensor"},
    {"neg", "aten.neg"},
    {"eq", "aten.eq.Tensor"},
    {"ne", "aten.ne.Tensor"},
    {"lt", "aten.lt.Tensor"},
    {"le", "aten.le.Tensor"},
    {"gt", "aten.gt.Tensor"},
    {"ge", "aten.ge.Tensor"},
    {"and_", "aten.bitwise_and.Tensor"},
    {"or_", "aten.bitwise_or.Tensor"},
    {"lshift", "aten.bitwise_left_shift.Tensor"},
    {"rshift", "aten.bitwise_right_shift.Tensor"},
    {"sym_not", "aten.logical_not"},
    {"sym_max", "aten.maximum"},
    {"sym_min", "aten.minimum"},
    {"sym_ite", "aten.where.self"},
    {"sym_sqrt", "aten.sqrt"},
    {"_sym_sqrt", "aten.sqrt"},
    {"pos"},
    {"trunc"},
    {"sym_int"},
    {"sym_float"},
}};

DType dtype_of_number(const Attr& number) {
  return number.is_bool() ? DType::Bool : number.is_int() ? DType::I64 : DType::F64;
}

std::vector<NamedArgument> with_argument(std::vector<NamedArgument> given, std::string_view name, const Attr& value) {
  std::ranges::find(given, name, &NamedArgument::name)->value = value;
  return given;
}

}  // namespace

/// Most Python values serve only assertions, so one that we can't stand in for is refused only where it is used.
void Lister::list_python_value(Json node, std::string_view name, Scope& scope) {
  const std::vector<Json> inputs = node["inputs"].items();
  const auto formula = scope.formulas.find(name);
  Attr value = formula == scope.formulas.end() ? Attr() : options_.symbols.value_of(formula->second);
  if (origin_.op == "aten.sym_size.int" && inputs.size() == 2) {
    const TensorMeta measured = (*this)[read(inputs[0]["arg"], scope).value()].meta;
    const int rank = measured.type.rank() - (measured.is_complex ? 1 : 0);
    const std::int64_t dim = read(inputs[1]["arg"], scope).integer();
    if (dim >= -rank && dim < rank) value = measured.type.dim(dim < 0 ? dim + rank : dim);
  } else if (is_among(origin_.op, {"aten.item", "aten._local_scalar_dense"}) && inputs.size() == 1) {
    const OpDef* op = ops_.find(origin_.op);
    if (op == nullptr) return;
    const ValueId tensor = read(inputs[0]["arg"], scope).value();
    const ValueId item = add_step({op, {tensor}}, {{type(tensor).with_shape({})}}).front();
    const DType dtype = type(item).dtype();
    value = dtype == DType::F16 || dtype == DType::BF16 ? cast(item, DType::F32) : item;
  } else if (value.is_none()) {
    value = list_arithmetic(node, scope);
  }
  if (!value.is_none()) define(scope, {name}, value);
}

ValueId Lister::list_arithmetic(Json node, const Scope& scope) {
  const std::string_view name = std::string_view(origin_.op).substr(origin_.op.rfind('.') + 1);
  const auto* known = std::ranges::find(kPythonOperators, name, &PythonOperator::name);
  const OpDef* op = known == kPythonOperators.end() ? nullptr : ops_.find(known->on_tensors);
  if (known == kPythonOperators.end() || (op == nullptr && !known->on_tensors.empty())) return {};
  std::vector<Attr> operands;
  for (const Json input : node["inputs"].items()) {
    const std::string_view operand = slots_in(input["arg"]).at(0).name;
    if (!operand.empty() && !scope.values.contains(operand)) return {};
    operands.push_back(read(input["arg"], scope));
  }
  if (operands.empty() || (op != nullptr && operands.size() > op->params.size())) return {};

  // Python computes in 64 bits. What comes from a tensor of f32 stays so, since the host may be slow at more.
  const std::string_view kind = node["outputs"].items().front().choice().first;
  DType common = kind == "as_sym_float" ? DType::F64 : kind == "as_sym_int" ? DType::I64 : DType::Bool;
  for (const Attr& operand : operands) {
    const DType own = operand.is_value() ? type(operand.value()).dtype() : dtype_of_number(operand);
    if (common == DType::F32 || own == DType::Bool) continue;
    common = is_float(own) ? own : is_float(common) ? common : DType::I64;
  }
  Arguments given;
  for (const Attr& operand : operands) {
    const ValueId tensor =
        operand.is_value() ? cast(operand.value(), common) : add_constant(Tensor::filled({common, {}}, operand));
    given.push_back({op != nullptr ? std::string_view(op->params[given.size()].name) : "", tensor});
  }
  const ValueId result = op != nullptr ? apply(op->name, given) : given.front().value.value();
  return kind == "as_sym_float" ? result : cast(result, kind == "as_sym_int" ? DType::I64 : DType::Bool);
}

ValueId Lister::list_with_run_time_numbers(const OpDef& op, const Arguments& given, Type result) {
  const std::string_view name = std::string_view(op.name).substr(op.name.find('.') + 1);
  const auto argument = [&](std::string_view param) { return argument_named(given, {param}); };
  const auto are_fixed = [&](std::initializer_list<std::string_view> params) {
    return std::ranges::none_of(params, [&](std::string_view param) { return argument(param).holds_values(); });
  };
  if (!are_fixed({"dim", "step"})) return {};
  if (is_among(name, {"narrow", "select.int", "slice.Tensor"}))
    return list_part(name, given, argument("self").value(), result);
  if (is_among(name, {"narrow_copy", "select_copy.int", "slice_copy.Tensor"}))
    return apply("aten.clone", {{"self", list_part(name, given, argument("self").value(), result)}});
  if (is_among(name, {"select_scatter", "slice_scatter"})) {
    const ValueId whole = apply("aten.clone", {{"self", argument("self")}});
    apply("aten.copy_",
          {{"self", list_part(name, given, whole, type(argument("src").value()))}, {"src", argument("src")}});
    return whole;
  }
  if (is_among(name, {"full", "full_like", "new_full", "scalar_tensor"}) && are_fixed({"size"})) {
    const ValueId zeros = apply("aten.zeros", {{"size", result.shape()}, {"dtype", result.dtype()}});
    return apply("aten.fill.Tensor", {{"self", zeros}, {"value", argument_named(given, {"fill_value", "s"})}});
  }
  if (is_among(name, {"arange.start", "arange.start_step"})) {
    const ValueId counts = apply("aten.arange", {{"end", result.size()}});
    const Attr step = argument("step").is_none() ? 1 : argument("step");
    const ValueId steps = apply("aten.mul.Tensor", {{"self", counts}, {"other", step}});
    return cast(apply("aten.add.Tensor", {{"self", steps}, {"other", argument("start")}}), result.dtype());
  }
  // As in `clamp(x, 0, n)`, whose other overload takes two tensors.
  Arguments tensors = given;
  for (const std::string_view bound : {"min", "max"}) {
    if (argument(bound).is_number()) tensors = with_argument(tensors, bound, as_tensor(argument(bound)));
  }
  const OpDef* overload = overload_for_tensors(op, ops_, tensors);
  return overload == nullptr ? ValueId() : cast(apply(overload->name, tensors), result.dtype());
}

/// The view that a `narrow`, a `select` or a `slice` takes, given that it has the type `part`.
ValueId Lister::list_part(std::string_view op, const Arguments& given, ValueId whole, Type part) {
  const auto integer = [&](std::string_view name, std::int64_t otherwise) {
    const Attr argument = argument_named(given, {name});
    return argument.is_none() ? otherwise : argument.integer();
  };
  const int rank = type(whole).rank();
  const std::int64_t dim = integer("dim", 0) < 0 ? integer("dim", 0) + rank : integer("dim", 0);
  const bool selects = op.starts_with("select");
  if (dim < 0 || dim >= rank || part.rank() != rank - (selects ? 1 : 0))
    throw error("the export is damaged: {} has no such part as {}", to_string(type(whole)), to_string(part));
  const std::int64_t count = selects ? 1 : part.dim(dim);
  const std::int64_t step = integer("step", 1);
  const Attr start = argument_named(given, {"start", "index"});
  const std::int64_t length = count == 0 ? 0 : checked_add(checked_mul(count - 1, step), 1);
  const ValueId span =
      apply(start.is_value() ? "aten.narrow.Tensor" : "aten.narrow",
            {{"self", whole}, {"dim", dim}, {"start", start.is_none() ? 0 : start}, {"length", length}});
  if (selects) return apply("aten.squeeze.dim", {{"self", span}, {"dim", dim}});
  return step == 1 ? span : apply("aten.slice.Tensor", {{"self", span}, {"dim", dim}, {"step", step}});
}

bool Lister::fix_numbers(Arguments& given) {
  const auto fixed = [&](const auto& self, const Attr& argument) -> Attr {
    if (!has_run_time_number(argument)) return argument;
    if (argument.is_value())
      return base_of(argument.value()).varies ? argument : (*this)[fold(argument.value())].contents.at(0);
    std::vector<Attr> items = argument.list();
    for (Attr& item : items) item = self(self, item);
    return items;
  };
  for (NamedArgument& argument : given) argument.value = fixed(fixed, argument.value);
  return std::ranges::none_of(given, [&](const NamedArgument& each) { return has_run_time_number(each.value); });
}

bool Lister::has_run_time_number(const Attr& argument) {
  if (argument.is_value()) return (*this)[argument.value()].is_number;
  return argument.holds_values() &&
         std::ranges::any_of(argument.list(), [&](const Attr& item) { return has_run_time_number(item); });
}

ValueId Lister::as_tensor(const Attr& value) {
  return value.is_number() ? add_constant(Tensor::filled({dtype_of_number(value), {}}, value)) : value.value();
}

}  // namespace rewrite::pt2
