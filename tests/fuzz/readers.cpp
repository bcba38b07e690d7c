#include "tests/fuzz/readers.hpp"

#include <algorithm>
#include <array>

#include "backends/ethos_u/simulator/listing.hpp"
#include "backends/ethos_u/simulator/simulator.hpp"
#include "backends/ethos_u/vela_output.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "passes/memory_plan.hpp"
#include "passes/pipeline.hpp"
#include "patterns/tools/test_inputs.hpp"
#include "patterns/tools/test_runner.hpp"
#include "serialize/dot/dot.hpp"
#include "serialize/npy/bind.hpp"
#include "serialize/onnx/onnx.hpp"
#include "serialize/pt2/pt2.hpp"
#include "serialize/pte/pte.hpp"
#include "serialize/rwb/rwb.hpp"
#include "serialize/tflite/read.hpp"
#include "serialize/tosa/tosa.hpp"
#include "serialize/zip/zip.hpp"
#include "targets/catalog.hpp"

namespace rewrite::testing {
namespace {

/// Larger graphs are read but not run, which would only be slow.
constexpr std::int64_t kMostElementsToRun = 1 << 12;

struct Shipped {
  Library library;
  TargetCatalog catalog{library};
  Target host = catalog.find("host");
  Target accelerator = catalog.find("TOSA-1.0+FP+INT+int16");
};

Shipped& shipped() {
  static Shipped loaded;
  return loaded;
}

OpTable& ops() { return shipped().library.ops(); }

bool is_small(const Graph& graph) {
  std::int64_t elements = 0;
  for (const NodeId node : topological_order(graph)) {
    for (const Type type : graph.result_types(node)) {
      std::int64_t extent = 1;
      for (const std::int64_t size : type.shape()) extent *= std::max<std::int64_t>(size, 1);
      elements += extent;
    }
  }
  return elements <= kMostElementsToRun;
}

/// What `show` and `run` do.
void use(Program program, const StorageLayouts& layouts = {}) {
  (void)print_program(program, {.origins = true, .most_elements = 16, .types = true});
  (void)write_dot(program);
  const auto is_small_delegate = [](const Delegate& delegate) { return is_small(delegate.graph); };
  if (!is_small(program.main) || !std::ranges::all_of(program.delegates, is_small_delegate)) return;
  if (program.delegates.empty()) program.main = functionalize(std::move(program.main), layouts, ops());
  verify_interfaces(program);
  (void)evaluate(program, test_inputs(program.main, 0));
}

void read_export(const Bytes& file) {
  const ExportedModel model = read_pt2(file, "fuzz.pt2", ops());
  if (is_small(model.graph) && !model.samples.empty()) (void)read_samples(model);
  use({model.graph}, model.layouts);
}

/// No external data is found, since the folder is missing.
void read_onnx_model(const Bytes& file) {
  ReadOptions options;
  for (const auto& [name, size] : onnx_sizes_in(file, {{"arr_0", Shape(kMaxRank, 2)}})) options.sizes[name] = size;
  use({read_onnx(file, "no such folder/fuzz.onnx", ops(), options).graph});
}

/// As the input, and as the calibration data, of a graph that takes the last axes of each array.
void read_data(const Bytes& file) {
  Graph whole;
  Graph sampled;
  for (const auto& [name, tensor] : read_arrays(file, "fuzz.npz")) {
    const Shape& shape = tensor.shape();
    const DType dtype = is_float(tensor.dtype()) ? DType::F16 : is_integer(tensor.dtype()) ? DType::I16 : DType::Bool;
    whole.add_input(name, tensor.type());
    sampled.add_input(name, Type(dtype, {shape.begin() + (shape.empty() ? 0 : 1), shape.end()}));
  }
  (void)bind_inputs(whole, file, "fuzz.npz");
  const SampleFile samples(sampled, file, "fuzz.npz");
  (void)samples[samples.size() - 1];
}

void read_text(const Bytes& file) { use(parse_program({"fuzz.rir", file.text()}, ops())); }

/// A `.rir` file of any size, through all the passes and writers.
void compile_text(const Bytes& file) {
  const Shipped& tools = shipped();
  Graph graph = functionalize(parse_graph(file.text(), ops()), {}, ops());
  const Program program = compile(std::move(graph), tools.library, tools.accelerator, tools.host, {}).program;
  for (const Delegate& delegate : program.delegates) (void)write_tosa(delegate.graph);
  (void)write_pte(program, plan_memory(program.main), tools.host.kernels);
}

void read_tflite_model(const Bytes& file) { use({read_tflite(file, "fuzz.tflite", ops()).graph}); }
void read_binary(const Bytes& file) { use(read_rwb(file, "fuzz.rwb", ops())); }

void read_tosa_graph(const Bytes& file) { use({read_tosa(file, "fuzz.tosa")}); }

void read_executorch(const Bytes& file) {
  Program program = read_pte(file, "fuzz.pte", ops(), shipped().host.kernels);
  for (Delegate& delegate : program.delegates) {
    if (is_tosa(delegate.payload)) delegate.graph = read_tosa(delegate.payload, "fuzz.pte");
  }
  use(std::move(program));
}

/// A zip archive of the files that Vela wrote for a graph from `i8[1,4,6,6]` to `i8[1,4,6,6]`.
void read_vela(const Bytes& file) {
  static const Graph kGraph = parse_graph("(x: i8[1,4,6,6]) -> tosa.clamp(x, -5, 90)", ops());
  VelaResult result;
  const ZipArchive archive(file);
  for (const std::string& name : archive.names()) result.files.push_back({name, archive.read(name)});
  read_vela_output(kGraph, result);
}

/// The payload of an Ethos-U delegate.
void read_stream(const Bytes& file) {
  constexpr ethos_u::SimulatorLimits kSmall{.region_bytes = 1 << 20, .elements = 1 << 18, .steps = 1 << 24};
  (void)ethos_u::disassemble(file);
  const ethos_u::Simulator simulator(file, kSmall);
  std::vector<Bytes> inputs;
  std::int64_t room = kSmall.region_bytes;
  for (const ethos_u::Port& port : simulator.payload().inputs) {
    room -= port.bytes();
    if (room < 0) return;
    std::string contents(file.text().substr(0, port.bytes()));
    contents.resize(port.bytes());
    inputs.emplace_back(std::move(contents));
  }
  (void)simulator.run(inputs);
}

/// Each input needs a new library, and loading all the shipped files would take most of the time.
const std::vector<SourceFile>& base_rules() {
  static const std::vector<SourceFile> kFiles{{"base.rules", "fn is_last(d: int, x: tensor) = d == x.rank - 1"}};
  return kFiles;
}

void read_rules(const Bytes& file) {
  Library library(base_rules(), {});
  library.load_text("fuzz.rules", std::string(file.text()));
  for (const RuleTest* test : library.tests()) {
    if (test->span.file->name == "fuzz.rules" && is_small(parse_test(*test, library.ops()).given))
      (void)run_test(*test, library);
  }
}

void read_descriptor(const Bytes& file) {
  Library library(base_rules(), {});
  TargetCatalog catalog(library);
  const Target target = catalog.from_text("fuzz.target", std::string(file.text()));
  Graph graph = parse_graph(R"((x: f32[1,2,4,4], y: i32[2,3])
    -> max_pool(add(x, x), [2,2], [2,2], [0,0], [0,0], [1,1]), concat([y, y], 0), tosa.reshape(tosa.add(y, y), [6]))",
                            library.ops());
  for (const NodeId node : topological_order(graph)) {
    if (!target.speaks(graph.op(node))) continue;
    (void)target.broken_limit(graph, node);
    (void)target.broken_soft_limit(graph, node);
  }
}

constexpr std::array<Reader, 13> kReaders{{
    {"pt2", read_export},
    {"onnx", read_onnx_model},
    {"tflite", read_tflite_model},
    {"npz", read_data},
    {"rwb", read_binary},
    {"tosa", read_tosa_graph},
    {"pte", read_executorch},
    {"vela", read_vela},
    {"stream", read_stream},
    {"rir", read_text},
    {"compile", compile_text},
    {"rules", read_rules},
    {"target", read_descriptor},
}};

}  // namespace

std::span<const Reader> all_readers() { return kReaders; }

}  // namespace rewrite::testing
