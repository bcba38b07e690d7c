#include "tests/passes/random_graph.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "ir/eval/evaluate.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "tests/passes/random_forms.hpp"

namespace rewrite::testing {
namespace {

constexpr std::int64_t kMostInputElements = 600;
constexpr std::int64_t kMostElements = 4000;
constexpr double kLargestValue = 1000;
constexpr int kMostTries = 200;

/// The standard's distributions differ between libraries, so only its engine is used.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }
  template <typename Items>
  auto among(const Items& items) {
    return items[between(0, std::ssize(items) - 1)];
  }
  std::int64_t divisor_of(std::int64_t number) {
    Shape divisors;
    for (std::int64_t i = 1; i <= number; ++i) {
      if (number % i == 0) divisors.push_back(i);
    }
    return among(divisors);
  }

 private:
  std::mt19937_64 engine_;
};

struct Value {
  std::string name;
  Tensor contents;
  std::string call;  ///< empty for an input
};

void append_item(std::string& list, std::string_view item) { list.append(list.empty() ? "" : ", ").append(item); }

bool is_modest(const Tensor& tensor) {
  for (std::int64_t i = 0; i < tensor.size() && tensor.dtype() != DType::Bool; ++i) {
    if (!(std::fabs(tensor.at(i).real()) <= kLargestValue)) return false;
  }
  return true;
}

bool fits(const Form& form, Type type) {
  const Elements elements = is_float(type.dtype())     ? Elements::Floats
                            : is_integer(type.dtype()) ? Elements::Integers
                                                       : Elements::Bools;
  return type.rank() >= form.least_rank && type.rank() <= form.most_rank &&
         (form.operand == Elements::Any || form.operand == elements);
}

class Generator {
 public:
  Generator(std::uint64_t seed, OpTable& ops) : dice_(seed), ops_(ops) {}

  RandomGraph generate() {
    std::int64_t missing = dice_.one_in(4) ? 1 : dice_.between(2, 7);
    for (int tries = 0; missing > 0 && tries < kMostTries; ++tries) {
      const std::size_t before = values_.size();
      if (add_call(dice_.among(kForms))) {
        --missing;
      } else {
        values_.resize(before);
      }
    }
    return {fmt::format("version {}\n{}", kTextVersion, text_returning(outputs())), inputs()};
  }

 private:
  bool add_call(const Form& form) {
    if (!choose_operand(form)) return false;
    const std::string call = filled(form.text);
    try {
      const Graph graph = parse_graph(text_returning(call), ops_);
      const Type type = graph.type(graph.value_of(graph.outputs().front()));
      if (type.size() == 0 || type.size() > kMostElements) return false;
      values_.push_back({next_name(), evaluate(graph, inputs()).front(), call});
      return is_modest(values_.back().contents);
    } catch (const Error&) {
      return false;  // the attributes don't fit the operand
    }
  }

  /// Mostly the latest value, since it is chains of ops that rules rewrite.
  bool choose_operand(const Form& form) {
    if (values_.empty() || dice_.one_in(30)) add_input(fresh_type(form));
    x_ = dice_.one_in(4) ? dice_.among(values_) : values_.back();
    const Type x = x_.contents.type();
    axis_ = x.rank() == 0 ? 0 : dice_.between(0, x.rank() - 1);
    groups_ = x.rank() < 2 || dice_.one_in(2) ? 1 : dice_.divisor_of(x.dim(1));
    out_channels_ = groups_ * dice_.between(1, 3);
    return fits(form, x);
  }

  Type fresh_type(const Form& form) {
    const bool is_image = form.least_rank <= 4 && form.most_rank >= 4 && dice_.one_in(3);
    Shape shape(is_image ? 4 : dice_.between(form.least_rank, form.most_rank));
    for (std::int64_t& size : shape) size = dice_.among(Shape{1, 1, 2, 3, 4, 4, 5, 6, 7, 8, 11, 16});
    if (shape.size() > 2 && dice_.one_in(2)) shape.front() = 1;
    while (product(shape) > kMostInputElements) {
      std::int64_t& size = shape[dice_.between(0, std::ssize(shape) - 1)];
      size = (size + 1) / 2;
    }
    const Elements elements = form.operand == Elements::Any ? static_cast<Elements>(dice_.between(0, 5)) : form.operand;
    if (elements == Elements::Integers) return {dice_.one_in(3) ? DType::I64 : DType::I32, shape};
    return {elements == Elements::Bools ? DType::Bool : DType::F32, shape};
  }

  std::string filled(std::string_view form) {
    std::string text;
    for (std::size_t open = 0; (open = form.find('<')) != std::string_view::npos;) {
      const std::size_t close = form.find('>');
      text.append(form.substr(0, open)).append(blank(form.substr(open + 1, close - open - 1)));
      form.remove_prefix(close + 1);
    }
    return text.append(form);
  }

