#include "serialize/pt2/complex.hpp"

#include <algorithm>

#include <range/v3/view/zip.hpp>

namespace rewrite::pt2 {
namespace {

constexpr std::string_view kAtenPrefix = "aten.";

bool is_complex_number(Json input) { return input["arg"].find("as_complex").has_value(); }

bool is_real_dtype(Json input) {
  const std::optional<Json> code = input["arg"].find("as_scalar_type");
  return code && !is_complex_code(code->integer());
}

/// Lists the steps that prepare the operands of one op.
class OperandPairer {
 public:
  OperandPairer(Listing& listing, OpTable& ops, const Origin& origin) : listing_(listing), ops_(ops), origin_(origin) {}

  ValueId with_last_axis(ValueId tensor) {
    Listing::Value value = listing_.values[tensor.index];
    if (value.meta.is_complex) return tensor;
    Shape shape = value.meta.type.shape();
    shape.push_back(1);
    value.meta.type = Type(value.meta.type.dtype(), shape);
    value.meta.strides.push_back(1);
    return list("aten.unsqueeze", {Attr(tensor), Attr(-1)}, std::move(value));
  }

  ValueId pair_of(const Attr& number, DType dtype) {
    std::vector<Attr> parts;
    for (const Attr& part : number.list())
      parts.emplace_back(list("aten.scalar_tensor", {part, Attr(dtype)}, {{Type(dtype, Shape()), {}}}));
    return list("aten.stack", {Attr(parts), Attr(0)}, {{Type(dtype, {2}), {1}}});
  }

 private:
  ValueId list(std::string_view name, std::vector<Attr> arguments, Listing::Value value) {
    const OpDef* op = ops_.find(name);
    if (op == nullptr) throw error("complex numbers need the op `{}`, which no pattern file declares", name);
    const ValueId result{static_cast<std::uint32_t>(listing_.values.size())};
    if (!value.base) value.base = result;
    listing_.values.push_back(std::move(value));
    listing_.steps.push_back({op, std::move(arguments), {result}, origin_});
    return result;
  }

  Listing& listing_;
  OpTable& ops_;
  const Origin& origin_;
};

Error no_complex_definition(const std::string& twin) {
  return error("it has no definition for complex numbers")
      .with_help("compute with the tensor's .real and .imag" +
                 (twin.empty() ? "" : fmt::format(", or declare `{}` in a pattern file", twin)));
}

}  // namespace

bool touches_complex(Json node, std::span<const NamedArgument> given, const Listing::Step& step,
                     const Listing& listing) {
  bool found = std::ranges::any_of(node["inputs"].items(), is_complex_number);
  const auto note = [&](ValueId value) {
    found = found || listing.values[value.index].meta.is_complex;
    return value;
  };
  for (const NamedArgument& argument : given) (void)argument.value.map_values(note);
  std::ranges::for_each(step.results, note);
  return found;
}

void use_complex_op(Json node, std::span<NamedArgument> given, Listing::Step& step, Listing& listing, OpTable& ops) {
  if (!step.origin.op.starts_with(kAtenPrefix)) throw no_complex_definition("");
  const std::vector<Json> inputs = node["inputs"].items();
  // A definition sees the dtype of the parts, so it would take this one for a complex dtype.
  if (std::ranges::any_of(inputs, is_real_dtype)) {
    throw error("it is asked for a real dtype, but has complex numbers").with_help("take .real or .abs() first");
  }
  const DType precision = listing.values[step.results.front().index].meta.type.dtype();
  OperandPairer pairer(listing, ops, step.origin);
  for (const auto& [input, argument] : ranges::views::zip(inputs, given)) {
    if (is_complex_number(input)) {
      argument.value = pairer.pair_of(argument.value, is_float(precision) ? precision : DType::F32);
    } else if (argument.name != "out") {
      argument.value = argument.value.map_values([&](ValueId tensor) { return pairer.with_last_axis(tensor); });
    }
  }
  const std::string twin = "complex." + step.origin.op.substr(kAtenPrefix.size());
  step.op = find_op(ops, twin, given);
  if (step.op == nullptr) throw no_complex_definition(twin);
}

}  // namespace rewrite::pt2
