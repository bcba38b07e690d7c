#include "patterns/check/repair.hpp"

#include <algorithm>

#include <range/v3/view/iota.hpp>

#include "ir/support/checked.hpp"
#include "patterns/check/shapes.hpp"

namespace rewrite::check {
namespace {

/// Attributes past this are left to fail, which also keeps the arithmetic here in range.
constexpr std::int64_t kLargestToRepair = 1 << 17;

/// Each `fit` returns whether it changed a leaf.
class Repairer {
 public:
  Repairer(Sketch& sketch, Step& step, Random& random) : sketch_(sketch), step_(step), random_(random) {}

  bool fit() {
    if (step_.op->has(Trait::Pointwise)) return fit_broadcast();
    if (step_.argument("xs") != nullptr) return fit_parts();
    if (!step_.arguments.front().is_value()) return false;
    const bool multiplies = step_.op->has(Trait::Multiplies) || step_.op->find_param("groups");
    if (multiplies && (operand("weight") != nullptr ? fit_weight() : fit_matrices())) return true;
    return fit_window() || fit_values();
  }

 private:
  [[nodiscard]] const Attr* operand(std::string_view name) const {
    const Attr* found = step_.argument(name);
    return found != nullptr && found->is_value() ? found : nullptr;
  }
  [[nodiscard]] Type type_of(const Attr& tensor) const { return sketch_.type(tensor.value()); }
  [[nodiscard]] bool is_tosa() const { return step_.op->vocabulary == Vocabulary::Tosa; }

  [[nodiscard]] std::int64_t item(std::string_view name, std::size_t index, std::int64_t otherwise) const {
    const Attr* found = step_.argument(name);
    if (found != nullptr && found->is_list()) found = index < found->list().size() ? &found->list()[index] : nullptr;
    return found != nullptr && found->is_int() && std::abs(found->real()) < kLargestToRepair ? found->integer()
                                                                                             : otherwise;
  }

  /// Changes the leaf that decides this axis of the tensor by as much as the tensor is off.
  bool resize(const Attr& tensor, int axis, std::int64_t size) {
    const Type type = type_of(tensor);
    if (axis < 0 || axis >= type.rank() || type.dim(axis) == size) return false;
    Step& producer = sketch_.steps[step_of(tensor.value())];
    if (is_source(producer)) {
      set_size(&producer, axis, size);
      return true;
    }
    const int channels = producer.op->find_param("groups") ? 1 : type.rank() - 1;
    if (const Attr* weight = producer.argument("weight"); weight != nullptr && weight->is_value() && axis == channels)
      return resize(*weight, 0, size);
    if (producer.arguments.empty() || !producer.arguments.front().is_value()) return false;
    const Attr& source = producer.arguments.front();
    if (type_of(source).rank() != type.rank() || producer.op->has(Trait::Rearranges)) return false;
    const std::int64_t ratio =
        std::max<std::int64_t>(type_of(source).dim(axis) / std::max<std::int64_t>(type.dim(axis), 1), 1);
    const std::int64_t wanted =
        type_of(source).dim(axis) + (std::min(ratio, kLargestToRepair) * (size - type.dim(axis)));
    return wanted > 0 && wanted < kLargestToRepair && resize(source, axis, wanted);
  }

  /// The later operand follows the earlier, unless only the earlier is a leaf or can be resized.
  bool agree(const Attr& a, int a_axis, const Attr& b, int b_axis) {
    const std::int64_t a_size = type_of(a).dim(a_axis);
    const std::int64_t b_size = type_of(b).dim(b_axis);
    if (sketch_.steps[step_of(a.value())].is_constant && resize(a, a_axis, b_size)) return true;
    return resize(b, b_axis, a_size) || resize(a, a_axis, b_size);
  }

  bool fit_broadcast() {
    const Attr& a = step_.arguments.front();
    for (const Attr& b : step_.arguments) {
      if (!a.is_value() || !b.is_value()) continue;
      const Type left = type_of(a);
      const Type right = type_of(b);
      for (const int back : ranges::views::iota(1, std::min(left.rank(), right.rank()) + 1)) {
        const int i = left.rank() - back;
        const int j = right.rank() - back;
        if (left.dim(i) != 1 && right.dim(j) != 1 && agree(a, i, b, j)) return true;
      }
    }
    return false;
  }

