// The shipped rules are read on demand, which must come to the same as reading them at once.
#include "patterns/library.hpp"

#include <algorithm>

#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/support/os/temporary_folder.hpp"
#include "ir/support/words.hpp"
#include "ir/text/parse.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

TEST_CASE("library: the heads of each shipped file are those of its declarations") {
  for (const SourceFile& file : shipped_rule_files()) {
    INFO(file.name);
    Declarations whole;
    Declarations heads;
    (void)parse_file(file, whole, {}, ReadScope::Whole);
    (void)parse_file(file, heads, {}, ReadScope::Heads);
    CHECK(heads.errors.empty());
    CHECK(heads.ops.size() == whole.ops.size());
    CHECK(heads.functions.size() == whole.functions.size());
    CHECK(heads.rules.size() == whole.rules.size());
    CHECK(heads.tests.size() == whole.tests.size());
  }
}

TEST_CASE("library: the shipped files give the same ops and roots when read at once, and no names clash") {
  const Library on_demand;
  const SourceFile& shipped =
      *std::ranges::find(shipped_rule_files(), "patterns/rules/features.rules", &SourceFile::name);
  const TemporaryFolder folder;
  make_folder(folder / "patterns/rules");
  write_file(folder / shipped.name, std::vector{Bytes(std::string(shipped.text))});
  const Library at_once({folder / shipped.name});

  const auto outline = [](const Library& library) {
    std::vector<std::string> lines;
    for (const Rule* rule : library.rule_outlines()) {
      if (!rule->is_claim)
        lines.push_back(rule->body.name + ": " + joined(rule->roots, [](const OpDef* op) { return op->name; }));
    }
    for (const OpDef* op : library.ops().all()) lines.push_back(op->signature() + (op->returns_list ? "[]" : ""));
    return lines;
  };
  CHECK(at_once.rule_outlines().front()->body.unread == nullptr);
  CHECK(outline(on_demand) == outline(at_once));
}

TEST_CASE("library: a body is read when its op is first used, and all are when the rules are listed") {
  Library library;
  const auto unread = [&] {
    return std::ranges::count_if(library.rule_outlines(),
                                 [](const Rule* rule) { return rule->body.unread != nullptr; });
  };
  const auto at_first = unread();
  const Graph graph = parse_graph("(x: f32[2,3]) -> aten.t(x)", library.ops());
  CHECK(to_string(graph.type(graph.value_of(graph.outputs().front()))) == "f32[3,2]");
  CHECK(unread() < at_first);
  CHECK(unread() > at_first / 2);
  CHECK(error_of([&] { (void)library.rules(); }) == "no error");
  CHECK(unread() == 0);
}

TEST_CASE("library: each of the rule heads has a root with its parameters") {
  const Library library;
  const auto relu = [](const Rule* rule) { return rule->root->name == "aten.relu"; };
  REQUIRE(std::ranges::none_of(library.rule_heads(), [](const Rule* rule) { return rule->root == nullptr; }));
  CHECK((*std::ranges::find_if(library.rule_heads(), relu))->root->params.size() == 1);
}

TEST_CASE("library: a function of the user's doesn't hide one from shipped rules that were still unread") {
  Library library;
  library.load_text("own.rules", "fn in_shape(x: tensor, shape: int[]) = x");
  const Graph graph = parse_graph("(x: f32[2,3]) -> aten.flatten.using_ints(x)", library.ops());
  CHECK(to_string(graph.type(graph.value_of(graph.outputs().front()))) == "f32[6]");
}

TEST_CASE("library: types that a definition takes from a constant are not reused for another") {
  Library library;
  library.load_text("own.rules", "op demo.head(x: tensor, count: tensor) = slice(x, 0, 0, item(count))");
  const Graph graph = parse_graph("(x: f32[8]) -> demo.head(x, i64[]{2}), demo.head(x, i64[]{5})", library.ops());
  CHECK(graph.type(graph.value_of(graph.outputs()[0])).size() == 2);
  CHECK(graph.type(graph.value_of(graph.outputs()[1])).size() == 5);
}

}  // namespace
}  // namespace rewrite::testing
