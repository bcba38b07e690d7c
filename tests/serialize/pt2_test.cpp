#include "serialize/pt2/pt2.hpp"

#include "ir/regions.hpp"
#include "ir/support/os/file.hpp"
#include "ir/text/print.hpp"
#include "ir/text/signature.hpp"
#include "patterns/library.hpp"
#include "serialize/pt2/expression.hpp"
#include "serialize/zip/zip.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

using namespace std::string_literals;

constexpr std::string_view kSignatures = R"(
  aten.add.Scalar(self: tensor, other: number, alpha: number = 1)
  aten.add.Tensor(self: tensor, other: operand, alpha: number = 1)
  aten.mul.Tensor(self: tensor, other: operand)
  aten.gt.Scalar(self: tensor, other: number)
  aten.gt.Tensor(self: tensor, other: operand)
  aten.item(self: tensor)
  aten.neg(self: tensor)
  aten.abs(self: tensor)
  aten.clamp(self: tensor, min: number? = none, max: number? = none)
  aten.dropout(input: tensor, p: float, train: bool)
  aten.index.Tensor(self: tensor, indices: tensor?[])
  aten.lift_fresh_copy(self: tensor)
  aten.max.dim(self: tensor, dim: int, keepdim: bool = false)
  aten.select_scatter(self: tensor, src: tensor, dim: int, index: int)
  aten.zeros(size: int[], dtype: dtype? = none)
  view aten.contiguous(self: tensor)
  view aten.detach(self: tensor)
  view aten.select.int(self: tensor, dim: int, index: int)
  view aten.slice.Tensor(self: tensor, dim: int = 0, start: int? = none, end: int? = none, step: int = 1)
  view aten.split.Tensor(self: tensor, split_size: int, dim: int = 0)
  view aten.t(self: tensor)
  view aten.to.dtype(self: tensor, dtype: dtype)
)";

OpTable& declared_ops() {
  static OpTable ops;
  if (ops.find("aten.t") != nullptr) return ops;
  const SourceFile file{"signatures", kSignatures};
  for (Lexer lexer(file); !lexer.at_end();) {
    OpDef op{.vocabulary = Vocabulary::Framework};
    if (lexer.accept("view")) op.traits = Trait::Aliases;
    op.name = lexer.next().text();
    op.params = parse_params(lexer);
    ops.declare(std::move(op));
  }
  return ops;
}

Bytes fixture(const std::string& name) { return read_file("tests/fixtures/pt2/" + name + ".pt2"); }

ExportedModel model_of(const Bytes& file) {
  ExportedModel model = read_pt2(file, "m.pt2", declared_ops());
  verify(model.graph);
  return model;
}

std::string printed_model(const Bytes& file) { return print_graph(model_of(file).graph); }

std::string pt2_error(const Bytes& file) {
  return error_of([&] { model_of(file); });
}

std::string samples_of(const Bytes& file) {
  std::string text;
  const std::string failure = error_of([&] {
    for (const Tensor& tensor : read_samples(model_of(file))) text += print_constant(tensor) + " ";
  });
  return text.empty() ? failure : text;
}

/// The archive after `change` has seen each member whose name has this ending.
Bytes changed(const Bytes& file, std::string_view ending, const std::function<void(ZipMember&)>& change) {
  const ZipArchive archive(file);
  std::vector<ZipMember> members;
  for (const std::string& name : archive.names()) {
    members.push_back({name, archive.read(name)});
    if (name.ends_with(ending)) change(members.back());
  }
  return write_zip(members);
}

Bytes with_entry(const Bytes& file, std::string_view ending, const std::string& content) {
  return changed(file, ending, [&](ZipMember& member) { member.content = Bytes(content); });
}

Bytes with_text(const Bytes& file, std::string_view ending, std::string_view from, std::string_view to) {
  return changed(file, ending, [&](ZipMember& member) {
    std::string text(member.content.text());
    REQUIRE(text.find(from) != std::string::npos);
    for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
      text.replace(at, from.size(), to);
    }
    member.content = Bytes(text);
  });
}

Bytes with_json(const std::string& name, std::string_view from, std::string_view to) {
  return with_text(fixture(name), "model.json", from, to);
}

Bytes with_pickle(const std::function<void(ZipMember&)>& change) {
  return changed(fixture("autocast"), "model.pt",
                 [&](ZipMember& samples) { samples.content = changed(samples.content, "data.pkl", change); });
}

