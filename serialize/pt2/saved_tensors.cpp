#include "serialize/pt2/saved_tensors.hpp"

#include <algorithm>

#include "ir/support/diagnostic.hpp"

namespace rewrite::pt2 {
namespace {

using Kind = Pickle::Object::Kind;

constexpr std::string_view kRebuildTensor = "torch._utils\n_rebuild_tensor_v2";
constexpr std::string_view kRebuildParameter = "torch._utils\n_rebuild_parameter";
constexpr std::string_view kRebuildSubclass = "torch._tensor\n_rebuild_from_type_v2";
/// Where that takes the dict of the object's attributes.
constexpr std::size_t kSubclassState = 3;
/// The arguments of `_rebuild_tensor_v2`. The last one is optional.
enum RebuildArgument : std::uint8_t { Storage, Offset, Sizes, Strides, RequiresGrad, Hooks, LazyFlags };

std::string root_folder(const ZipArchive& archive) {
  return archive.names().empty() ? "" : archive.names().front().substr(0, archive.names().front().find('/') + 1);
}

Error not_a_tensor(const Pickle::Object& object) {
  std::string maker(object.kind == Kind::Call ? object.text : "object");
  std::replace(maker.begin(), maker.end(), '\n', '.');
  return error("the pickle holds a Python `{}` in place of a plain tensor", maker);
}

}  // namespace

// `torch.save` never compresses.
SavedTensors::SavedTensors(const Bytes& file)
    : archive_(file, file.size()),
      root_(root_folder(archive_)),
      pickled_(archive_.read(root_ + "data.pkl")),
      pickle_(read_pickle(pickled_.text())) {}

std::vector<SavedTensors::Handle> SavedTensors::flattened() const {
  std::vector<Handle> tensors;
  std::size_t visits = 0;
  for (std::vector<Handle> pending{pickle_.root}; !pending.empty();) {
    const Handle handle = pending.back();
    pending.pop_back();
    const Object& object = pickle_.objects[handle];
    if (object.kind == Kind::Call) {
      if (object.text != kRebuildTensor && object.text != kRebuildParameter) throw not_a_tensor(object);
      tensors.push_back(handle);
    } else if (object.kind == Kind::Sequence || object.kind == Kind::Dict) {
      visits += object.items.size();
      if (visits > kMaxPickledObjects) throw error("the pickle holds itself, or too many objects");
      const std::size_t step = object.kind == Kind::Dict ? 2 : 1;
      for (std::size_t end = object.items.size(); end > 0; end -= step) pending.push_back(object.items[end - 1]);
    }
  }
  return tensors;
}

std::unordered_map<std::string_view, SavedTensors::Handle> SavedTensors::by_name() const {
  const Object& dict = pickle_.objects[pickle_.root];
  if (dict.kind != Kind::Dict) throw error("the pickle holds no dict");
  std::unordered_map<std::string_view, Handle> values;
  for (std::size_t i = 0; i < dict.items.size(); i += 2) values[item(dict, i, Kind::String).text] = dict.items[i + 1];
  return values;
}

SavedTensors::Handle SavedTensors::inner(Handle handle, std::span<const std::string_view> attributes) const {
  for (const std::string_view attribute : attributes) {
    const Object* call = &pickle_.objects[handle];
    if (call->text == kRebuildParameter) call = &item(item(*call, 0, Kind::Sequence), 0, Kind::Call);
    if (call->text != kRebuildSubclass) throw error("it is no tensor subclass, and has no `{}`", attribute);
    const Object& state = item(item(*call, 0, Kind::Sequence), kSubclassState, Kind::Dict);
    std::size_t key = 0;
    while (key < state.items.size() && item(state, key, Kind::String).text != attribute) key += 2;
    if (key == state.items.size()) throw error("the tensor subclass has no `{}`", attribute);
    handle = state.items[key + 1];
  }
  return handle;
}

StoredTensor SavedTensors::tensor(Handle handle) {
  const Object* call = &pickle_.objects[handle];
  if (call->text == kRebuildParameter) call = &item(item(*call, 0, Kind::Sequence), 0, Kind::Call);
  if (call->text != kRebuildTensor) throw not_a_tensor(*call);
  const Object& arguments = item(*call, 0, Kind::Sequence);
  if (arguments.items.size() > LazyFlags && !item(arguments, LazyFlags, Kind::Dict).items.empty()) {
    throw error("the pickle holds a tensor that is lazily negated or conjugated");
  }

  // The id is ("storage", class, key, device, count).
  const Object& id = item(item(arguments, Storage, Kind::PersistentId), 0, Kind::Sequence);
  const std::string_view storage_class = item(id, 1, Kind::Global).text;
  const std::int64_t dtype = code_of_storage_class(storage_class.substr(storage_class.find('\n') + 1));
  const std::string_view key = item(id, 2, Kind::String).text;
  if (!storages_.contains(key)) storages_.emplace(key, archive_.read(fmt::format("{}data/{}", root_, key)));
  return {tensor_meta_of(dtype, integers(item(arguments, Sizes, Kind::Sequence)),
                         integers(item(arguments, Strides, Kind::Sequence)), item(arguments, Offset, Kind::Int).number),
          storages_.at(key)};
}

const Pickle::Object& SavedTensors::item(const Object& container, std::size_t position, Kind kind) const {
  if (position >= container.items.size() || pickle_.objects[container.items[position]].kind != kind) {
    throw error("the pickle describes a tensor wrongly");
  }
  return pickle_.objects[container.items[position]];
}

Shape SavedTensors::integers(const Object& sequence) const {
  Shape values(sequence.items.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = item(sequence, i, Kind::Int).number;
  return values;
}

}  // namespace rewrite::pt2
