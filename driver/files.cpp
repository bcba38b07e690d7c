#include "driver/files.hpp"

#include <algorithm>

#include "backends/table.hpp"
#include "driver/workspace.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/words.hpp"
#include "serialize/dot/dot.hpp"
#include "serialize/npy/npy.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {
namespace {

void check_extension(const std::string& path, std::initializer_list<std::string_view> extensions) {
  if (is_among(extension_of(path), extensions)) return;
  const std::span all(extensions);
  throw UsageError(fmt::format("the output must end in {} or {}", joined(all.first(all.size() - 1)), all.back()));
}

}  // namespace

LoadResult load(const LoadRequest& request) {
  const auto workspace = std::make_shared<Workspace>(request.rules, request.target, request.listener);
  Loaded loaded = workspace->load(request);
  LoadResult result{keeping_alive(workspace, std::move(loaded.program))};
  result.methods = loaded.notes.methods;
  for (const std::size_t index : loaded.opaque_delegates) {
    const Bytes& payload = result.program->delegates[index].payload;
    const std::optional<std::string> listing =
        about_file(fmt::format("{}, delegate {}", request.file.path, index), [&] {
          return from_any_backend([&](const Backend& backend) { return backend.listing(payload, loaded.named_data); });
        });
    if (listing) {
      result.listings.push_back(fmt::format("delegate {}: {}", index, *listing));
    } else {
      result.opaque_delegates.push_back(describe_opaque(*result.program, index));
    }
  }
  return result;
}

void save(const Program& program, const std::string& path) {
  check_extension(path, {".rir", ".rwb", ".tosa", ".dot", ".gv"});
  if (const std::optional<std::vector<Bytes>> parts = in_own_format(path, program)) {
    write_file(path, *parts);
  } else if (extension_of(path) == ".tosa") {
    write_file(path, {about_file(path, [&] { return write_tosa(program.main); })});
  } else {
    write_file(path, write_dot(program));
  }
}

void save(std::span<const Tensor> tensors, const std::string& path) {
  check_extension(path, {".npz", ".npy"});
  if (extension_of(path) == ".npz") {
    std::vector<NamedTensor> named;
    for (const Tensor& tensor : tensors) named.push_back({fmt::format("arr_{}", named.size()), tensor});
    write_file(path, {write_npz(named)});
  } else if (tensors.size() == 1) {
    write_file(path, {write_npy(tensors.front())});
  } else {
    throw error("an .npy file holds one array, but there are {} results", tensors.size())
        .in(path)
        .with_help("write an .npz");
  }
}

void check_output(const std::string& path, std::initializer_list<std::string_view> extensions,
                  std::span<const std::string> inputs) {
  check_extension(path, extensions);
  refuse_to_overwrite(inputs, path);
}

std::vector<std::string> inputs_of(const LoadRequest& request) {
  std::vector<std::string> paths = request.rules;
  if (!request.file.contents) paths.push_back(request.file.path);
  paths.insert(paths.end(), request.data.begin(), request.data.end());
  if (request.target) paths.push_back(*request.target);
  return paths;
}

}  // namespace rewrite
