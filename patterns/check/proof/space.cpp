// What lies within the bounds of a proof. Each free tensor takes every shape up to the stated rank and sizes that its
// ops accept, and every dtype. An op that needs a higher rank gets the lowest that it takes. Two names may be one
// tensor, `const` stands for all values, and indices for all that are in range. Attributes take all axes, orders,
// slices and views, but only a few paddings, windows, scales and other numbers, beside those in the rule's text:
// attributes.cpp lists them.
//
// Each alternative of the pattern is tried, and each combination of the features that the rule asks about. A sum or a
// product is built in the order written, since every grouping has the same value. Questions about the rest of the graph
// get both answers, as open_rule.hpp explains, and `if cheaper` is left out.
//
// Where all that is too much work, the verdict states two bounds. The large shapes are then tried only with the dtypes,
// numbers and target in its parentheses, and the small shapes with all.
//
// Two different expressions of degree d have the same value at a random point of the field with a probability of
// d / 2^62. A proof has at most 2^20 expressions, so the chance that it confuses any two is below d / 2^23. `--seed`
// picks another point. Coefficients that differ by a multiple of the field's prime can't be told apart.
#include "patterns/check/proof/space.hpp"

#include <array>

#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"
#include "patterns/check/proof/plain_pattern.hpp"
#include "patterns/check/proof/terms.hpp"

namespace rewrite::proof {
namespace {

using Kind = Pattern::Kind;

constexpr std::int64_t kMostParts = 3;

/// A letter for each axis of each operand; `*` is any number of axes.
std::vector<std::string_view> axis_letters(const OpDef& op) {
  if (is_among(op.name, {"matmul", "tosa.matmul"})) return {"bmk", "bkn"};
  if (is_among(op.name, {"tosa.gather", "tosa.scatter"})) return {"bkc", "bw", "bwc"};
  if (op.name.ends_with("pool2d") && op.infer != nullptr) return {"nhwc"};
  if (op.name == "linear") return {"*k", "nk", "n"};
  return {};
}

/// Whether its first operand and its result have one dtype, as have all operands but conditions and indices.
bool keeps_dtype(const OpDef& op) { return op.has(Trait::Rearranges) || op.name.ends_with("concat"); }
bool holds_tensors(const Param& param) { return param.type.base == AttrType::Base::Tensor; }

bool has_structure(const Pattern& pattern) { return has_part(pattern, {Kind::Op}); }
bool is_number(const Pattern& pattern) { return pattern.kind == Kind::Number || pattern.kind == Kind::Scalar; }

std::optional<Attr> literal_of(const Pattern& pattern) {
  if (pattern.kind == Kind::Literal) return pattern.literal;
  if (pattern.kind == Kind::Bind && !pattern.parts.empty()) return literal_of(pattern.parts.front());
  if (pattern.kind != Kind::List) return std::nullopt;
  std::vector<Attr> items;
  for (const Pattern& part : pattern.parts) {
    const std::optional<Attr> item = literal_of(part);
    if (!item) return std::nullopt;
    items.push_back(*item);
  }
  return items;
}

/// Builds a pattern from its leaves up. Each function gives nothing where the choices lead to no instance.
class Instantiator {
 public:
  Instantiator(Graph& graph, const Space& space, Choices& choices, std::vector<FreeTensor>& free)
      : graph_(graph), space_(space), choices_(choices), free_(free), bound_(space.slots) {}

  NodeId root(const Pattern& pattern) {
    const std::optional<Attr> result = named(pattern, [&](const Pattern& inner) -> std::optional<Attr> {
      const bool is_wrapped = (inner.kind == Kind::Only || inner.kind == Kind::Constant) && !inner.parts.empty();
      if (inner.kind != Kind::Op && !is_wrapped) throw Unproved{"the instances of its pattern can't be listed"};
      const NodeId made = is_wrapped ? root(inner.parts.front()) : node(*inner.op, &inner, sides_);
      return made && graph_.result_count(made) > 0 ? std::optional<Attr>(graph_.result(made)) : std::nullopt;
    });
    return result ? graph_.producer(result->value()) : NodeId();
  }