TEST_CASE("pt2: weights are read from any view of any storage, in each layout of the archive") {
  for (const char* name : {"weights", "zipped_again", "layout_2_8", "layout_2_7"}) {
    CHECK(printed_model(fixture(name)) == R"((x: f32[2])
  v1 = f32[3,2]{0.0, 3.0, 1.0, 4.0, 2.0, 5.0}
  v2 = f32[3]{4.0, 5.0, 6.0}
  v3 = f32[5]{1.0, 3.0, 5.0, 7.0, 9.0}
  v4 = i8[2,2]{1, 2, 1, 2}
  v5 = f32[1,2,1,2]{0.0, 1.0, 2.0, 3.0}
  v6 = bool[2]{true, false}
  v7 = f32[0,2]{}
  v8 = bf16[]{1.5}
-> x, v1, v2, v3, v4, v5, v6, v7, v8)");
    CHECK(samples_of(fixture(name)) == "f32[2]{1.0, 2.0} ");
  }
}

TEST_CASE("pt2: row-major weights stay in the file, and PyTorch's strides are kept aside") {
  const Bytes file = fixture("weights");
  const ExportedModel model = model_of(file);
  const auto output = [&](std::size_t i) { return model.graph.value_of(model.graph.outputs()[i]); };
  const std::byte* data = model.graph.constant(output(2))->bytes().data();
  CHECK((data > file.data() && data < file.data() + file.size()));
  CHECK(model.layouts.offsets.get(output(2)) == 4);
  CHECK(model.layouts.strides.get(output(1)) == Shape{1, 3});
}

TEST_CASE("pt2: arguments bind by name, and results keep their places") {
  CHECK(printed_model(fixture("arguments")) == R"((x: f32[2,3])
  v1 = i64[1]{0}
  v2 = aten.add.Tensor(x, -0.0, alpha: 2): f32[2,3]
  v3 = aten.dropout_(v2, 0.5, train: false)
  v4 = aten.clamp(v3, min: -inf, max: nan): f32[2,3]
  v5 = aten.slice.Tensor(v4, start: 1, end: 9223372036854775807): f32[1,3]
  v6 = aten.to.dtype(v5, f16): f16[1,3]
  v7, v8 = aten.split.Tensor(x, 1): (f32[1,3], f32[1,3])
  v9 = aten.zeros([2,3]): f32[2,3]
  v10 = aten.add.Tensor__out(x, x, out: v9)
  v11, v12 = aten.max.dim(x, 1): (f32[2], i64[2])
  v13 = aten.t(x): f32[3,2]
  v14 = aten.contiguous(v13): f32[3,2]
  v15 = aten.lift_fresh_copy(v1): i64[1]
  v16 = aten.detach(v15): i64[1]
  v17 = aten.index.Tensor(x, [none, v16]): f32[2,1]
-> v6, v7, v12, v10, v14, v17)");
}

TEST_CASE("pt2: a node knows its module and the user's line") {
  const std::string trace = R"("stack_trace": "File \"C:\\me\\net.py\", line 12, in forward\n  self.head(x)\n  )"
                            R"(File \"/env/site-packages/torch/nn/modules/dropout.py\", line 7, in forward", "old": )";
  const ExportedModel model = model_of(with_json("arguments", R"("stack_trace": )", trace));
  check_contains(print_graph(model.graph, {.origins = true}),
                 R"(@("aten.dropout_", "dropout_", "head.0", "net.py:12"))");
}

TEST_CASE("pt2: nested inputs and outputs are flattened, without their scalars") {
  CHECK(printed_model(fixture("nested")) ==
        R"((pair_0: f32[2], pair_1: f32[2], input: f32[2,2], table_b: f32[2], table_a: i64[])
  v1 = aten.add.Tensor(pair_0, pair_1): f32[2]
  v2 = aten.add.Tensor(v1, table_b): f32[2]
  v3 = aten.mul.Tensor(input, 0.5): f32[2,2]
-> v2, v3, table_a)");
  CHECK(samples_of(fixture("nested")) ==
        "f32[2]{2.0, 3.0} f32[2]{6.0, 7.0} f32[2,2]{4.0, 6.0, 5.0, 7.0} f32[2]{1.0, 3.0} i64[]{7} ");
  CHECK(model_of(with_json("nested", R"("factor", "input")", R"("factor", "Image")")).graph.inputs()[2].name ==
        "Image");
}

TEST_CASE("pt2: a buffer that is written through a view, inside no_grad, becomes state") {
  CHECK(printed_model(fixture("mutation")) == R"((x: f32[2], history: f32[2,2] = {1.0, 2.0, 3.0, 4.0})
  v1 = f32[2]{5.0, 6.0}
  v2 = aten.select.int(history, 0, index: 1): f32[2]
  v3 = aten.add_.Tensor(v2, x)
  v4 = aten.mul.Tensor(x, v1): f32[2]
  v5 = aten.mul_.Tensor(x, 2)
  v6 = aten.add_.Tensor(v4, 1)
-> v6)");
  CHECK(samples_of(fixture("mutation")) == "f32[2]{1.0, 2.0} f32[2,2]{1.0, 2.0, 3.0, 4.0} ");
  check_contains(pt2_error(fixture("shared_state")), "`part`: it shares its memory with `whole`");
}

