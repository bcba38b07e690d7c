#include "serialize/rwb/rwb.hpp"

#include <cstring>

#include "ir/support/os/file.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "ir/text/signature.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

std::string written(const Program& program) {
  std::string file;
  for (const Bytes& part : write_rwb(program)) file += part.text();
  return file;
}

std::string rwb_error(const std::string& file) {
  OpTable ops;
  return error_of([&] { (void)read_rwb(Bytes(file), "p.rwb", ops); });
}

std::string first_version() { return std::string(read_file("tests/fixtures/version_1/program.rwb").text()); }

void declare_demo(OpTable& ops, std::string_view params) {
  const SourceFile file{"params", params};
  Lexer lexer(file);
  ops.declare({.name = "demo.op", .vocabulary = Vocabulary::Framework, .params = parse_params(lexer)});
}

template <typename T>
T field_at(const std::string& file, std::size_t offset) {
  T value;
  std::memcpy(&value, file.data() + offset, sizeof(T));
  return value;
}

TEST_CASE("rwb: a file of version 1 opens, and a program survives being written") {
  OpTable ops;
  const Bytes text = read_file("tests/fixtures/version_1/program.rir");
  const std::string file = written(parse_program({"version_1.rir", text.text()}, ops));
  CHECK(print_program(read_rwb(Bytes(first_version()), "p.rwb", ops)) == text.text());
  CHECK(print_program(read_rwb(Bytes(file), "p.rwb", ops)) == text.text());
  CHECK(written(read_rwb(Bytes(file), "p.rwb", ops)) == file);
  CHECK(print_program(read_rwb(Bytes("x" + file).slice(1, file.size()), "p.rwb", ops)) == text.text());
}

TEST_CASE("rwb: constants are stored once and never copied") {
  OpTable ops;
  const Tensor weight = tensor_of("f32[1000]{random 1}");
  Program program;
  program.main.add_output(program.main.add_constant(weight));
  program.main.add_output(program.main.add_constant(weight));
  CHECK(write_rwb(program).back().data() == weight.bytes().data());

  const Bytes file(written(program));
  CHECK(file.size() < 2 * weight.bytes().size());
  const Graph graph = read_rwb(file, "p.rwb", ops).main;
  const Tensor& read = *graph.constant(graph.value_of(graph.outputs().back()));
  CHECK(read == weight);
  CHECK(read.bytes().data() == file.data() + file.size() - weight.bytes().size());
  CHECK((read.bytes().data() - file.data()) % 64 == 0);
}

TEST_CASE("rwb: payloads, compile specs and the names of rules are kept") {
  OpTable ops;
  Program program;
  program.main.set_provenance({}, Symbol("some_rule"));
  program.main.add_output(program.main.apply(builtin_op("iota"), {3}));
  program.delegates.push_back({"Backend", graph_of("(x: f32[]) -> x"), Bytes("code"), {{"key", "value"}}});
  const Program read = read_rwb(Bytes(written(program)), "p.rwb", ops);
  CHECK(read.main.rule(NodeId{0}).text() == "some_rule");
  CHECK(read.delegates.at(0).payload.text() == "code");
  CHECK(read.delegates.at(0).compile_specs.at(0).value == "value");
}

TEST_CASE("rwb: an op may gain and reorder parameters") {
  OpTable earlier;
  declare_demo(earlier, "(x: tensor, mode: string)");
  const std::string file = written({parse_graph(R"((x: f32[2]) -> demo.op_(x, "fast"))", earlier)});
  OpTable later;
  declare_demo(later, "(x: tensor, gain: float = 2.0, mode: string)");
  const Graph graph = read_rwb(Bytes(file), "p.rwb", later).main;
  CHECK(to_string(graph.arguments(NodeId{1})) == R"([%0,2.0,"fast"])");
  check_contains(rwb_error(file), "p.rwb: error: there is no op `demo.op_`");
}

TEST_CASE("rwb: a newer version and a foreign file are diagnosed") {
  std::string file = first_version();
  const std::size_t root = 4 + field_at<std::uint32_t>(file, 4);
  const std::size_t vtable = root - field_at<std::int32_t>(file, root);
  file[root + field_at<std::uint16_t>(file, vtable + 4)] = 3;
  check_contains(rwb_error(file), "this is .rwb format version 3, but this release reads only up to version 2");
  check_contains(rwb_error("graph () -> ()"), "this is not an .rwb file");
  CHECK(is_rwb(Bytes(file)));
  CHECK(!is_rwb(Bytes()));
}

TEST_CASE("rwb: every truncation is diagnosed, and no changed byte gets past the checks") {
  OpTable ops;
  const std::string whole = first_version();
  for (std::size_t i = 0; i < whole.size(); ++i) {
    CHECK(error_of([&] { (void)read_rwb(Bytes(whole.substr(0, i)), "p.rwb", ops); }) != "no error");
    std::string changed = whole;
    changed[i] ^= 0x44;
    std::optional<Program> program;
    error_of([&] { program = read_rwb(Bytes(changed), "p.rwb", ops); });
    if (program) CHECK_NOTHROW(verify(*program));
  }
}

}  // namespace
}  // namespace rewrite::testing
