#include "patterns/check/recording.hpp"

#include <algorithm>

#include "ir/eval/evaluate.hpp"
#include "ir/framework.hpp"
#include "ir/order.hpp"
#include "ir/text/parse.hpp"
#include "patterns/driver.hpp"
#include "patterns/tools/test_inputs.hpp"
#include "patterns/tools/test_runner.hpp"

namespace rewrite::check {
namespace {

constexpr std::int64_t kRecordingVersion = 1;

void compare_entry(const Rule& definition, const Recorded& entry, const Library& library) {
  Graph graph = entry.given;
  apply_rules(graph, RuleSet({&definition}), {library, {}});
  const std::vector<Tensor> results = evaluate(graph, test_inputs(graph, 0));
  if (results.size() != entry.results.size())
    throw error("there are {} results, not {}", results.size(), entry.results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (const std::optional<std::string> found = difference(results[i], entry.results[i]))
      throw error("in result {}, {}", i, *found);
  }
}

}  // namespace

bool Recorded::calls(const OpDef& op) const {
  for (NodeId node{0}; node < given.next_node(); ++node.index) {
    if (given.is_live(node) && &given.op(node) == &op) return true;
  }
  return false;
}

std::vector<Recorded> read_recording(const SourceFile& file, OpTable& ops) {
  Lexer lexer(file);
  lexer.accept_version(kRecordingVersion);
  std::vector<Recorded> recording;
  while (!lexer.at_end()) {
    const Span span = lexer.expect("given").span;
    try {
      Graph given = parse_graph(lexer, ops);
      lexer.expect("gives");
      recording.push_back({span, std::move(given), evaluate(parse_graph(lexer, ops), {})});
    } catch (const Error& failure) {
      throw failure.at(span).with_help("if the op has changed, record it again with the script that wrote this file");
    }
  }
  return recording;
}

std::optional<Diagnostic> compare_with_recording(const Rule& definition, const std::vector<Recorded>& recording,
                                                 const Library& library) {
  for (const Recorded& entry : recording) {
    try {
      if (entry.calls(*definition.root)) compare_entry(definition, entry, library);
    } catch (const Error& failure) {
      const Framework* framework = framework_of(*definition.root);
      const std::string_view judge = (framework != nullptr ? *framework : kPyTorch).judge;
      Diagnostic found = Diagnostic::at(
          definition.span(),
          fmt::format("`{}` doesn't give {}'s results: {}", definition.name.text(), judge, failure.message()));
      found.notes.push_back(fmt::format("the inputs and {}'s results are at {}", judge, entry.span.place()));
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace rewrite::check
