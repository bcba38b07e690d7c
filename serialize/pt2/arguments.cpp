#include "serialize/pt2/arguments.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "ir/support/diagnostic.hpp"
#include "serialize/pt2/tensor_meta.hpp"

namespace rewrite::pt2 {
namespace {

constexpr std::array<std::string_view, 6> kPlacementArguments{"layout",        "device",       "pin_memory",
                                                              "memory_format", "non_blocking", "requires_grad"};

double read_float(Json number) {
  if (!number.is_string()) return number.real();
  if (number.string() == "Infinity") return std::numeric_limits<double>::infinity();
  if (number.string() == "-Infinity") return -std::numeric_limits<double>::infinity();
  return number.string() == "NaN" ? std::numeric_limits<double>::quiet_NaN() : number.real();
}

int c10_memory_format(std::int64_t code) {
  switch (code) {
    case 1: return 0;  // contiguous
    case 2: return 2;  // channels last
    case 3: return 3;  // channels last, in 3D
    case 4: return 1;  // preserve
    default: throw error("the memory format number {} is not supported", code);
  }
}

/// The tag of the items in a list that is tagged `tag`, or empty if that is no list's.
std::string_view item_tag(std::string_view tag) {
  if (tag == "as_int_lists") return "as_ints";
  if (tag == "as_float_lists") return "as_floats";
  if (tag == "as_nested_tensors") return "as_tensors";
  return tag.ends_with('s') ? tag.substr(0, tag.size() - 1) : std::string_view();
}

Attr read_tagged(std::string_view tag, Json payload, const Lookup& lookup) {
  if (tag == "as_tensor") return lookup(payload["name"].string());
  if (tag == "as_none") return {};
  if (tag == "as_int") return payload.integer();
  if (tag == "as_float") return read_float(payload);
  if (tag == "as_bool") return payload.boolean();
  if (tag == "as_string") return Symbol(payload.string());
  if (tag == "as_scalar_type") return dtype_of_code(payload.integer());
  if (tag == "as_memory_format") return c10_memory_format(payload.integer());
  if (tag == "as_device") return Symbol(payload["type"].string());
  if (tag == "as_layout") {
    require_strided(payload.integer());
    return 0;
  }
  if (tag == "as_optional_tensor" || tag == "as_sym_int" || tag == "as_sym_float" || tag == "as_sym_bool") {
    return read_argument(payload, lookup);
  }
  if (const std::string_view inner = item_tag(tag); !inner.empty()) {
    std::vector<Attr> items;
    for (const Json item : payload.items()) items.push_back(read_tagged(inner, item, lookup));
    return items;
  }
  if (tag == "as_name") return lookup(payload.string());
  if (tag == "as_complex") return std::vector<Attr>{read_float(payload["real"]), read_float(payload["imag"])};
  throw error("arguments of the kind `{}` are not supported", tag);
}

bool is_dropped(const OpDef& op, std::string_view name) {
  return std::find(kPlacementArguments.begin(), kPlacementArguments.end(), name) != kPlacementArguments.end() &&
         !op.find_param(name);
}

/// Whether `op` takes all of the arguments but `out`, and needs no others.
bool accepts(const OpDef& op, std::span<const NamedArgument> given) {
  const auto has_parameter = [&](const NamedArgument& argument) {
    if (argument.name == "out" || is_dropped(op, argument.name)) return true;
    const std::optional<std::size_t> param = op.find_param(argument.name);
    return param && converted(argument.value, op.params[*param].type);
  };
  const auto has_argument = [&](const Param& param) {
    return param.default_value ||
           std::any_of(given.begin(), given.end(), [&](const NamedArgument& each) { return each.name == param.name; });
  };
  return std::all_of(given.begin(), given.end(), has_parameter) &&
         std::all_of(op.params.begin(), op.params.end(), has_argument);
}

}  // namespace

Attr read_argument(Json argument, const Lookup& lookup) {
  const auto [tag, payload] = argument.choice();
  return read_tagged(tag, payload, lookup);
}

Attr read_literal(Json argument) {
  return read_argument(argument, [](std::string_view name) -> Attr {
    throw error("the export is damaged: `{}` stands where a literal should", name);
  });
}

Attr argument_named(std::span<const NamedArgument> given, std::initializer_list<std::string_view> names) {
  const auto found = std::find_first_of(given.begin(), given.end(), names.begin(), names.end(),
                                        [](const NamedArgument& a, std::string_view name) { return a.name == name; });
  return found == given.end() ? Attr() : found->value;
}

const OpDef* find_op(OpTable& ops, std::string_view name, std::span<const NamedArgument> given) {
  if (const OpDef* op = ops.find_with_in_place(name)) return op->vocabulary == Vocabulary::Framework ? op : nullptr;
  if (!argument_named(given, {"out"}).is_value()) return nullptr;
  for (const OpDef* overload : ops.overloads(name.substr(0, name.rfind('.')))) {
    if (overload->vocabulary == Vocabulary::Framework && accepts(*overload, given)) return &ops.out_variant(*overload);
  }
  return nullptr;
}

const OpDef* overload_for_tensors(const OpDef& op, OpTable& ops, std::span<const NamedArgument> given) {
  if (accepts(op, given)) return &op;
  const bool in_place = op.has(Trait::InPlace) && !op.writes_to_out();
  const auto stem_of = [](std::string_view name) { return name.substr(0, name.find('.', name.find('.') + 1)); };
  const std::string_view stem = stem_of(in_place ? op.functional->name : op.name);
  for (const OpDef* overload : ops.overloads(stem)) {
    if (overload->vocabulary != Vocabulary::Framework || !accepts(*overload, given)) continue;
    return in_place ? ops.find_with_in_place(std::string(stem_of(op.name)) + overload->name.substr(stem.size()))
                    : overload;
  }
  return nullptr;
}

std::vector<Attr> bind_arguments(const OpDef& op, std::span<const NamedArgument> given) {
  ArgumentBinder binder(op.name, op.params);
  std::vector<Attr> arguments(op.params.size());
  for (const auto& [name, value] : given) {
    if (is_dropped(op, name)) continue;
    // An in-place op calls its first argument `self` even where the functional one doesn't, as with `dropout`.
    arguments[binder.next(name == "self" && !op.find_param(name) ? "" : name)] = value;
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!binder.is_given(i)) arguments[i] = *op.params[i].default_value;
  }
  return arguments;
}

bool asks_for_training(std::span<const NamedArgument> given) {
  if (argument_named(given, {"training", "train", "use_input_stats"}) != Attr(true)) return false;
  const Attr dropped_share = argument_named(given, {"p", "dropout"});
  return argument_named(given, {"running_mean"}).is_value() || (dropped_share.is_number() && dropped_share.real() > 0);
}

}  // namespace rewrite::pt2
