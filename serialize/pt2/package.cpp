#include "serialize/pt2/package.hpp"

#include <algorithm>

#include "serialize/pt2/foreign.hpp"

namespace rewrite::pt2 {
namespace {

constexpr std::string_view kJson = ".json";
constexpr std::string_view kProgramBefore28 = "serialized_exported_program.json";
constexpr std::string_view kSchemaOf27 = "8.7";
constexpr const char* kUseKnownRelease = "export the model with a PyTorch from 2.7 to 2.14";

ZipArchive open_archive(const Bytes& file) {
  if (!is_zip(file)) throw foreign_file(file);
  return ZipArchive(file);
}

/// The outermost folder that holds `marker`. Zipping an unpacked archive again may add or remove a level.
std::optional<std::string> folder_holding(const ZipArchive& archive, std::string_view marker) {
  std::optional<std::string> outermost;
  for (const std::string_view name : archive.names()) {
    const std::string_view folder = name.substr(0, name.rfind('/') + 1);
    if (name.substr(folder.size()) == marker && (!outermost || folder.size() < outermost->size())) outermost = folder;
  }
  return outermost;
}

void check_markers(const ZipArchive& archive, const std::string& root) {
  if (const Bytes version = archive.read(root + "archive_version"); version.text() != "0") {
    throw error("the archive has version {}, but only version 0 is supported", version.text().substr(0, 20))
        .with_help(kUseKnownRelease);
  }
  if (archive.contains(root + "byteorder") && archive.read(root + "byteorder").text() != "little") {
    throw error("the weights are big-endian").with_help("export the model on a little-endian machine");
  }
}

/// This comes before the JSON is parsed, because older releases wrote `Infinity` in it, which is no JSON.
void check_release_before_28(const ZipArchive& archive, const std::string& root) {
  if (!archive.contains(root + "version")) return;
  const Bytes schema = archive.read(root + "version");
  if (schema.text() == kSchemaOf27) return;
  constexpr std::string_view kKey = R"("torch_version": ")";
  const Bytes program = archive.read(root + std::string(kProgramBefore28));
  const std::size_t key = program.text().rfind(kKey);
  const std::string_view release = key == std::string_view::npos ? "" : program.text().substr(key + kKey.size(), 20);
  throw error(
      "the export is from {}, with schema version {}, which is too old",
      release.empty() ? "a PyTorch before 2.7" : fmt::format("PyTorch {}", release.substr(0, release.find('"'))),
      schema.text().substr(0, 20))
      .with_help(kUseKnownRelease);
}

std::string model_name(const ZipArchive& archive, const std::string& root) {
  const std::string folder = root + "models/";
  std::vector<std::string> models;
  bool compiled = false;
  for (const std::string& name : archive.names()) {
    compiled = compiled || name.starts_with(root + "data/aotinductor/");
    if (name.starts_with(folder) && name.ends_with(kJson)) {
      models.push_back(name.substr(folder.size(), name.size() - folder.size() - kJson.size()));
    }
  }
  if (models.size() == 1) return models.front();
  if (std::find(models.begin(), models.end(), "model") != models.end()) return "model";
  if (!models.empty()) {
    throw error("the archive holds {} models, among them `{}` and `{}`", models.size(), models[0], models[1])
        .with_help("save the one to compile with torch.export.save");
  }
  if (compiled) {
    throw error("this is an AOTInductor package, which holds compiled code and no graph")
        .with_help("save the ExportedProgram itself with torch.export.save");
  }
  throw error("the archive holds no model, as happens when torch.export.save fails part way")
      .with_help("save it again, and look for an exception");
}

void check_schema(Json program) {
  const Json version = program["schema_version"];
  const std::int64_t major = version.is_object() ? version["major"].integer() : version.integer();
  if (major == kSchemaMajor) return;
  const std::optional<Json> release = program.find("torch_version");
  throw error("the export{} has schema version {}, which is {} than the supported version {}",
              release ? fmt::format(" from PyTorch {}", release->string()) : "", major,
              major > kSchemaMajor ? "newer" : "older", kSchemaMajor)
      .with_help(kUseKnownRelease);
}

}  // namespace