 private:
  /// Without a pattern, all of its arguments are free.
  NodeId node(const OpDef& op, const Pattern* pattern, std::uint64_t site, std::optional<DType> wanted = {}) {
    if (!op.infers_types()) throw Unproved{fmt::format("`{}` has no definition", op.name)};
    Draft draft{op, site, std::vector<Attr>(op.params.size())};
    const auto part = [&](std::size_t i) -> const Pattern& {
      return pattern != nullptr ? pattern->parts[i] : anything_;
    };
    // What ops make comes first, so that free tensors can be made to fit it, and attributes to fit both.
    const auto turn = [&](std::size_t i) {
      const Param& param = op.params[i];
      if (holds_tensors(param) && is_number(part(i)) && op.has(Trait::Pointwise)) return 3;
      if (holds_tensors(param)) return has_structure(part(i)) || (i == 0 && !op.has(Trait::Pointwise)) ? 0 : 2;
      if (param.name == "axis" && op.infer != nullptr) return 1;
      return param.type.is(AttrType::Base::DType) ? 3 : 4;
    };
    for (int now = 0; now <= 4; ++now) {
      for (std::size_t i = 0; i < op.params.size(); ++i) {
        if (turn(i) == now && !choose_argument(draft, i, part(i), pattern, wanted)) return {};
      }
    }
    return graph_.add_consuming(op, draft.arguments);
  }

  /// Where a tensor is wanted.
  struct Place {
    Draft& draft;
    std::size_t param;
    std::uint64_t site;
    std::optional<DType> dtype;
    std::string_view name;
    bool is_constant = false;
    bool is_named = false;
  };

  bool choose_argument(Draft& draft, std::size_t i, const Pattern& part, const Pattern* whole,
                       std::optional<DType> wanted) {
    const Param& param = draft.op.params[i];
    if (!draft.arguments[i].is_none()) return true;
    if (param.type.base == AttrType::Base::Operand || param.type.base == AttrType::Base::Any)
      throw Unproved{fmt::format("the values of `{}` of `{}` can't be listed", param.name, draft.op.name)};
    const std::optional<Attr> value = named(part, [&](const Pattern& inner) -> std::optional<Attr> {
      if (std::optional<Attr> literal = literal_of(inner)) return literal;
      if (!holds_tensors(param)) {
        if (wanted && draft.op.infer != nullptr && param.name == "dtype") return *wanted;
        return choose_attribute(draft, i, space_, choices_);
      }
      const bool passes_dtype = i == 0 && keeps_dtype(draft.op);
      Place place{draft, i, draft.site_of(i), passes_dtype ? wanted : std::nullopt,
                  part.name.empty() ? param.name : part.name};
      place.is_named = !is_number(part);
      if (param.type.depth > 0) return tensors(inner, place, whole);
      if (param.type.optional && inner.kind == Kind::Wildcard && choices_.either()) return Attr();
      return tensor(inner, place);
    });
    if (!value) return false;
    draft.arguments[i] = *value;
    if (value->is_value()) note_operand(draft, i, value->value());
    // A list whose name has stood before.
    if (value->holds_values() && draft.operands.empty()) note_operand(draft, i, value->values().front());
    return true;
  }

  void note_operand(Draft& draft, std::size_t param, ValueId value) const {
    const Type type = graph_.type(value);
    if (param == 0 && draft.first == Type()) draft.first = type;
    if (!is_among(draft.op.params[param].name, {"condition", "indices"})) draft.dtype = type.dtype();
    draft.operands.push_back(type);
  }

  /// Chooses among alternatives, and looks past names, each of which has one value wherever it stands.
  template <typename Choose>
  std::optional<Attr> named(const Pattern& pattern, const Choose& choose) {
    if (pattern.kind == Kind::Either) {
      const std::size_t side = choices_.side(check::mixed(~sides_, 1), pattern.parts.size());
      sides_ = check::mixed(sides_ + 2, side);
      return named(pattern.parts[side], choose);
    }
    if (pattern.kind != Kind::Bind && pattern.kind != Kind::Same) return choose(pattern);
    std::optional<Attr>& known = bound_[pattern.slot];
    if (known && has_part(pattern, {Kind::Op, Kind::Number, Kind::Scalar}))
      throw Unproved{fmt::format("it matches `{}` twice", pattern.name)};
    if (!known) known = pattern.parts.empty() ? choose(anything_) : named(pattern.parts.front(), choose);
    return known;
  }

