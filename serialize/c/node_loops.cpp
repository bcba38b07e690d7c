#include "serialize/c/node_loops.hpp"

#include "ir/eval/compute.hpp"
#include "serialize/c/scalar.hpp"

namespace rewrite::c {
namespace {

/// Shell's sort on the first positions, after which each further one is put in its place among them. It needs no
/// memory but the result's.
constexpr std::string_view kSortingLoops = R"(for (int32_t i = 0; i < {count}; ++i) {best}[{first} + i * {step}] = i;
for (int32_t gap = {gap}; gap > 0; gap /= 3) {{
  for (int32_t i = gap; i < (gap == 1 ? {size} : {count}); ++i) {{
    int32_t place = i < {count} ? i : {count};
    const int32_t own = i < {count} ? (int32_t){best}[{first} + i * {step}] : i;
    for (; place >= gap; place -= gap) {{
      const int32_t other = (int32_t){best}[{first} + (place - gap) * {step}];
      const {type} a = {a}, b = {b};
      if (!({a_is_above}) && (({b_is_above}) || own > other)) break;
      if (place < {count}) {best}[{first} + place * {step}] = other;
    }}
    if (place < {count}) {best}[{first} + place * {step}] = own;
  }}
}})";

class LoopWriter {
 public:
  LoopWriter(Fusion& fusion, NodeId node)
      : fusion_(fusion), graph_(fusion.graph), node_(node), result_(graph_.result(node)), type_(graph_.type(result_)) {}

  NodeLoops run() && {
    const std::string& op = graph_.op(node_).name;
    if (type_.size() == 0) return {};
    if (gives_single_elements(graph_, node_)) {
      add_nest([&](Nest& nest) {
        nest.for_each_element(type_.shape(),
                              [&](const Index& at) { nest.write(result_, at, nest.compute(node_, at).value()); });
      });
    } else if (op == "concat") {
      concatenate();
    } else if (op == "strided_write") {
      start_from(operand(0));
      write_part(operand(1), argument("steps").integers(), argument("start").integer());
    } else if (op == "put") {
      scatter();
    } else if (op == "cumsum") {
      scan();
    } else if (op == "topk") {
      sort();
    } else {
      throw error("there is no loop for `{}`", op);
    }
    return std::move(loops_);
  }

 private:
  [[nodiscard]] ValueId operand(std::size_t position) const { return graph_.operands(node_)[position]; }
  [[nodiscard]] Attr argument(std::string_view name) const { return graph_.argument(node_, name); }
  [[nodiscard]] AroundAxis around(ValueId value) const {
    return {graph_.type(value).shape(), argument("axis").integer()};
  }

  /// What overwrites a copy reads all from memory, so that the original is done with and can be overwritten itself.
  void add_nest(const std::function<void(Nest&)>& fill) {
    Nest nest(fusion_, graph_.results(node_), !loops_.base);
    fill(nest);
    loops_.nests.push_back(std::move(nest).finish());
  }

  void write_part(ValueId part, const Shape& steps, std::int64_t start) {
    const Shape& shape = graph_.type(part).shape();
    if (product(shape) == 0) return;
    add_nest([&](Nest& nest) {
      nest.loop(shape, [&](const std::vector<Index>& at) {
        nest.write(result_, stepped(at, steps, start), nest.read(part, stepped(at, row_major_strides(shape))));
      });
    });
  }

  void start_from(ValueId base) {
    const Tensor* constant = graph_.constant(base);
    if (graph_.op(graph_.producer(base)).name == "fill" || (constant != nullptr && constant->is_splat())) {
      add_nest([&](Nest& nest) {
        nest.for_each_element({type_.size()}, [&](const Index& at) { nest.write(result_, at, nest.read(base, at)); });
      });
    } else {
      loops_.base = base;
      fusion_.is_stored[graph_.producer(behind_views(graph_, base))] = true;
    }
  }