  std::string blank(std::string_view name) {
    const Type x = x_.contents.type();
    if (name == "x") return x_.name;
    if (name == "same") return value_of(x);
    if (name == "other") return value_of(x.with_shape(broadcasting_shape()));
    if (name == "mask") return value_of({DType::Bool, broadcasting_shape()});
    if (name == "indices") return indices();
    if (name == "axis") return std::to_string(axis_);
    if (name == "axes") return to_string(axes());
    if (name == "order") return to_string(order());
    if (name == "shape") return to_string(other_shape());
    if (name == "c") return std::to_string(x.dim(1));
    if (name == "last") return std::to_string(x.shape().back());
    if (name == "d") return std::to_string(x.rank() - 2);
    if (name == "g") return std::to_string(groups_);
    if (name == "c/g") return std::to_string(x.dim(1) / groups_);
    if (name == "out") return std::to_string(out_channels_);
    if (name == "data") return fmt::format("{{random {}}}", next_seed());
    if (name.starts_with("d ")) return numbers(name.substr(2), x.rank() - 2);
    if (name.starts_with("r ")) return numbers(name.substr(2), x.rank());
    return name.find('|') == std::string_view::npos ? numbers(name, 1) : choice(name);
  }

  std::string numbers(std::string_view range, int count) {
    const std::size_t dots = range.find("..");
    const int low = std::stoi(std::string(range.substr(0, dots)));
    const int high = std::stoi(std::string(range.substr(dots + 2)));
    std::string list;
    for (int i = 0; i < count; ++i) append_item(list, std::to_string(dice_.between(low, high)));
    return list;
  }

  std::string choice(std::string_view options) {
    for (std::int64_t skipped = dice_.between(0, std::count(options.begin(), options.end(), '|')); skipped > 0;
         --skipped)
      options.remove_prefix(options.find('|') + 1);
    return std::string(options.substr(0, options.find('|')));
  }

  /// One that the graph has already, a constant, or a new input.
  std::string value_of(Type type) {
    std::vector<std::string> known;
    for (const Value& value : values_) {
      if (value.contents.type() == type) known.push_back(value.name);
    }
    if (!known.empty() && !dice_.one_in(3)) return dice_.among(known);
    return dice_.one_in(2) ? fmt::format("{}{{random {}}}", to_string(type), next_seed()) : add_input(type);
  }

  std::string indices() {
    const Type type(dice_.one_in(2) ? DType::I64 : DType::I32, Shape(dice_.between(0, 2), 3));
    const Tensor drawn = random_tensor(type, next_seed(), 0, static_cast<double>(x_.contents.shape()[axis_] - 1));
    if (dice_.one_in(2)) return print_constant(drawn);
    values_.push_back({next_name(), drawn});
    return values_.back().name;
  }

  Shape broadcasting_shape() {
    Shape shape = x_.contents.shape();
    if (dice_.one_in(3)) return shape;
    for (std::int64_t& size : shape) {
      if (dice_.one_in(2)) size = size == 1 && dice_.one_in(3) ? 3 : 1;
    }
    if (dice_.one_in(2)) shape.erase(shape.begin(), shape.begin() + dice_.between(0, std::ssize(shape)));
    return shape;
  }

  Shape axes() {
    Shape chosen;
    for (int axis = 0; axis < x_.contents.type().rank(); ++axis) {
      if (axis == axis_ || dice_.one_in(3)) chosen.push_back(axis);
    }
    return chosen;
  }

  Shape order() {
    Shape order(x_.contents.shape().size());
    std::iota(order.begin(), order.end(), 0);
    for (std::int64_t i = 1; i < std::ssize(order); ++i) std::swap(order[i], order[dice_.between(0, i)]);
    return order;
  }

  Shape other_shape() {
    Shape shape{x_.contents.size()};
    for (std::int64_t splits = dice_.among(Shape{0, 1, 2, 2, 3, 3, 3, 4, 5, 6}); splits > 0; --splits) {
      const auto largest = std::max_element(shape.begin(), shape.end());
      const std::int64_t factor = dice_.divisor_of(*largest);
      *largest /= factor;
      shape.insert(largest, factor);
    }
    return shape;
  }

  /// The last value, and now and then others: an input, or the same one again.
  std::string outputs() {
    std::string list = values_.back().name;
    while (dice_.one_in(2)) append_item(list, dice_.among(values_).name);
    return list;
  }

  std::string add_input(Type type) {
    values_.push_back({next_name(), random_tensor(type, next_seed())});
    return values_.back().name;
  }

  std::uint64_t next_seed() { return static_cast<std::uint64_t>(dice_.between(1, 9999)); }
  [[nodiscard]] std::string next_name() const { return fmt::format("v{}", values_.size()); }

  [[nodiscard]] std::vector<Tensor> inputs() const {
    std::vector<Tensor> tensors;
    for (const Value& value : values_) {
      if (value.call.empty()) tensors.push_back(value.contents);
    }
    return tensors;
  }

  [[nodiscard]] std::string text_returning(std::string_view results) const {
    std::string parameters;
    std::string body;
    for (const Value& value : values_) {
      const std::string type = to_string(value.contents.type());
      if (value.call.empty()) {
        append_item(parameters, value.name + ": " + type);
      } else {
        body += fmt::format("  {} = {}  // {}\n", value.name, value.call, type);
      }
    }
    return fmt::format("({})\n{}-> {}\n", parameters, body, results);
  }

  Dice dice_;
  OpTable& ops_;
  std::vector<Value> values_;
  // What the blanks of the current form refer to.
  Value x_;
  std::int64_t axis_ = 0;
  std::int64_t groups_ = 1;
  std::int64_t out_channels_ = 1;
};

}  // namespace

RandomGraph random_graph(std::uint64_t seed, OpTable& ops) { return Generator(seed, ops).generate(); }

}  // namespace rewrite::testing
