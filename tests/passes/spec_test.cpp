// The cases that ExecuTorch's Arm and Samsung backends are tested on: where each op must run, and what it must give.
#include <algorithm>
#include <cmath>

#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "tests/support/compiling.hpp"

namespace rewrite::testing {
namespace {

struct SpecSetup {
  const char* target;
  std::optional<Scheme> scheme;
  bool per_tensor = false;
};

constexpr SpecSetup kTosaFloat{"TOSA-1.0+FP"};
constexpr SpecSetup kTosaInt8{"TOSA-1.0+INT", Scheme::Int8};
constexpr SpecSetup kTosaInt16{"TOSA-1.0+INT+int16", Scheme::A16W8, true};
constexpr SpecSetup kTosaU55{"TOSA-1.0+INT+u55", Scheme::Int8};
constexpr SpecSetup kU55Int8{"ethos-u55-128", Scheme::Int8};
constexpr SpecSetup kU55Int16{"ethos-u55-128", Scheme::A16W8, true};
constexpr SpecSetup kU85Int8{"ethos-u85-128", Scheme::Int8};
constexpr SpecSetup kU85Int16{"ethos-u85-128", Scheme::A16W8, true};
constexpr SpecSetup kVgfFloat{"vgf"};
constexpr SpecSetup kVgfInt8{"vgf", Scheme::Int8};

constexpr std::string_view kQuantize = "quantized_decomposed.quantize_per_tensor";
constexpr std::string_view kDequantize = "quantized_decomposed.dequantize_per_tensor";

/// A model of one input `x`, and its result as plain loops give it.
struct Model {
  std::string text;
  Tensor input;
  Tensor wanted;
};

Model model_of(const Tensor& input, std::string_view body, Tensor wanted) {
  return {fmt::format("(x: {}) {}", to_string(input.type()), body), input, std::move(wanted)};
}

template <typename Element>
Tensor tabulated(Type type, const Element& element) {
  Tensor tensor = Tensor::allocate(type);
  for (std::int64_t i = 0; i < type.size(); ++i) tensor.set(i, element(i));
  return tensor;
}

/// `reduce` gets the cells of a square window that lie inside the image.
template <typename Reduce>
Tensor pooled(const Tensor& x, int kernel, int stride, int padding, int dilation, const Reduce& reduce) {
  const std::int64_t height = x.shape()[2];
  const std::int64_t width = x.shape()[3];
  const auto windows = [&](std::int64_t size) {
    return ((size + (2 * padding) - (dilation * (kernel - 1)) - 1) / stride) + 1;
  };
  const std::int64_t rows = windows(height);
  const std::int64_t columns = windows(width);
  const float* data = x.data<float>().data();
  std::vector<double> cells;
  return tabulated(x.type().with_shape({x.shape()[0], x.shape()[1], rows, columns}), [&](std::int64_t i) {
    cells.clear();
    for (std::int64_t tap = 0; tap < std::int64_t{kernel} * kernel; ++tap) {
      const std::int64_t row = (i / columns % rows * stride) - padding + (tap / kernel * dilation);
      const std::int64_t column = (i % columns * stride) - padding + (tap % kernel * dilation);
      if (row >= 0 && row < height && column >= 0 && column < width)
        cells.push_back(data[(((i / columns / rows * height) + row) * width) + column]);
    }
    return reduce(cells);
  });
}

Model average_pool(const Tensor& x) {
  const auto mean = [](const std::vector<double>& cells) {
    double sum = 0;
    for (const double cell : cells) sum += cell;
    return sum / static_cast<double>(cells.size());
  };
  return model_of(x, "-> aten.avg_pool2d(x, [4,4], [2,2], [0,0])", pooled(x, 4, 2, 0, 1, mean));
}

Model repeat(DType dtype, Shape shape, const Shape& times) {
  const Tensor x = random_tensor({dtype, shape}, 1);
  shape.insert(shape.begin(), times.size() - shape.size(), 1);
  Shape tiled = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) tiled[axis] *= times[axis];
  return model_of(x, fmt::format("-> aten.repeat(x, {})", to_string(times)),
                  tabulated({dtype, tiled}, [&](std::int64_t i) {
                    std::int64_t source = 0;
                    std::int64_t stride = 1;
                    for (std::size_t axis = shape.size(); axis-- > 0; i /= tiled[axis], stride *= shape[axis])
                      source += i % shape[axis] * stride;
                    return x.at(source);
                  }));
}

Model bool_repeat() {
  return model_of(tensor_of("bool[3]{true, false, true}"), "-> aten.repeat(x, [2])",
                  tensor_of("bool[6]{true, false, true, true, false, true}"));
}

Model squared_view(const Shape& from, const Shape& to, DType dtype = DType::F32) {
  const Tensor x = random_tensor({dtype, from}, 2, 0, 1);
  Shape known = to;
  std::erase(known, -1);
  Shape shape = to;
  std::replace(shape.begin(), shape.end(), std::int64_t{-1}, x.size() / product(known));
  return model_of(x, fmt::format("v = aten.view(x, {}) -> aten.mul.Tensor(v, v)", to_string(to)),
                  tabulated({dtype, shape}, [&](std::int64_t i) { return x.at(i).real() * x.at(i).real(); }));
}

std::vector<Model> large_views() {
  return {squared_view({1, 49, 16, 128}, {1, 16, 49, 128}), squared_view({2, 25, 16, 8, 64}, {2, 16, 25, 8, 64})};
}

Model zeros_plus(Type type, std::int64_t count, DType zeros) {
  const Tensor x = random_tensor(type, 3);
  Shape shape = type.shape();
  const std::int64_t copies = count / std::exchange(shape.back(), count);
  return model_of(x, fmt::format("-> aten.add.Tensor(aten.zeros([{}], dtype: {}), x)", count, to_string(zeros)),
                  tabulated(type.with_shape(shape), [&](std::int64_t i) { return x.at(i / copies); }));
}

std::vector<Model> mixed_adds() {
  return {zeros_plus({DType::F32, {10}}, 10, DType::I32), zeros_plus({DType::F32, {10}}, 10, DType::I64)};
}

double largest_difference(const Tensor& got, const Tensor& wanted) {
  REQUIRE(to_string(got.type()) == to_string(wanted.type()));
  double largest = 0;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const double gap = std::fabs(got.at(i).real() - wanted.at(i).real());
    largest = gap <= largest ? largest : std::isnan(gap) ? HUGE_VAL : gap;
  }
  return largest;
}