  void concatenate() {
    std::int64_t start = 0;
    for (const ValueId part : graph_.operands(node_)) {
      write_part(part, row_major_strides(type_.shape()), start);
      start += around(part).size * around(part).inner;
    }
  }

  void scatter() {
    start_from(operand(0));
    const AroundAxis whole = around(result_);
    const Shape shape{whole.outer, graph_.type(operand(1)).size(), whole.inner};
    if (product(shape) == 0) return;
    add_nest([&](Nest& nest) {
      nest.loop(shape, [&](const std::vector<Index>& at) {
        const Index row = nest.read_position(operand(1), at[1], whole.size);
        const Index place = stepped({at[0], row, at[2]}, Shape{whole.size * whole.inner, whole.inner, 1});
        std::string element = nest.read(operand(2), stepped(at, row_major_strides(shape)));
        if (argument("accumulate").boolean()) {
          const std::string total = nest.read(result_, place);
          nest.accumulate(total, "add", type_.dtype(), element);
          element = total;
        }
        nest.write(result_, place, element);
      });
    });
  }

  void scan() {
    const AroundAxis axis = around(result_);
    add_nest([&](Nest& nest) {
      nest.loop({axis.outer, axis.inner}, [&](const std::vector<Index>& row) {
        const std::string total = nest.variable(type_.dtype(), literal(0, type_.dtype()));
        nest.for_each_element({axis.size}, [&](const Index& along) {
          const Index at = stepped(row, Shape{axis.size * axis.inner, 1}).add(along, axis.inner);
          nest.accumulate(total, "add", type_.dtype(), nest.read(operand(0), at));
          nest.write(result_, at, total);
          nest.count(node_);
        });
      });
    });
  }

  /// NaN is the greatest.
  [[nodiscard]] std::string is_above(std::string_view a, std::string_view b) const {
    if (!argument("largest").boolean()) std::swap(a, b);
    return is_float(type_.dtype()) ? fmt::format("{0} > {1} || (isnan({0}) && !isnan({1}))", a, b)
                                   : fmt::format("{} > {}", a, b);
  }

  void sort() {
    const AroundAxis axis = around(operand(0));
    const std::int64_t count = argument("count").integer();
    std::int64_t gap = 1;
    while (3 * gap + 1 < count) gap = 3 * gap + 1;
    add_nest([&](Nest& nest) {
      const std::string best = nest.pointer(graph_.result(node_, 1));
      nest.loop({axis.outer, axis.inner}, [&](const std::vector<Index>& row) {
        const auto element_at = [&](const std::string& position) {
          return loaded(fmt::format("{}[{} + {} * {}]", nest.pointer(operand(0)),
                                    stepped(row, Shape{axis.size * axis.inner, 1}).text(), position, axis.inner),
                        type_.dtype());
        };
        const Index first = stepped(row, Shape{count * axis.inner, 1});
        nest.line(fmt::format(kSortingLoops, fmt::arg("best", best), fmt::arg("first", first.text()),
                              fmt::arg("step", axis.inner), fmt::arg("count", count), fmt::arg("size", axis.size),
                              fmt::arg("gap", gap), fmt::arg("type", variable_type(type_.dtype())),
                              fmt::arg("a", element_at("own")), fmt::arg("b", element_at("other")),
                              fmt::arg("a_is_above", is_above("a", "b")), fmt::arg("b_is_above", is_above("b", "a"))));
        nest.for_each_element({count}, [&](const Index& along) {
          const Index at = Index(first).add(along, axis.inner);
          nest.write(result_, at, element_at(fmt::format("(int32_t){}[{}]", best, at.text())));
          nest.count(node_);
        });
      });
    });
  }

  Fusion& fusion_;
  const Graph& graph_;
  NodeId node_;
  ValueId result_;
  Type type_;
  NodeLoops loops_;
};

}  // namespace

NodeLoops loops_for(Fusion& fusion, NodeId node) { return LoopWriter(fusion, node).run(); }

}  // namespace rewrite::c