TEST_CASE("pt2: the mutation outputs of a decomposed export become updates") {
  const std::string text = printed_model(fixture("mutation_decomposed"));
  check_contains(text, "(x: f32[2], history: f32[2,2] = {1.0, 2.0, 3.0, 4.0})");
  check_contains(text, "v3 = aten.select_scatter(history, v2, 0, index: 1)");
  check_contains(text, "-> history = v3, x = v4, v7");
}

TEST_CASE("pt2: autocast is inlined only when it is off") {
  check_contains(printed_model(fixture("autocast")), "v1 = aten.add.Tensor(inputs_0, 1): f32[2]\n-> v1");
  check_contains(pt2_error(with_json("autocast", R"("as_bool": false)", R"("as_bool": true)")), "torch.autocast");
}

TEST_CASE("pt2: one tensor given for two inputs draws a warning") {
  const ExportedModel model = model_of(fixture("repeated_sample"));
  REQUIRE(model.notes.warnings.size() == 1);
  check_contains(model.notes.warnings[0].render(), "m.pt2: warning: `inputs_0` and `inputs_1` were one tensor");
  CHECK(model_of(with_entry(fixture("repeated_sample"), "model.pt", "")).notes.warnings.empty());
}

TEST_CASE("pt2: each unknown op is listed once") {
  const Bytes file = with_text(with_json("nested", "aten.add.", "aten.ad."), "model.json", "aten.mul.Tensor", "my.op");
  CHECK(pt2_error(with_text(file, "model.json", "File ", "")) ==
        "m.pt2: error: the model uses 2 unknown ops\n"
        "  note: aten.ad.Tensor; did you mean `aten.add.Tensor`?\n"
        "  note: my.op\n"
        "  help: try saving the result of run_decompositions(), or declare them in a pattern file and pass that with "
        "--rules\n");
  check_contains(pt2_error(file), "note: my.op (make_fixtures.py:");
  check_contains(pt2_error(with_json("nested", "aten.mul.Tensor", "const")), "an unknown op, `const`");
}

TEST_CASE("pt2: an item is a tensor, and Python values that only serve assertions are dropped") {
  const std::string printed = printed_model(fixture("python_values"));
  for (const char* op : {"aten.index.Tensor(", "aten.item(", "aten.mul.Tensor(", "aten.gt.Tensor("})
    check_contains(printed, op);
  check_contains(pt2_error(with_json("python_values", "aten.item.default", "aten.other.default")),
                 "is a Python value that is only known at run time");
  const Bytes sum = with_json("python_values", "aten.gt.Scalar", "aten.add.Scalar");
  check_contains(printed_model(sum), "aten.add.Tensor(");
  const Bytes clamped = with_json("python_values", "aten.gt.Scalar", "aten.clamp.default");
  check_contains(error_of([&] { (void)read_pt2(clamped, "m.pt2", declared_ops(), {.state = {"gain"}}); }),
                 "it needs a fixed number");
}

TEST_CASE("pt2: the branches of a cond become regions") {
  const ExportedModel model = model_of(fixture("cond"));
  const std::vector<const Graph*> graphs = with_all_regions(model.graph);
  REQUIRE(graphs.size() == 3);
  check_contains(print_graph(*graphs[1]), "aten.neg(x0)");
  check_contains(print_graph(*graphs[2]), "aten.abs(x0)");
  check_contains(pt2_error(with_json("cond", "higher_order.cond", "higher_order.other")), "is not supported");
}

ExportedModel sized(const Bytes& file, std::map<std::string, std::int64_t> sizes) {
  static Library library;
  return read_pt2(file, "m.pt2", library.ops(), {.sizes = std::move(sizes)});
}

