#include "serialize/pt2/write_arguments.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/framework.hpp"
#include "ir/support/diagnostic.hpp"
#include "serialize/pt2/json_text.hpp"
#include "serialize/pt2/tensor_meta.hpp"

namespace rewrite::pt2 {
namespace {

/// The export's numbers for memory formats, by c10's.
constexpr std::array<int, 4> kMemoryFormats{1, 4, 2, 3};

std::string float_text(double number) {
  if (std::isnan(number)) return R"("NaN")";
  if (std::isinf(number)) return number > 0 ? R"("Infinity")" : R"("-Infinity")";
  return to_string(Attr(number));
}

/// The tag of an argument's union, and what stands under it.
struct Tagged {
  std::string tag;
  std::string payload;

  [[nodiscard]] std::string whole() const { return json_choice(tag, payload); }
};

Tagged tagged(const Attr& argument, const NameOfTensor& name_of);

Tagged tagged_list(const Attr& list, const NameOfTensor& name_of) {
  const std::vector<Attr>& items = list.list();
  const bool has_floats = std::ranges::any_of(items, &Attr::is_float);
  const bool has_gaps = std::ranges::any_of(items, &Attr::is_none) && list.holds_values();
  std::string tag = "as_int";
  std::vector<std::string> texts;
  for (const Attr& item : items) {
    const Tagged each = tagged(has_floats && item.is_int() ? Attr(item.real()) : item, name_of);
    if (!has_gaps && !texts.empty() && each.tag != tag)
      throw error("an export has no lists such as {}", abridged(list));
    tag = each.tag;
    texts.push_back(has_gaps ? each.whole() : each.payload);
  }
  if (has_gaps) return {"as_optional_tensors", json_list(texts)};
  if (is_among(tag, {"as_int", "as_float", "as_bool", "as_string", "as_tensor"})) return {tag + "s", json_list(texts)};
  if (tag == "as_ints") return {"as_int_lists", json_list(texts)};
  if (tag == "as_floats") return {"as_float_lists", json_list(texts)};
  if (tag == "as_tensors") return {"as_nested_tensors", json_list(texts)};
  throw error("an export has no lists such as {}", abridged(list));
}

Tagged tagged(const Attr& argument, const NameOfTensor& name_of) {
  switch (argument.kind()) {
    case Attr::Kind::None: return {"as_none", "true"};
    case Attr::Kind::Bool: return {"as_bool", json_bool(argument.boolean())};
    case Attr::Kind::Int: return {"as_int", std::to_string(argument.integer())};
    case Attr::Kind::Float: return {"as_float", float_text(argument.real())};
    case Attr::Kind::DType: return {"as_scalar_type", std::to_string(code_of_dtype(argument.dtype()))};
    case Attr::Kind::String: return {"as_string", json_string(argument.string())};
    case Attr::Kind::Value: return {"as_tensor", json_name(name_of(argument.value()))};
    case Attr::Kind::Region: throw error("only the ops of control flow take a graph in a .pt2");
    case Attr::Kind::List: break;
  }
  return tagged_list(argument, name_of);
}

std::string argument_text(const Param& param, const Attr& argument, const NameOfTensor& name_of) {
  if (param.name == "memory_format" && argument.is_int() && static_cast<std::size_t>(argument.integer()) < 4)
    return json_choice("as_memory_format", std::to_string(kMemoryFormats.at(argument.integer())));
  return tagged(argument, name_of).whole();
}

/// How many of the first parameters are known to be positional. Our declarations don't say which are keyword-only in
/// PyTorch, so this stops at any name that is so for some op.
std::size_t count_positional(const OpDef& op) {
  if (is_custom(op) || !op.expand || is_among(op.name, {"aten.aminmax", "aten.linalg_cross", "aten.linalg_vecdot"}))
    return 0;
  const auto may_be_keyword = [](const Param& param) {
    return is_among(param.name,
                    {"alpha",      "approximate",   "assume_unique", "attn_mask",   "beta",        "copy",
                     "correction", "decimals",      "dtype",         "generator",   "implicit",    "include_self",
                     "indexing",   "memory_format", "out_dtype",     "out_int32",   "output_size", "path",
                     "reduce",     "rounding_mode", "scale",         "sparse_grad", "stable",      "value"});
  };
  return std::ranges::find_if(op.params, may_be_keyword) - op.params.begin();
}

}  // namespace

std::string write_arguments(const OpDef& op, std::span<const Attr> arguments, const NameOfTensor& name_of) {
  // A user's declaration may have defaults that the op's schema lacks.
  const auto is_default = [&](std::size_t i) { return !is_custom(op) && op.params[i].default_value == arguments[i]; };
  std::size_t positional = count_positional(op);
  while (positional > 0 && is_default(positional - 1)) --positional;
  std::vector<std::string> inputs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (i >= positional && is_default(i)) continue;
    // Without a kind, PyTorch passes an argument by position if the schema gives it no default.
    inputs.push_back(json_object({{"name", json_string(op.params[i].name)},
                                  {"arg", argument_text(op.params[i], arguments[i], name_of)},
                                  {"kind", i < positional ? "1" : "null"}}));
  }
  return json_list(inputs);
}

}  // namespace rewrite::pt2