  bool fit_parts() {
    if (!step_.argument("xs")->is_list()) return false;
    const std::vector<Attr>& parts = step_.argument("xs")->list();
    for (const Attr& part : parts) {
      if (!part.is_value() || type_of(part).rank() != type_of(parts.front()).rank()) return false;
      for (const int axis : ranges::views::iota(0, type_of(part).rank())) {
        if (axis != item("axis", 0, 0) && agree(parts.front(), axis, part, axis)) return true;
      }
    }
    return false;
  }

  bool fit_matrices() {
    const Attr* a = operand("a");
    const Attr* b = operand("b");
    if (a == nullptr || b == nullptr || type_of(*a).rank() != 3 || type_of(*b).rank() != 3) return false;
    return agree(*a, 0, *b, 0) || agree(*a, 2, *b, 1);
  }

  bool fit_weight() {
    const Attr& x = step_.arguments.front();
    const Attr& weight = *operand("weight");
    const std::int64_t groups = item("groups", 0, 1);
    if (groups < 1 || type_of(x).rank() < 1 || type_of(weight).rank() < 2 || is_depthwise()) return false;
    const bool has_groups = step_.argument("groups") != nullptr;
    const int channels = has_groups ? std::min(1, type_of(x).rank() - 1) : type_of(x).rank() - 1;
    const auto in_groups = [&](std::int64_t size) { return ceil_div(size, groups) * groups; };
    const std::int64_t inputs = type_of(x).dim(channels);
    const std::int64_t outputs = type_of(weight).dim(0);
    return resize(x, channels, in_groups(inputs)) ||
           resize(weight, has_groups ? 1 : type_of(weight).rank() - 1, inputs / groups) ||
           resize(weight, 0, in_groups(outputs)) ||
           (operand("bias") != nullptr && resize(*operand("bias"), 0, outputs));
  }

  /// TOSA's, whose weight starts with the kernel.
  [[nodiscard]] bool is_depthwise() const { return step_.op->name == "tosa.depthwise_conv2d"; }

  /// With room for a few windows, so that the stride matters. TOSA also wants no cell left over.
  bool fit_window() {
    const Attr& x = step_.arguments.front();
    const Attr* weight = operand("weight");
    if (step_.argument("stride") == nullptr || step_.op->name.find("transpose") != std::string::npos) return false;
    if (type_of(x).rank() < 3 || (weight != nullptr && type_of(*weight).rank() != type_of(x).rank())) return false;
    for (const int i : ranges::views::iota(0, type_of(x).rank() - 2)) {
      const int axis = i + (is_tosa() ? 1 : 2);
      const std::int64_t kernel =
          weight != nullptr ? type_of(*weight).dim(is_depthwise() ? i : axis) : item("kernel", i, 1);
      const std::int64_t stride = std::max<std::int64_t>(item("stride", i, 1), 1);
      const std::int64_t length = type_of(x).dim(axis);
      const std::int64_t room =
          length + item("before", i, 0) + item("after", i, 0) - (item("dilation", i, 1) * (kernel - 1)) - 1;
      if (room < 0) return resize(x, axis, length - room + (stride * random_.between(0, 2)));
      if (is_tosa() && room % stride != 0) return resize(x, axis, length + stride - (room % stride));
    }
    return false;
  }

  /// What `put` writes has a row for each index.
  bool fit_values() {
    const Attr* values = operand("values");
    const Attr* indices = operand("indices");
    const Type x = type_of(step_.arguments.front());
    if (values == nullptr || indices == nullptr || is_tosa()) return false;
    return std::ranges::any_of(ranges::views::iota(0, x.rank()), [&](int axis) {
      return resize(*values, axis, axis == item("axis", 0, 0) ? type_of(*indices).size() : x.dim(axis));
    });
  }

  Sketch& sketch_;
  Step& step_;
  Random& random_;
};

}  // namespace

bool repair(Sketch& sketch, Random& random) {
  return std::ranges::any_of(sketch.steps, [&](Step& step) {
    return !step.is_leaf() && !step.arguments.empty() && Repairer(sketch, step, random).fit();
  });
}

}  // namespace rewrite::check
