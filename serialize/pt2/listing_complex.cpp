// The IR has no complex dtype. A complex tensor is a real one with a last axis of 2, and an op that touches one is
// `complex.NAME` in place of `aten.NAME`. Its real operands get a last axis of 1, so its definition can tell them
// apart.
#include <algorithm>

#include <range/v3/view/zip.hpp>

#include "serialize/pt2/lister.hpp"

namespace rewrite::pt2 {
namespace {

constexpr std::string_view kAtenPrefix = "aten.";

bool is_complex_number(Json input) { return input["arg"].find("as_complex").has_value(); }

bool is_real_dtype(Json input) {
  const std::optional<Json> code = input["arg"].find("as_scalar_type");
  return code && !is_complex_code(code->integer());
}

Error no_complex_definition(const std::string& twin) {
  return error("it has no definition for complex numbers")
      .with_help("compute with the tensor's .real and .imag" +
                 (twin.empty() ? "" : fmt::format(", or declare `{}` in a pattern file", twin)));
}

}  // namespace

bool Lister::touches_complex(Json node, const Arguments& given, std::span<const Slot> results, const Scope& scope) {
  bool found = std::ranges::any_of(node["inputs"].items(), is_complex_number);
  const auto note = [&](ValueId value) {
    found = found || (*this)[value].meta.is_complex;
    return value;
  };
  for (const NamedArgument& argument : given) (void)argument.value.map_values(note);
  return found || std::ranges::any_of(results, [&](Slot slot) {
           return slot.is_tensor && is_complex_code(scope.meta(slot.name)["dtype"].integer());
         });
}

const OpDef& Lister::use_complex_op(Json node, Arguments& given, DType precision) {
  if (!origin_.op.starts_with(kAtenPrefix)) throw no_complex_definition("");
  const std::vector<Json> inputs = node["inputs"].items();
  // A definition sees the dtype of the parts, so it would take this one for a complex dtype.
  if (std::ranges::any_of(inputs, is_real_dtype)) {
    throw error("it is asked for a real dtype, but has complex numbers").with_help("take .real or .abs() first");
  }
  const auto with_last_axis = [&](ValueId tensor) {
    if ((*this)[tensor].meta.is_complex) return tensor;
    const ValueId longer = apply("aten.unsqueeze", {{"self", tensor}, {"dim", -1}});
    (*this)[longer].meta.strides = (*this)[tensor].meta.strides;
    (*this)[longer].meta.strides.push_back(1);
    (*this)[longer].meta.offset = (*this)[tensor].meta.offset;
    return longer;
  };
  for (const auto& [input, argument] : ranges::views::zip(inputs, given)) {
    if (is_complex_number(input)) {
      Tensor pair = Tensor::allocate(Type(is_float(precision) ? precision : DType::F32, {2}));
      for (const int part : {0, 1}) pair.set(part, argument.value.list()[part]);
      argument.value = add_constant(std::move(pair));
    } else if (argument.name != "out") {
      argument.value = argument.value.map_values(with_last_axis);
    }
  }
  const std::string twin = "complex." + origin_.op.substr(kAtenPrefix.size());
  const OpDef* op = find_op(ops_, twin, given);
  if (op == nullptr) throw no_complex_definition(twin);
  return *op;
}

}  // namespace rewrite::pt2