TEST_CASE("pt2: symbolic sizes are those of the example, unless others are chosen") {
  using Sizes = std::map<std::string, std::int64_t>;
  const ExportedModel example = sized(fixture("sizes"), {});
  CHECK(example.notes.sizes == Sizes{{"x.0", 3}, {"x.1", 4}, {"longer.0", 4}, {"times", 5}});
  check_contains(example.notes.notices.at(0), "longer.0=4, times=5, x.0=3, x.1=4");

  const ExportedModel chosen = sized(fixture("sizes"), {{"longer.0", 5}, {"x.1", 4}, {"times", 7}, {"unknown", 1}});
  CHECK(to_string(chosen.graph.input_types()) == "f32[4,4], f32[5]");
  CHECK(chosen.notes.notices.empty());
  CHECK(chosen.notes.warnings.empty());
  check_contains(print_graph(chosen.graph), "aten.view(x, [8,2])");
  check_contains(print_constant(read_samples(chosen).front()), "10.0, 11.0, 0.0, 1.0, 2.0, 3.0}");
}

TEST_CASE("pt2: sizes that the export excludes are refused") {
  const auto refusal = [](const std::map<std::string, std::int64_t>& sizes, const Bytes& file = fixture("sizes")) {
    return error_of([&] { sized(file, sizes); });
  };
  check_contains(refusal({{"x.0", 2}}), "`x.0` can't be 2: the export needs it to be at least 3");
  check_contains(refusal({{"longer.0", 8}}), "at most 7");
  check_contains(refusal({{"x.1", 0}}), "at least 2");
  check_contains(refusal({{"x.1", 5}}), "a multiple of 2");
  check_contains(refusal({{"x.0", 4}, {"longer.0", 4}}), "ties it to `x.0`, which makes it 5");
  const auto guarded = [](const std::string& guard) {
    return with_json("sizes", R"("guards_code": [)", R"("guards_code": [")" + guard + R"("], "others": [)");
  };
  CHECK(refusal({{"x.0", 5}}, guarded("L['x'].size()[0] % 2 == 1")) == "no error");
  check_contains(refusal({{"x.0", 4}}, guarded("L['x'].size()[0] % 2 == 1")), "since it assumes `L['x'].size()[0] % 2");
  check_contains(sized(guarded("f(L['x'])"), {{"x.0", 4}}).notes.warnings.at(0).message, "was not checked");
}

