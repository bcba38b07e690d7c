// The definitions of PyTorch's ops, against what PyTorch itself gave. scripts/record_pytorch.py makes the recording.
#include <set>

#include "ir/compare.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "ir/support/file.hpp"
#include "ir/text/parse.hpp"
#include "patterns/test_runner.hpp"
#include "tests/support/testing.hpp"

namespace rewrite {
namespace {

struct Recorded {
  std::string place;
  Graph given;
  std::vector<Tensor> results;
};

std::vector<Recorded> read_recording(Library& library) {
  const std::string path = "patterns/rules/import/pytorch.recorded";
  const Bytes contents = read_file(path);
  const SourceFile file{path, contents.text()};
  Lexer lexer(file);
  std::vector<Recorded> recording;
  while (!lexer.at_end()) {
    std::string place = lexer.expect("given").span.place();
    Graph given = parse_graph(lexer, library.ops());
    lexer.expect("gives");
    recording.push_back({std::move(place), std::move(given), evaluate(parse_graph(lexer, library.ops()), {})});
  }
  return recording;
}

TEST_CASE("recorded: each definition gives PyTorch's results") {
  Library library;
  for (const Recorded& entry : read_recording(library)) {
    INFO(entry.place);
    const std::vector<Tensor> results = evaluate(entry.given, test_inputs(entry.given, 0));
    REQUIRE(results.size() == entry.results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::optional<std::string> found = difference(results[i], entry.results[i]);
      CHECK_MESSAGE(!found, "result ", i, ": ", found.value_or(""));
    }
  }
}

TEST_CASE("recorded: every PyTorch op with a definition is in the recording") {
  Library library;
  std::set<const OpDef*> recorded;
  for (const Recorded& entry : read_recording(library)) {
    for (const NodeId node : topological_order(entry.given)) recorded.insert(&entry.given.op(node));
  }
  for (const OpDef* op : library.ops().all()) {
    if (op->vocabulary != Vocabulary::Framework || !op->expand) continue;
    CHECK_MESSAGE(recorded.contains(op), op->name, " is missing; give it an example and run scripts/record_pytorch.py");
  }
}

}  // namespace
}  // namespace rewrite
