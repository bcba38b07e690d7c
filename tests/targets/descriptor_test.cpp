// Descriptors: how a target is found and put together, and what its limits say.
#include "ir/op_table.hpp"
#include "tests/support/compiling.hpp"

namespace rewrite::testing {
namespace {

std::string features_of(const Target& target) {
  std::string names;
  for (const std::string& name : target.capabilities.features) names += (names.empty() ? "" : " ") + name;
  return names;
}

std::string spec_of(const Target& target, std::string_view key) {
  std::string values;
  for (const CompileSpec& spec : target.specs) values += spec.key == key ? spec.value : "";
  return values;
}

/// What the target says of the node that makes the graph's first output.
std::string objection(const Target& target, std::string_view text, bool soft = false) {
  Graph graph = graph_of(text);
  const NodeId node = graph.producer(graph.value_of(graph.outputs().front()));
  const std::optional<Rejection> why = soft ? target.broken_soft_limit(graph, node) : target.broken_limit(graph, node);
  return why ? fmt::format("{}: {}", why->span.place(), why->reason) : "none";
}

std::string mistakes_in_descriptor(const std::string& text) {
  return error_of([&] { Toolchain().add_target(text); });
}

std::string failure_to_find(const std::string& name) {
  return error_of([&] { Toolchain::shipped().target(name); });
}

TEST_CASE("descriptor: every shipped one loads, in each of its variants") {
  Toolchain& tools = Toolchain::shipped();
  for (const Descriptor& descriptor : tools.catalog.descriptors()) {
    if (descriptor.name.starts_with('+')) continue;
    CHECK(!tools.target(descriptor.name).about.empty());
    for (const std::int64_t variant : descriptor.variants) {
      const std::string name = fmt::format("{}-{}", descriptor.name, variant);
      CHECK(tools.target(name).name == name);
      CHECK(spec_of(tools.target(name), "target") == name);
    }
  }
  CHECK(tools.target("ETHOS-U55").name == "ethos-u55-128");
  CHECK(tools.target("Ethos-U65-512").text_setting("accelerator") == "ethos-u65-512");
  check_contains(failure_to_find("ethos-u65-128"), "there is no target `ethos-u65-128`");
  check_contains(failure_to_find("exynos-e995"), "did you mean `exynos-e9955`?");
  check_contains(failure_to_find("+int"), "there is no target");
}

TEST_CASE("descriptor: a TOSA string is read in any case and order") {
  Toolchain& tools = Toolchain::shipped();
  for (const char* name : {"TOSA-1.0+INT+int16", "tosa-1.0+INT16+int", "Tosa-1.0.0+int+int+Int16"}) {
    CHECK(features_of(tools.target(name)) == "int int16 tosa");
    CHECK(spec_of(tools.target(name), "tosa_spec") == "TOSA-1.0+INT+int16");
  }
  CHECK(tools.target("TOSA-1.0+INT").is_integer_only());
  CHECK(!tools.target("TOSA-1.0+INT+FP").is_integer_only());

  std::vector<std::string> notes;
  CHECK(tools.catalog.find("TOSA-0.80.0+MI", &notes).name == "TOSA-1.0+FP");
  CHECK(notes == std::vector<std::string>{"TOSA-0.80.0+MI is taken as TOSA-1.0+FP: TOSA 1.0 is written"});
  CHECK(tools.target("tosa-0.80+bi+u55").name == "TOSA-1.0+INT+u55");

  check_contains(failure_to_find("TOSA-2.0+INT"), "only 1.0 is written");
  check_contains(failure_to_find("TOSA-1.0"), "add +INT or +FP");
  check_contains(failure_to_find("TOSA-1.0+bf16"), "add +INT or +FP");
  check_contains(failure_to_find("TOSA-1.0+MI"), "the unknown word `mi`");
  check_contains(failure_to_find("TOSA-1.0+INT+"), "the words are");
}

TEST_CASE("descriptor: features, ops and limits add up, and other lines override") {
  Toolchain tools;
  const Target& target = tools.target(tools.add_target(R"(
    target "base":
      about "old"  backend "Base"  features a, b  accepts add  set size = 1  set chip = "base-{variant}"
      spec "chip" "{chip}"  spec "size" "none"  variants 1, 2 default 2
      limit add: a.rank == 1 "vectors"
    target "left" extends "base":  accepts mul  notice "once"
    target "right" extends "left":  features c  lacks a
    target "both" extends "left", "right":
      about "new"  set size = 8  spec "size" "{size} lanes")"));
  CHECK(target.name == "both");
  CHECK(target.about == "new");
  CHECK(target.backend == "Base");
  CHECK(features_of(target) == "accepts add accepts mul b c");
  CHECK(spec_of(target, "chip") == "base-2");
  CHECK(spec_of(target, "size") == "8 lanes");
  CHECK(target.notices.size() == 1);
  CHECK(target.limits().size() == 1);
  for (const char* op : {"add", "mul", "sub", "tosa.add"})
    CHECK(target.speaks(builtin_op(op)) == (op == std::string("add") || op == std::string("mul")));
}

TEST_CASE("descriptor: a parent may be any name that finds a target") {
  Toolchain tools;
  const Target& board = tools.target(tools.add_target(R"(target "board" extends "ethos-u55-64": about "ours")"));
  CHECK(board.text_setting("accelerator") == "ethos-u55-64");
  const Target& subset =
      tools.target(tools.add_target(R"(target "subset" extends "TOSA-1.0+INT+int16": features own)"));
  CHECK(features_of(subset) == "int int16 own tosa");
  CHECK(spec_of(subset, "tosa_spec") == "TOSA-1.0+INT+int16");
  CHECK(tools.target(tools.add_target(R"(target "vgf" extends "vgf": lacks bf16)")).backend == "VgfBackend");
}

TEST_CASE("descriptor: a broken limit gives its line, its reason and the values") {
  Toolchain tools;
  const Target& target = tools.target(tools.add_target(R"(target "t":
    set widest = 4
    limit any: dtype != f16 && rank <= 2 "small floats"
    limit repeat: all(n <= setting("widest", 0) for n in times) "few copies"
    limit sum, amax: result.size > 1 "no scalars"
    soft limit view: x.size < 6 "slow"
    limit neg: x.shape[1] > 0 "a mistake")"));
  CHECK(objection(target, "(x: f32[2,3]) -> repeat(x, [4,1])") == "none");
  CHECK(objection(target, "(x: f32[2,3]) -> repeat(x, [1,5])") == "my.target:4: few copies (times = [1,5])");
  CHECK(objection(target, "(x: f32[2,3]) -> amax(x, [0,1])") == "my.target:5: no scalars (result = f32[1,1])");
  CHECK(objection(target, "(x: f32[2,3]) -> cast(x, f16)") == "my.target:3: small floats (dtype = f16, rank = 2)");
  CHECK(objection(target, "(x: f32[1,2,3]) -> view(x, [6])") == "my.target:3: small floats (dtype = f32, rank = 3)");
  CHECK(objection(target, "(x: f32[2,3]) -> view(x, [6])") == "none");
  CHECK(objection(target, "(x: f32[2,3]) -> view(x, [6])", true) == "my.target:6: slow (x = f32[2,3])");
  check_contains(error_of([&] { objection(target, "(x: f32[2]) -> neg(x)"); }),
                 "my.target:7:16: error: a list of 1 has no item 1");
}

TEST_CASE("descriptor: each kind of mistake has its message") {
  CHECK(mistakes_in_descriptor("target \"t\":\n  accepts add, cnov") ==
        "my.target:2:16: error: there is no op `cnov`\n"
        "      accepts add, cnov\n"
        "                   ^~~~\n"
        "  help: did you mean `conv`?\n");
  for (const auto& [text, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"rule r: neg(x) => x", "this file has no `target` block"},
           {"target t:", "the target's name in quotes"},
           {R"(target "t": acepts add)", "did you mean `accepts`?"},
           {R"(target "t": vocabulary onnx)", "one of `core`, `tosa`"},
           {R"(target "t": variants 1, 2 default 3)", "not among the variants"},
           {R"(target "t": limit conv: max(strides) < 2 "why")", "did you mean `stride`?"},
           {R"(target "t": limit any: rank "why")", "must be bool"},
           {R"(target "t": limit any: rank < 2)", "the reason for the limit"},
           {R"(target "t": kernel aten.abs "aten::abs")", "ends in its overload"},
           {R"(target "t": kernel aten.abs "aten::abs.out" without dim)", "has no parameter `dim`"},
           {R"(target "t" extends "ethos-u56":)", "1:20: error: there is no target `ethos-u56`"},
           {R"(target "t" extends "TOSA-1.0":)", "1:20: error: `TOSA-1.0` names no profile"},
           {R"(target "a" extends "b": target "b" extends "a":)", "extends itself"},
       }) {
    check_contains(mistakes_in_descriptor(text), message);
  }
}

TEST_CASE("descriptor: a file gives its own last target, and not one that it imports") {
  const ScratchFolder folder;
  folder.write("base.target", R"(target "base": features imported)");
  const std::string path = folder.write("chip.target", R"(import "base.target"
    target "first":
    target "chip" extends "base":
    fn after() = 1)");
  Toolchain tools;
  CHECK(tools.target(path).name == "chip");
  CHECK(features_of(tools.target(path)) == "imported");
  check_contains(error_of([&] { tools.target(folder / "missing.target"); }), "missing.target");
}

}  // namespace
}  // namespace rewrite::testing