  std::optional<Attr> tensors(const Pattern& pattern, Place place, const Pattern* whole) {
    Draft& draft = place.draft;
    if (!draft.op.name.ends_with("concat") || (pattern.kind != Kind::Wildcard && pattern.kind != Kind::List))
      throw Unproved{"its pattern has a list whose instances can't be listed"};
    const bool is_spelled = pattern.kind == Kind::List;
    const std::int64_t count = is_spelled ? std::ssize(pattern.parts) : choices_.between(1, kMostParts);
    std::vector<Attr> items;
    for (std::int64_t i = 0; i < count; ++i) {
      place.site = draft.site_of(kMaxParams + i);
      const std::optional<Attr> item =
          named(is_spelled ? pattern.parts[i] : anything_, [&](const Pattern& inner) { return tensor(inner, place); });
      if (!item) return std::nullopt;
      items.push_back(*item);
      note_operand(draft, 0, item->value());
      if (!choose_argument(draft, 1, whole != nullptr ? whole->parts[1] : anything_, whole, {})) return std::nullopt;
    }
    return items;
  }

  std::optional<Attr> tensor(const Pattern& pattern, Place place) {
    const auto result = [&](NodeId made, std::size_t position) {
      return made && position < graph_.result_count(made) ? std::optional<Attr>(graph_.result(made, position))
                                                          : std::nullopt;
    };
    if (!place.dtype) place.dtype = demanded_dtype(place);
    switch (pattern.kind) {
      case Kind::Op: return result(node(*pattern.op, &pattern, place.site, place.dtype), pattern.result.value_or(0));
      case Kind::Constant: place.is_constant = true; [[fallthrough]];
      case Kind::Only: {
        const Pattern& part = pattern.parts.empty() ? anything_ : pattern.parts.front();
        if (part.kind == Kind::Bind) place.name = part.name;
        return named(part, [&](const Pattern& inner) { return tensor(inner, place); });
      }
      case Kind::Number:
      case Kind::Scalar: return number(pattern, place);
      case Kind::Wildcard: break;
      default: throw Unproved{fmt::format("the instances of `{}` can't be listed", pattern.span.text())};
    }
    if (const auto asked = space_.producers.find(place.site); asked != space_.producers.end()) {
      std::vector<Attr> names{Symbol("input")};
      for (const OpDef* op : asked->second) names.emplace_back(Symbol(op->name));
      (void)choices_.variant(~place.site, place.name, names);
      if (const std::size_t position = choices_.variants().back().position; position > 0) {
        const OpDef& op = *asked->second[position - 1];
        if (op.returns_list) throw Unproved{fmt::format("it asks whether `{}` makes `{}`", op.name, place.name)};
        return result(node(op, nullptr, check::mixed(place.site, op.id), place.dtype), 0);
      }
    }
    const DType dtype =
        place.dtype ? *place.dtype : choose_dtype(place.site, place.name, allowed_dtypes(place), choices_);
    const std::optional<Shape> shape = choose_operand_shape(place, dtype);
    if (!shape) return std::nullopt;
    const ValueId value = graph_.add_input(std::to_string(free_.size()), Type(dtype, *shape));
    free_.push_back({value, place.site, place.name, place.is_constant});
    return value;
  }

  /// A pointwise op spreads it over its other operands, so unless the rule can name it, its shape doesn't matter.
  std::optional<Attr> number(const Pattern& pattern, const Place& place) {
    const std::optional<Attr> value =
        pattern.kind == Kind::Number ? pattern.literal : named(pattern.parts.front(), [&](const Pattern& inner) {
          const std::string_view name = pattern.parts.front().name.empty() ? "scalar" : pattern.parts.front().name;
          const std::optional<Attr> literal = literal_of(inner);
          return literal ? literal : choices_.variant(~place.site, name, numbers_for("", space_));
        });
    const Draft& draft = place.draft;
    const DType dtype = place.dtype ? *place.dtype : choose_dtype(place.site, "dtype", allowed_dtypes(place), choices_);
    const bool is_spread = !place.is_named && draft.op.has(Trait::Pointwise) && !draft.operands.empty();
    const std::optional<Shape> shape =
        is_spread ? Shape(draft.is_tosa() ? draft.operands.front().rank() : 0, 1) : choose_operand_shape(place, dtype);
    if (!value || !shape) return std::nullopt;
    return graph_.add_constant(Tensor::filled(Type(dtype, *shape), *value));
  }

  /// Built-in ops don't mix dtypes, apart from those with windows, whose attributes aren't listed anyway.
  static std::optional<DType> demanded_dtype(const Place& place) {
    const std::string& param = place.draft.op.params[place.param].name;
    if (place.draft.op.infer == nullptr || param == "indices") return std::nullopt;
    return param == "condition" ? DType::Bool : place.draft.dtype;
  }

