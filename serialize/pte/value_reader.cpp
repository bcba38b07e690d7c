#include "serialize/pte/value_reader.hpp"

#include "serialize/pte/format.hpp"

namespace rewrite::pte {
namespace {

/// Longer names are cut, because a name is copied at each use of its tensor.
constexpr std::size_t kMaxNameBytes = 1024;

bool is_external(const schema::TensorValue& tensor) { return tensor.notes() != nullptr && tensor.notes()->external(); }

bool has_contents(const schema::TensorValue& tensor) { return tensor.data_index() > 0 || is_external(tensor); }

/// Methods share the state that has the same name, arena and offset.
using SharedKey = std::tuple<std::string_view, std::uint32_t, std::uint32_t, std::uint32_t>;

std::optional<SharedKey> shared_key(const schema::TensorValue& tensor) {
  const schema::Placement* place = tensor.placement();
  if (place == nullptr || tensor.notes() == nullptr) return std::nullopt;
  return SharedKey(text_of(tensor.notes()->name()).substr(0, kMaxNameBytes), place->arena(), place->offset_high(),
                   place->offset_low());
}

}  // namespace

void ValueReader::add_state() {
  std::map<SharedKey, const schema::TensorValue*> loaded;
  for (const schema::Method* other : file_.methods()) {
    spend(size_of(other->values()));
    for (std::uint32_t i = 0; other != &method_ && i < size_of(other->values()); ++i) {
      const schema::TensorValue* each = other->values()->Get(i)->content_as_TensorValue();
      if (each != nullptr && has_contents(*each) && shared_key(*each)) loaded.emplace(*shared_key(*each), each);
    }
  }
  for (std::int64_t index = 0; index < size_of(method_.values()); ++index) {
    if (!is_tensor(index) || tensor(index).placement() == nullptr) continue;
    const schema::TensorValue* holder = &tensor(index);
    if (const std::optional<SharedKey> key = shared_key(*holder);
        !has_contents(*holder) && key && loaded.contains(*key))
      holder = loaded.at(*key);
    if (!has_contents(*holder)) continue;
    const Slot state = slot(index);
    spend(state.name.size());
    memory_.add_state(state, contents(*holder, state.type));
  }
}

bool ValueReader::is_tensor(std::int64_t index) const { return value(index).content_as_TensorValue() != nullptr; }

bool ValueReader::is_constant(std::int64_t index) const {
  const schema::TensorValue& stored = tensor(owner(index));
  return has_contents(stored) && stored.placement() == nullptr;
}

bool ValueReader::is_tensor_list(std::int64_t index) const {
  return index < size_of(method_.values()) && value(index).content_as_TensorList() != nullptr;
}

Slot ValueReader::slot(std::int64_t index) const {
  const schema::TensorValue& described = tensor(index);
  const auto& sizes = required(described.sizes(), "a tensor's sizes");
  const auto& dim_order = required(described.dim_order(), "a tensor's dim order");
  Slot slot{Type(dtype_of(described.scalar_type()), Shape(sizes.begin(), sizes.end())),
            Shape(dim_order.begin(), dim_order.end())};
  if (dim_order.size() != sizes.size() || !is_permutation(slot.dim_order)) {
    throw error("the dim order of value {} is no order of the axes of {}", index, to_string(slot.type));
  }
  if (described.storage_offset() != 0) throw error("value {} has a storage offset, which is not supported", index);
  if (const schema::TensorNotes* notes = described.notes()) slot.name = text_of(notes->name()).substr(0, kMaxNameBytes);

  // An empty tensor may be placed anywhere, even on top of another.
  const schema::Placement* placement = tensor(owner(index)).placement();
  if (placement == nullptr || slot.type.size() == 0) {
    slot.address = {-1 - owner(index), 0};
    return slot;
  }
  slot.address = {placement->arena(), (std::uint64_t{placement->offset_high()} << 32) | placement->offset_low()};
  const std::int64_t room = item_of(method_.arena_sizes(), placement->arena(), "arena");
  if (room < slot.type.bytes() || std::cmp_greater(slot.address.offset, room - slot.type.bytes())) {
    throw error("value {} lies outside its arena of {} bytes", index, room);
  }
  return slot;
}

std::vector<std::int64_t> ValueReader::tensor_indices(std::int64_t index) {
  if (const schema::TensorList* tensors = value(index).content_as_TensorList()) return indices(tensors->items());
  if (is_tensor(index)) return {index};
  throw error("it computes a number at run time, but only static shapes are supported");
}

std::vector<std::int64_t> ValueReader::indices(const flatbuffers::Vector<std::int32_t>* list) {
  spend(size_of(list));
  return list == nullptr ? std::vector<std::int64_t>() : std::vector<std::int64_t>(list->begin(), list->end());
}

ValueId ValueReader::read(std::int64_t index) {
  const Slot place = slot(index);
  const ValueId constant = stored_constant(index, place);
  return constant ? memory_.from_stored(place, constant) : memory_.read(place);
}

ValueId ValueReader::read_stored(std::int64_t index) {
  const Slot place = slot(index);
  const ValueId constant = stored_constant(index, place);
  return constant ? constant : memory_.read_stored(place);
}

template <typename Item, typename Convert>
Attr ValueReader::list(const flatbuffers::Vector<Item>* items, const Convert& convert) {
  spend(size_of(items));
  std::vector<Attr> converted;
  for (const Item item : items_of(items, "the items of a list")) converted.emplace_back(convert(item));
  return converted;
}

Attr ValueReader::argument(std::int64_t index) {
  const schema::Value& held = value(index);
  const auto is_none = [&](std::int64_t each) { return value(each).content_type() == schema::Content::NoneValue; };
  if (is_none(index)) return {};
  if (is_tensor(index)) return read(index);
  if (const auto* integer = held.content_as_IntValue()) return integer->value();
  if (const auto* boolean = held.content_as_BoolValue()) return boolean->value();
  if (const auto* real = held.content_as_FloatValue()) return real->value();
  if (const auto* string = held.content_as_StringValue()) {
    spend(text_of(string->value()).size());
    return Symbol(text_of(string->value()));
  }
  if (const auto* integers = held.content_as_IntList()) {
    return list(integers->items(), [&](std::int64_t item) {
      return required(value(item).content_as_IntValue(), "an int that a list refers to").value();
    });
  }
  if (const auto* reals = held.content_as_FloatList()) return list(reals->items(), [](double item) { return item; });
  if (const auto* bools = held.content_as_BoolList()) {
    return list(bools->items(), [](std::uint8_t item) { return item != 0; });
  }
  if (const auto* tensors = held.content_as_TensorList()) {
    return list(tensors->items(), [&](std::int32_t item) { return read(item); });
  }
  if (const auto* tensors = held.content_as_OptionalTensorList()) {
    return list(tensors->items(), [&](std::int32_t item) { return item == -1 || is_none(item) ? Attr() : read(item); });
  }
  throw error("value {} is of an unknown kind", index);
}

void ValueReader::spend(std::uint64_t items) {
  if (items > budget_) throw error("the file describes far more than a file of its size can hold");
  budget_ -= items;
}

const schema::Value& ValueReader::value(std::int64_t index) const { return *item_of(method_.values(), index, "value"); }

const schema::TensorValue& ValueReader::tensor(std::int64_t index) const {
  if (!is_tensor(index)) throw error("value {} is not a tensor", index);
  return *value(index).content_as_TensorValue();
}

std::int64_t ValueReader::owner(std::int64_t index) const {
  const auto found = owners_.find(index);
  return found == owners_.end() ? index : found->second;
}

Bytes ValueReader::contents(const schema::TensorValue& stored, Type type) const {
  if (!is_external(stored)) return file_.contents(stored, type.bytes());
  const std::string_view key = text_of(stored.notes()->name());
  const Bytes& data = named_data_.at(key);
  if (std::cmp_not_equal(data.size(), type.bytes())) {
    throw error("`{}` is {}, but its data has {} bytes", printable(key), to_string(type), data.size())
        .with_help("give the .ptd files that were written with this program");
  }
  return data;
}

ValueId ValueReader::stored_constant(std::int64_t index, const Slot& slot) {
  if (!is_constant(index)) return {};
  const schema::TensorValue& stored = tensor(owner(index));
  ValueId& constant = constants_[index];
  if (!constant) constant = graph_.add_constant({slot.stored_type(), contents(stored, slot.type)});
  return constant;
}

}  // namespace rewrite::pte
