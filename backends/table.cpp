#include "backends/table.hpp"

#include <algorithm>
#include <array>

#include "backends/command/backend.hpp"
#include "backends/ethos_u/backend.hpp"
#include "backends/graph/backend.hpp"
#include "backends/tosa/backend.hpp"
#include "backends/vgf/backend.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/words.hpp"
#include "serialize/rwb/rwb.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {

std::span<const Backend* const> all_backends() {
  static const std::array table{
      &graph_backend(),    //
      &tosa_backend(),     //
      &ethos_u_backend(),  //
      &vgf_backend(),      //
      &command_backend(),  //
  };
  return table;
}

const Backend& backend_for(const Target& target) {
  const auto word_of = [](const Backend* backend) { return backend->about.payload; };
  const std::span<const Backend* const> backends = all_backends();
  const auto found = std::ranges::find(backends, target.payload.word, word_of);
  if (found == backends.end()) {
    throw error("expected one of `{}`, found `{}`", joined(backends, word_of, "`, `"), target.payload.word)
        .at(target.payload.span);
  }
  if ((*found)->about.format == Backend::GraphFormat::Tosa && target.vocabulary != TargetVocabulary::Tosa)
    throw error("this payload is made from TOSA, so it needs `vocabulary tosa`").at(target.payload.span);
  return **found;
}

void check_backend_options(const Target& target, const BackendOptions& options) {
  const Backend& backend = backend_for(target);
  for (const auto& [name, values] : options.values) {
    if (std::ranges::count(backend.about.options, std::string_view(name), &BackendOption::name) == 0)
      throw UsageError(fmt::format("--{} has no meaning for {}", name, target.name));
  }
  backend.check(target, options);
}

std::vector<std::string> early_cleanups(Graph& graph, const Target& target, const Capabilities& features) {
  std::vector<std::string> all;
  for (const Backend* backend : all_backends())
    std::ranges::move(backend->early_cleanups(graph, target, features), std::back_inserter(all));
  return all;
}

Graph kept_graph(const std::string& stem, const Bytes& payload, OpTable& ops) {
  // Another compile may have used the folder since, so what the vendor's tool made of the graph must be the payload.
  const Backend* maker = nullptr;
  const Backend* other = nullptr;
  for (const Backend* backend : all_backends()) {
    if (const std::optional<bool> is_same = backend->has_kept(stem, payload)) (*is_same ? maker : other) = backend;
  }
  const Backend& backend = maker != nullptr ? *maker : other != nullptr ? *other : tosa_backend();
  const std::string path = stem + std::string(backend.graph_extension());
  if (maker == nullptr && other != nullptr) {
    throw error("this graph was kept for another program")
        .in(path)
        .with_help("compile again, and give each program its own --artifacts folder");
  }
  const Bytes file = read_file(path);
  return backend.about.format == Backend::GraphFormat::Tosa ? read_tosa(file, path) : read_rwb(file, path, ops).main;
}

}  // namespace rewrite
