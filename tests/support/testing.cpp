#include "tests/support/testing.hpp"

#include <random>

#include "ir/support/os/file.hpp"
#include "ir/support/os/native_path.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/text/parse.hpp"

namespace rewrite::testing {

Graph graph_of(std::string_view text) {
  static OpTable ops;
  Graph graph = parse_graph(text, ops);
  verify(graph);
  return graph;
}

Tensor tensor_of(std::string_view text) {
  const Graph graph = graph_of("() -> " + std::string(text));
  return *graph.constant(graph.value_of(graph.outputs().front()));
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& failure) {
    return failure.what();
  }
  return "no error";
}

void check_contains(std::string_view text, std::string_view part) {
  INFO("looking for: ", part, "\nin: ", text);
  CHECK(text.find(part) != std::string_view::npos);
}

ScratchFolder::ScratchFolder()
    : path_(real_path_of(os::text_of(std::filesystem::temp_directory_path())) +
            fmt::format("/rewrite test é {:08x}", std::random_device()())) {
  REQUIRE(std::filesystem::create_directory(os::native(path_)));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(os::native(path_), ignored);
}

std::string ScratchFolder::write(std::string_view name, std::string content) const {
  write_file(*this / name, std::move(content));
  return *this / name;
}

}  // namespace rewrite::testing