TEST_CASE("pt2: formulas are evaluated as Python does") {
  const auto value = [](const std::string& text) {
    return to_string(pt2::evaluate_expression(
        text, [](const std::string& name) { return name == "s0" || name == "pair_0.1" ? Attr(7) : Attr(); }));
  };
  CHECK(value("FloorDiv(Add(Symbol('s0', positive=True, integer=True), Integer(-10)), Integer(2))") == "-2");
  CHECK(value("PythonMod(Integer(-7), Integer(3))") == "2");
  CHECK(value("TruncToInt(Mul(Float('1.5', precision=53), ToFloat(Symbol('s0'))))") == "10");
  CHECK(
      value(
          "Piecewise(ExprCondPair(Integer(1), LessThan(Symbol('s0'), Integer(6))), ExprCondPair(Integer(2), true))") ==
      "2");
  CHECK(value("Max(Integer(1), CeilToInt(IntTrueDiv(Symbol('s0'), Integer(2))), Integer(3))") == "4");
  CHECK(value("1 + 2*L['pair'][0].size()[1] // 3 - -2**2") == "9");
  CHECK(value("not 1 < 0 and (3 if math.floor(2.5) == 2 else 4) == torch.sym_max(1, 3)") == "true");
  CHECK(value("IsNonOverlappingAndDenseIndicator(2, 1, 8, 1, 5, 2)") == "1");
  CHECK(value("IsNonOverlappingAndDenseIndicator(2, 8, 16, 1)") == "0");
  CHECK(value("1 == 1 or L['other'] > 0") == "true");
  for (const std::string& unknown : {"Symbol('u0')"s, "1 // 0"s, "Add(1"s, "f(1)"s, ""s, std::string(100'000, '(')})
    CHECK(value(unknown) == "none");
  check_contains(error_of([&] { value("4611686018427387904 * 2"); }), "overflows");
}

TEST_CASE("pt2: what can't be compiled is named") {
  check_contains(pt2_error(fixture("data_dependent")), "its size depends on the data");
  check_contains(pt2_error(fixture("training")), "aten.batch_norm: the model was exported in training mode");
  check_contains(pt2_error(with_json("nested", R"("dtype": 5)", R"("dtype": 29)")), "float8_e4m3fn is not supported");
  check_contains(pt2_error(with_json("nested", R"("layout": 7)", R"("layout": 1)")), "sparse");
  check_contains(pt2_error(with_json("arguments", "_assert_tensor_metadata", "_print")), "it has no result");
  check_contains(pt2_error(with_json("arguments", R"("alpha")", R"("beta")")), "has no parameter `beta`");
}

TEST_CASE("pt2: weights that can't be read are named") {
  const Bytes file = fixture("mutation");
  const auto with_index = [&](std::string_view from, std::string_view to) {
    return pt2_error(with_text(file, "weights_config.json", from, to));
  };
  check_contains(pt2_error(with_entry(file, "weight_0", "")), "the weight `history`: it has no data");
  check_contains(pt2_error(with_entry(file, "weight_0", "1234")), "reaches outside its 4 bytes");
  check_contains(with_index(R"("gain")", R"("other")"), "the weight `gain`: it is missing");
  check_contains(with_index(R"("use_pickle": false)", R"("use_pickle": true)"), "pickled tensor subclass");
  check_contains(with_index(R"("dtype": 7)", R"("dtype": 4)"), "stored as i32[2,2], but the graph takes f32[2,2]");
  Bytes huge = file;
  for (const char* entry : {"model.json", "weights_config.json"}) {
    huge = with_text(huge, entry, R"("sizes": [{"as_int": 2},)", R"("sizes": [{"as_int": 1000000000},)");
  }
  check_contains(pt2_error(huge), "takes the weights past the limit");
}

TEST_CASE("pt2: other files are told apart") {
  check_contains(pt2_error(read_file("tests/fixtures/pt2/checkpoint.pt")),
                 "m.pt2: error: this is a torch.save checkpoint, not an archive from torch.export.save\n  help: ");
  check_contains(pt2_error(write_zip({{"m/data.pkl", {}}, {"m/constants.pkl", {}}})), "TorchScript");
  check_contains(pt2_error(Bytes("\x08\x08\x12\x07pytorch")), "ONNX");
  check_contains(pt2_error(Bytes("\x1C\0\0\0TFL3"s)), "TensorFlow Lite");
  check_contains(pt2_error(Bytes("version https://git-lfs.github.com/spec/v1")), "git lfs pull");
  check_contains(pt2_error(Bytes("hello")), "this is not an archive from torch.export.save");
  check_contains(pt2_error(Bytes()), "the file is empty");
}

TEST_CASE("pt2: damaged, incomplete and newer archives are diagnosed") {
  const Bytes file = fixture("nested");
  const auto with_program_at = [&](const std::string& path) {
    return pt2_error(changed(file, "model.json", [&](ZipMember& member) { member.name = "nested/" + path; }));
  };
  check_contains(pt2_error(file.slice(0, file.size() / 2)), "the file is cut short");
  check_contains(with_program_at("extra/other"), "as happens when torch.export.save fails");
  check_contains(with_program_at("data/aotinductor/model/a.so"), "AOTInductor");
  check_contains(pt2_error(with_entry(file, "byteorder", "big")), "big-endian");
  check_contains(pt2_error(with_entry(file, "archive_version", "1")), "the archive has version 1");
  check_contains(pt2_error(with_json("nested", R"("major": 8)", R"("major": 9)")), "schema version 9, which is newer");
  check_contains(pt2_error(with_json("layout_2_8", R"("major": 8)", R"("major": 5)")), "from PyTorch 2.");
  check_contains(pt2_error(with_entry(file, "model.json", std::string(100'000, '['))), "as JSON");
  check_contains(pt2_error(with_json("nested", R"("nodes")", R"("modes")")), "damaged: `nodes` is missing");
  CHECK(pt2_error(with_json("nested", R"("minor": )", R"("later": 1, "minor": 9)")) == "no error");
}

TEST_CASE("pt2: example inputs that can't be read don't fail the model") {
  const auto with_samples = [](const std::string& pickle) {
    const Bytes file = with_pickle([&](ZipMember& member) { member.content = Bytes(pickle); });
    CHECK(pt2_error(file) == "no error");
    return samples_of(file);
  };
  check_contains(samples_of(with_entry(fixture("autocast"), "model.pt", "")), "example inputs: the archive has none");
  check_contains(with_samples("\x80\2cmine\nPoint\n)R."), "holds a Python `mine.Point` in place of a plain tensor");
  check_contains(with_samples("]q\0h\0a."s), "the pickle holds itself");
  check_contains(with_samples(")."), "they hold 0 tensors, but the model takes 1");
  check_contains(with_samples("R."), "the pickle is damaged");
  check_contains(with_samples("i"), "unsupported opcode 0x69");
}

TEST_CASE("pt2: a pickle that is cut anywhere is diagnosed") {
  std::size_t size = 0;
  with_pickle([&](ZipMember& member) { size = member.content.size(); });
  REQUIRE(size > 100);
  while (size-- > 0) {
    const Bytes file = with_pickle([&](ZipMember& member) { member.content = member.content.slice(0, size); });
    check_contains(samples_of(file), "the pickle is cut short");
  }
}

}  // namespace
}  // namespace rewrite::testing