  static auto allowed_dtypes(const Place& place) -> bool (*)(DType) {
    const OpDef& op = place.draft.op;
    if (op.infer != nullptr && op.params[place.param].name == "indices")
      return [](DType dtype) { return dtype == DType::I32 || dtype == DType::I64; };
    if (op.infer != nullptr && op.has(Trait::Quantizes)) return is_float;
    if (op.infer != nullptr && op.has(Trait::Dequantizes)) return is_integer;
    return [](DType) { return true; };
  }

  /// Any within the bounds, less those that the op would refuse beside its other operands.
  std::optional<Shape> choose_operand_shape(const Place& place, DType dtype) {
    const Draft& draft = place.draft;
    const std::string_view op = draft.op.name;
    Bounds bounds = space_.bounds;
    if (draft.is_tosa()) bounds.least_size = 1;
    const auto any_size = [&] { return choices_.between(bounds.least_size, bounds.most_size); };
    if (const std::vector<std::string_view> letters = axis_letters(draft.op); !letters.empty())
      return choose_lettered_shape(draft, letters, place.param, bounds);
    if (op == "tosa.table" && place.param == 1) return Shape{dtype == DType::I8 ? 256 : 513};
    if (is_among(op, {"max_pool", "avg_pool"})) {
      Shape image(choices_.between(3, std::clamp<std::int64_t>(bounds.rank, 3, 5)));
      std::ranges::generate(image, any_size);
      return image;
    }
    if (draft.operands.empty()) return choose_shape(bounds, choices_);
    if (op == "take") bounds.rank = std::min(bounds.rank, bounds.rank + 1 - draft.first.rank());
    if (op == "put" && place.param == 1) return Shape{any_size()};
    if (draft.op.infer != nullptr && (op == "put" || op.ends_with("concat"))) {
      Shape shape = draft.first.shape();
      const std::int64_t axis = draft["axis"].integer();
      if (axis < 0 || axis >= std::ssize(shape)) return std::nullopt;
      shape[axis] =
          op == "put" && draft["indices"].is_value() ? graph_.type(draft["indices"].value()).size() : any_size();
      return shape;
    }
    if (!draft.op.has(Trait::Pointwise)) return choose_shape(bounds, choices_);
    Shape others;
    for (const Type type : draft.operands) others = broadcast_shapes(others, type.shape());
    Shape shape(draft.is_tosa() ? std::ssize(others) : choices_.between(0, bounds.rank));
    for (std::size_t i = 1; i <= shape.size(); ++i) {
      const std::int64_t other = i <= others.size() ? others[others.size() - i] : 1;
      shape[shape.size() - i] = other == 1 ? any_size() : choices_.either() ? 1 : other;
    }
    return shape;
  }

  std::optional<Shape> choose_lettered_shape(const Draft& draft, const std::vector<std::string_view>& letters,
                                             std::size_t param, const Bounds& bounds) {
    std::map<char, std::int64_t> sizes;
    for (std::size_t other = 0; other < letters.size() && other < draft.arguments.size(); ++other) {
      if (!draft.arguments[other].is_value()) continue;
      const Shape& shape = graph_.type(draft.arguments[other].value()).shape();
      for (std::size_t i = 1; i <= std::min(shape.size(), letters[other].size()); ++i)
        sizes[letters[other][letters[other].size() - i]] = shape[shape.size() - i];
    }
    Shape shape;
    for (const char letter : letters[param]) {
      if (letter == '*') {
        shape = choose_shape({bounds.rank - 1, bounds.least_size, bounds.most_size}, choices_);
      } else {
        shape.push_back(sizes.contains(letter) ? sizes[letter] : choices_.between(bounds.least_size, bounds.most_size));
      }
    }
    return shape;
  }

  Graph& graph_;
  const Space& space_;
  Choices& choices_;
  std::vector<FreeTensor>& free_;
  std::vector<std::optional<Attr>> bound_;  ///< by slot
  std::uint64_t sides_ = 0;                 ///< a hash of the alternatives so far

  const Pattern anything_;
};

}  // namespace

NodeId add_instance(Graph& graph, const Space& space, Choices& choices, std::vector<FreeTensor>& free) {
  return Instantiator(graph, space, choices, free).root(space.pattern);
}

}  // namespace rewrite::proof