/// The scale of the result, if it is quantized.
std::optional<double> output_step(const Graph& graph) {
  NodeId node = graph.producer(graph.value_of(graph.outputs().front()));
  while (graph.op(node).name == "view") node = graph.producer(graph.operands(node).front());
  return graph.op(node).name == "dequantize" ? std::optional(graph.argument(node, "scale").real()) : std::nullopt;
}

Compiled compiled_for(const Model& model, SpecSetup setup, bool optimize, Phase last_phase) {
  const auto calibration = [&] { return Samples{1, [&](std::size_t) { return std::vector{model.input}; }}; };
  return Toolchain::shipped().compile(model.text, setup.target,
                                      {.optimize = optimize,
                                       .quantize = setup.scheme,
                                       .per_tensor = setup.per_tensor,
                                       .calibration = calibration,
                                       .last_phase = last_phase});
}

void check_values(const Model& model, SpecSetup setup, bool optimize, const Program& program) {
  const Tensor got = evaluate(program, {&model.input, 1}).at(0);
  const Graph quantized = compiled_for(model, setup, optimize, Phase::Quantize).program.main;
  const std::optional<double> step = output_step(quantized);
  if (!step) return check_close({got}, {model.wanted});
  constexpr double kOneStep = 1.01;  // the floats that stand for two codes are themselves rounded
  const Tensor simulated = evaluate(quantized, {&model.input, 1}).at(0);
  CHECK(largest_difference(got, simulated) <= kOneStep * *step);
  // Half a step of the input, which squaring doubles, and half a step of the result; and a clipped range.
  CHECK(largest_difference(simulated, model.wanted) <= 2 * *step);
  CHECK(*step <= 4.1 / (setup.scheme == Scheme::A16W8 ? 16'000 : 255));
}

std::string label(const Model& model, SpecSetup setup) {
  const char* scheme = !setup.scheme ? "float" : setup.scheme == Scheme::Int8 ? "int8" : "a16w8";
  return fmt::format("{} for {}, {}", model.text, setup.target, scheme);
}

/// `host` is all that the host runs, in order.
Compiled check_case(const Model& model, SpecSetup setup, const std::string& host, bool optimize = false) {
  INFO(label(model, setup));
  Compiled compiled = compiled_for(model, setup, optimize, Phase::Host);
  verify(compiled.program);
  CHECK(ops_of(compiled.program.main) == host);
  CHECK(compiled.program.delegates.size() == count_ops(compiled.program.main, "delegate"));
  check_values(model, setup, optimize, compiled.program);
  return compiled;
}

/// One delegate does all the work. The host converts at its edges only where the target has no floats.
void check_delegated(const Model& model, SpecSetup setup, bool optimize = false) {
  INFO(label(model, setup));
  const bool converts = is_float(model.input.dtype()) && Toolchain::shipped().target(setup.target).is_integer_only();
  const std::string host = converts ? fmt::format("{} delegate {}", kQuantize, kDequantize) : "delegate";
  CHECK(check_case(model, setup, host, optimize).host_ops.empty());
}

void check_all_delegated(const std::vector<Model>& models, std::initializer_list<SpecSetup> setups) {
  for (const Model& model : models) {
    for (const SpecSetup setup : setups) check_delegated(model, setup);
  }
}

/// The user's ops that are reported, each marked if -O2 is said to delegate it.
std::string reported(const Compiled& compiled) {
  std::vector<std::string> names;
  names.reserve(compiled.host_ops.size());
  for (const HostOp& op : compiled.host_ops)
    names.push_back(compiled.program.main.origin(op.origin).op + (op.o2_would_delegate ? " (-O2)" : ""));
  names.erase(std::unique(names.begin(), names.end()), names.end());
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
  return text;
}

TEST_CASE("spec: an average pool is one delegate") {
  const std::initializer_list<SpecSetup> setups{{"TOSA-0.80.0+MI"},
                                                {"TOSA-0.80.0+BI", Scheme::Int8, true},
                                                {"ethos-u55-128", Scheme::Int8, true},
                                                {"ethos-u85-128", Scheme::Int8, true}};
  check_all_delegated({average_pool(random_tensor({DType::F32, {20, 16, 50, 32}}, 4))}, setups);
  // The data decides only the scales, so a smaller batch will do for the other kinds.
  const Type small(DType::F32, {2, 3, 10, 8});
  check_all_delegated({average_pool(Tensor::filled(small, 0)), average_pool(Tensor::filled(small, 1)),
                       average_pool(random_tensor(small, 5, 0, 1))},
                      setups);
}

TEST_CASE("spec: Exynos takes a max pool whole, dilated too") {
  const Tensor x = random_tensor({DType::F32, {1, 16, 24, 24}}, 6);
  const auto largest = [](const std::vector<double>& cells) { return *std::max_element(cells.begin(), cells.end()); };
  for (const auto& [kernel, padding, dilation] : {std::array{2, 0, 1}, {2, 1, 1}, {4, 0, 1}, {2, 0, 2}}) {
    const std::string body =
        fmt::format("-> aten.max_pool2d(x, [{0},{0}], [1,1], [{1},{1}], [{2},{2}])", kernel, padding, dilation);
    const Model model = model_of(x, body, pooled(x, kernel, 1, padding, dilation, largest));
    CHECK(ops_of(check_case(model, {"exynos-e9955"}, "delegate").program.delegates.at(0).graph) == "max_pool");
  }
}

TEST_CASE("spec: a repeat is one delegate") {
  const Tensor matrix = random_tensor({DType::F32, {3, 4}}, 7);
  const Model interleaved =
      model_of(matrix, "-> aten.repeat_interleave.self_int(x, 3, 1)",
               tabulated({DType::F32, {3, 12}}, [&](std::int64_t i) { return matrix.at(i / 3); }));
  const SpecSetup tosa_bf16{"TOSA-1.0+FP+bf16"};
  constexpr DType kF32 = DType::F32;
  check_all_delegated(
      {repeat(kF32, {3}, {2}), repeat(kF32, {3}, {2, 2}), repeat(kF32, {3}, {1, 2, 3}), repeat(kF32, {3, 4}, {2, 1}),
       repeat(kF32, {3, 3}, {2, 2, 2}), repeat(kF32, {3, 3, 3}, {2, 1, 2, 4}), repeat(kF32, {1, 1, 2, 2}, {1, 2, 3, 4}),
       interleaved},
      {tosa_bf16, kTosaInt8, kTosaInt16, kU55Int8, kU55Int16, kU85Int8, kU85Int16, kVgfFloat, kVgfInt8});
  check_all_delegated({bool_repeat()}, {tosa_bf16, kTosaInt8, kTosaInt16, kU85Int8, kU85Int16, kVgfFloat, kVgfInt8});
  for (const DType half : {DType::F16, DType::BF16}) {
    check_all_delegated({repeat(half, {3, 4}, {2, 1}), repeat(half, {1, 1, 2, 2}, {1, 2, 3, 2})},
                        {tosa_bf16, kVgfFloat});
  }
}

TEST_CASE("spec: U55 leaves a repeat of bools on the host") {
  for (const SpecSetup setup : {kTosaU55, kU55Int8}) {
    const Compiled compiled = check_case(bool_repeat(), setup, "aten.repeat");
    check_contains(compiled.host_ops.at(0).why.reason, "no boolean tensors");
  }
}

TEST_CASE("spec: -O2 moves the repeat of bools to U55, and the default level says so") {
  for (const SpecSetup setup : {kTosaU55, kU55Int8}) {
    CHECK(reported(compiled_for(bool_repeat(), setup, false, Phase::Host)) == "aten.repeat (-O2)");
    const Program program = compiled_for(bool_repeat(), setup, true, Phase::Host).program;
    CHECK(program.delegates.size() == 1);
    CHECK(count_ops(program.main, "aten.repeat") == 0);
    check_values(bool_repeat(), setup, true, program);
  }
}

TEST_CASE("spec: a view goes with the product that reads it") {
  const std::vector<std::pair<Shape, Shape>> shapes{{{100}, {1, -1, 5, 2}},
                                                    {{10, 2}, {1, 1, 5, 4}},
                                                    {{10, 10}, {5, 1, 5, 4}},
                                                    {{4, 5, 6}, {1, 1, 2, -1, 3}},
                                                    {{2, 50, 2, 1}, {1, 200}},
                                                    {{2, 50, 1, 1}, {1, 100}},
                                                    {{2, 5, 2, 3}, {1, 15, 4}},
                                                    {{5, 10, 1, 1}, {1, 25, 2}},
                                                    {{10, 2, 1, 5}, {1, -1, 5, 2}},
                                                    {{1, 2, 1, 9}, {3, 1, 3, 2}},
                                                    {{2, 1, 1, 9}, {3, 2, 3, 1}},
                                                    {{2, 1, 1, 9}, {3, 1, 3, 2}},
                                                    {{5, 10, 1, 1}, {25, 2, 1, 1}},
                                                    {{1, 1, 1, 10}, {1, 1, 10, 1}},
                                                    {{1, 1, 5, 10}, {1, 1, 50, 1}},
                                                    {{2, 3, 2, 3}, {2, 3, 3, 2}},
                                                    {{1, 3, 4, 5}, {1, 1, 4, 5, -1}},
                                                    {{1, 1, 4, 5, 6}, {2, 3, -1}},
                                                    {{1, 1, 4, 5, 6}, {1, 1, 4, -1, 6}}};
  for (const auto& [from, to] : shapes) {
    check_all_delegated({squared_view(from, to)}, {kTosaFloat, kTosaInt8, kTosaInt16, kU55Int8, kU55Int16, kU85Int8,
                                                   kU85Int16, kVgfFloat, kVgfInt8});
  }
  check_all_delegated(
      {squared_view({2, 1, 1, 9}, {3, 2, 3, 1}, DType::F16), squared_view({10, 2, 1, 5}, {1, -1, 5, 2}, DType::F16)},
      {kTosaFloat, kVgfFloat});
}

TEST_CASE("spec: U55 leaves a large view on the host, except with -O2") {
  for (const Model& model : large_views()) {
    const Compiled compiled = compiled_for(model, kTosaU55, false, Phase::Host);
    const std::string host = ops_of(compiled.program.main);
    CHECK((host == fmt::format("view {} delegate {}", kQuantize, kDequantize) ||
           host == fmt::format("{} view delegate {}", kQuantize, kDequantize)));
    CHECK(reported(compiled) == "aten.view (-O2)");
    check_values(model, kTosaU55, false, compiled.program);
    check_delegated(model, kTosaU55, true);
  }
}

TEST_CASE("spec: zeros plus x is one delegate") {
  check_all_delegated(
      {zeros_plus({DType::F32, {10, 3, 3}}, 3, DType::F32), zeros_plus({DType::F32, {10, 1}}, 10, DType::F32),
       zeros_plus({DType::I32, {10}}, 10, DType::I32)},
      {kTosaFloat, kTosaInt8, kU55Int8, kU85Int8, kVgfFloat, kVgfInt8});
  check_all_delegated(mixed_adds(), {kTosaFloat});
}

TEST_CASE("spec: an integer target makes integer zeros, and the host adds them to floats") {
  for (const Model& model : mixed_adds()) {
    const Compiled compiled = check_case(model, kTosaInt8, "delegate dim_order_ops._to_dim_order_copy aten.add.Tensor");
    CHECK(compiled.program.delegates.at(0).graph.inputs().empty());
    CHECK(reported(compiled) == "aten.add.Tensor (-O2)");
    CHECK(compiled.warnings.size() == 1);
  }
}

TEST_CASE("spec: -O2 moves mixed arithmetic to an integer target") {
  for (const Model& model : mixed_adds()) check_delegated(model, kTosaInt8, true);
}

}  // namespace
}  // namespace rewrite::testing
