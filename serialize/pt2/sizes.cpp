#include "serialize/pt2/sizes.hpp"

#include <algorithm>

#include <range/v3/view/enumerate.hpp>

#include "ir/support/checked.hpp"
#include "ir/support/words.hpp"
#include "serialize/pt2/expression.hpp"
#include "serialize/pt2/input_names.hpp"
#include "serialize/pt2/names.hpp"

namespace rewrite::pt2 {
namespace {

/// PyTorch records this as the least of any size, but runs the graph on smaller ones too.
constexpr std::int64_t kAssumedLeastSize = 2;
constexpr std::size_t kLongestQuotedGuard = 200;

/// An axis of an input, or an integer argument.
struct InputSize {
  std::string name;
  Json number;
  bool is_axis = true;
  /// If it is `factor * symbol + offset`, as a `Dim` and those derived from one are. Otherwise the symbol is empty.
  std::string symbol;
  std::int64_t factor = 1;
  std::int64_t offset = 0;

  [[nodiscard]] bool is_symbolic() const { return number.find("as_expr").has_value(); }
  [[nodiscard]] std::int64_t in_example() const { return number["as_expr"]["hint"]["as_int"].integer(); }
  [[nodiscard]] std::int64_t at(std::int64_t root) const { return checked_add(checked_mul(factor, root), offset); }
};

InputSize input_size(std::string name, Json number, bool is_axis) {
  InputSize size{std::move(name), number, is_axis};
  const std::string symbol = only_symbol_in(number);
  if (symbol.empty()) return size;
  const auto at = [&](std::int64_t root) {
    Symbols trial;
    trial.leave_example();
    trial.set(symbol, root);
    return trial.size_of(number).value_or(0);
  };
  size.offset = at(0);
  size.factor = checked_sub(at(1), size.offset);
  if (size.factor > 0 && at(2) == size.at(2)) size.symbol = symbol;
  return size;
}

std::vector<InputSize> input_sizes(Json module) {
  std::unordered_map<std::string_view, Json> described;
  for (const char* table : {"tensor_values", "sym_int_values"}) {
    if (const std::optional<Json> entries = module["graph"].find(table))
      std::ranges::copy(entries->members(), std::inserter(described, described.end()));
  }
  std::vector<InputSize> sizes;
  for (const UserInput& input : user_inputs(module)) {
    const auto found = described.find(input.placeholder);
    if (found == described.end()) continue;
    const std::vector<Json> numbers = input.is_tensor ? found->second["sizes"].items() : std::vector{found->second};
    for (const auto& [axis, number] : ranges::views::enumerate(numbers)) {
      sizes.push_back(input_size(input.is_tensor ? fmt::format("{}.{}", input.name, axis) : std::string(input.name),
                                 number, input.is_tensor));
    }
  }
  return sizes;
}

/// The value of the size's symbol.
std::int64_t root_for(const InputSize& size, std::int64_t value, Json program) {
  const std::optional<Json> range = program["range_constraints"].find(size.symbol);
  const auto bound = [&](std::string_view key) { return range ? range->find(key) : std::nullopt; };
  const auto outside = [&](std::string_view side, std::int64_t limit) {
    return error("`{}` can't be {}: the export needs it to be at {} {}", size.name, value, side, limit)
        .with_help("choose another size, or export the model with a `Dim` that allows this one");
  };
  if (const auto least = bound("min_val"); least && (!size.is_axis || least->integer() > kAssumedLeastSize)) {
    if (value < size.at(least->integer())) throw outside("least", size.at(least->integer()));
  }
  if (const std::int64_t least = std::max<std::int64_t>(size.at(1), 1); size.is_axis && value < least)
    throw outside("least", least);
  if (const auto most = bound("max_val"); most && value > size.at(most->integer()))
    throw outside("most", size.at(most->integer()));
  const std::int64_t scaled = checked_sub(value, size.offset);
  if (scaled % size.factor != 0) {
    throw error("`{}` can't be {}: the export needs it to be a multiple of {}{}", size.name, value, size.factor,
                size.offset == 0 ? "" : fmt::format(", plus {}", size.offset));
  }
  return scaled / size.factor;
}

std::string spelled_out(const std::map<std::string, std::int64_t>& sizes) {
  return joined(sizes, [](const auto& size) { return fmt::format("{}={}", size.first, size.second); });
}

/// The name as a guard may spell it too.
std::string loosely(std::string_view name) { return lower_case(python_name(name)); }

/// The guards are what the tracer took for granted, such as that a length is even.
void check_guards(Json program, const std::vector<InputSize>& sizes, const Symbols& symbols,
                  const std::string& file_name, ModelNotes& notes) {
  std::unordered_map<std::string, Attr> values;
  for (const InputSize& size : sizes) values[loosely(size.name)] = symbols.value_of(size.number);
  const std::optional<Json> guards = program.find("guards_code");
  for (const Json guard : guards ? guards->items() : std::vector<Json>()) {
    const Attr holds =
        evaluate_expression(guard.string(), [&](const std::string& name) { return values[loosely(name)]; });
    const std::string_view quoted = guard.string().substr(0, kLongestQuotedGuard);
    if (holds.is_none()) {
      notes.warnings.push_back(
          Diagnostic::warning(fmt::format("the export assumes `{}`, which was not checked", quoted),
                              "make sure that it holds at " + spelled_out(notes.sizes)));
      notes.warnings.back().place = file_name;
    } else if (holds.real() == 0) {
      throw error("the export doesn't hold at {}, since it assumes `{}`", spelled_out(notes.sizes), quoted)
          .with_help("choose other sizes, or export the model with an example of these");
    }
  }
}

}  // namespace

Symbols choose_sizes(Json program, const ReadOptions& options, const std::string& file_name, ModelNotes& notes) {
  const std::vector<InputSize> sizes = input_sizes(program["graph_module"]);
  Symbols symbols;
  std::map<std::string, const InputSize*> chosen_by;
  for (const InputSize& size : sizes) {
    const auto asked = options.sizes.find(size.name);
    if (size.symbol.empty() || chosen_by.contains(size.symbol)) continue;
    const bool is_other = asked != options.sizes.end() && asked->second != size.in_example();
    symbols.set(size.symbol, is_other ? root_for(size, asked->second, program)
                                      : checked_sub(size.in_example(), size.offset) / size.factor);
    if (is_other) symbols.leave_example();
    if (asked != options.sizes.end()) chosen_by[size.symbol] = &size;
  }

  std::map<std::string, std::int64_t> as_in_example;
  for (const InputSize& size : sizes) {
    if (!size.is_symbolic()) continue;
    const std::optional<std::int64_t> value = symbols.size_of(size.number);
    if (!value) throw error("`{}` follows from the other sizes in a way that is not understood", size.name);
    if (const auto asked = options.sizes.find(size.name); asked != options.sizes.end() && asked->second != *value) {
      throw error("`{}` can't be {}: the export ties it to {}, which makes it {}", size.name, asked->second,
                  size.symbol.empty() ? "other sizes" : fmt::format("`{}`", chosen_by.at(size.symbol)->name), *value)
          .with_help("give only one of the sizes that are tied");
    }
    notes.sizes[size.name] = *value;
    if (!size.symbol.empty() && !chosen_by.contains(size.symbol)) as_in_example[size.name] = *value;
  }
  if (!symbols.is_at_example()) check_guards(program, sizes, symbols, file_name, notes);
  if (!as_in_example.empty()) {
    notes.notices.push_back(
        fmt::format("{} has symbolic sizes, which are fixed as in its example: {}; choose others with --size {}=N",
                    file_name, spelled_out(as_in_example), as_in_example.begin()->first));
  }
  return symbols;
}

}  // namespace rewrite::pt2