Package::Package(const Bytes& file)
    : archive_(open_archive(file)),
      layout_(find_layout(archive_)),
      program_(archive_.read(layout_.program).text(), layout_.program) {
  check_schema(program());
}

Package::Layout Package::find_layout(const ZipArchive& archive) {
  if (const std::optional<std::string> root = folder_holding(archive, "archive_format")) {
    check_markers(archive, *root);
    const std::string model = model_name(archive, *root);
    const auto store = [&](std::string_view kind) {
      const std::string pickled = fmt::format("{}data/{}/{}.pt", *root, kind, model);
      return archive.contains(pickled) ? pickled : fmt::format("{0}data/{1}/{2}_{1}_config.json", *root, kind, model);
    };
    return {fmt::format("{}models/{}.json", *root, model), fmt::format("{}data/sample_inputs/{}.pt", *root, model),
            store("weights"), store("constants")};
  }
  if (const std::optional<std::string> root = folder_holding(archive, kProgramBefore28)) {
    check_release_before_28(archive, *root);
    return {*root + std::string(kProgramBefore28), *root + "serialized_example_inputs.pt",
            *root + "serialized_state_dict.pt", *root + "serialized_constants.pt"};
  }
  throw foreign_archive(archive);
}

Bytes Package::samples() const { return archive_.contains(layout_.samples) ? archive_.read(layout_.samples) : Bytes(); }

Package::Store Package::open_store(const std::string& entry) const {
  const Bytes content = archive_.read(entry);
  Store store{.folder = entry.substr(0, entry.rfind('/') + 1)};
  if (entry.ends_with(kJson)) {
    for (const Json::Member& member : store.index.emplace(content.text(), entry).root()["config"].members()) {
      store.raw.insert(member);
    }
  } else if (!content.empty()) {
    store.pickled = store.saved.emplace(content).by_name();
  }
  return store;
}

StoredTensor Package::weight(std::string_view name, std::span<const std::string_view> attributes) {
  // Which of the two holds a buffer depends on whether it is persistent, but a name is in only one.
  for (const std::string& entry : {layout_.weights, layout_.constants}) {
    if (!stores_.contains(entry)) stores_.emplace(entry, open_store(entry));
    Store& store = stores_.at(entry);
    if (const auto found = store.raw.find(name); found != store.raw.end())
      return raw_weight(store, found->second, attributes);
    if (const auto found = store.pickled.find(name); found != store.pickled.end()) {
      return store.saved->tensor(store.saved->inner(found->second, attributes));
    }
  }
  throw error("it is missing from the archive");
}

StoredTensor Package::raw_weight(const Store& store, Json description, std::span<const std::string_view> attributes) {
  const bool is_subclass = description["use_pickle"].boolean();
  if (is_subclass && attributes.empty()) {
    throw error("it is a pickled tensor subclass, not a plain tensor")
        .with_help(
            "call torchao.utils.unwrap_tensor_subclass(model) before exporting it, or save the result of "
            "run_decompositions()");
  }
  if (!is_subclass && !attributes.empty()) throw error("it is no tensor subclass, and has no `{}`", attributes.front());
  const std::string entry = store.folder + std::string(description["path_name"].string());
  if (is_subclass) {
    if (!subclasses_.contains(entry)) subclasses_.try_emplace(entry, archive_.read(entry));
    SavedTensors& saved = subclasses_.at(entry);
    return saved.tensor(saved.inner(saved.root(), attributes));
  }
  if (!storages_.contains(entry)) storages_.emplace(entry, archive_.read(entry));
  StoredTensor tensor{read_tensor_meta(description["tensor_meta"]), storages_.at(entry)};
  if (tensor.storage.empty() && tensor.meta.type.size() > 0) {
    throw error("it has no data, as happens with fake tensors and on the meta device")
        .with_help("load the model's weights on the CPU before exporting it");
  }
  return tensor;
}

}  // namespace rewrite::pt2
