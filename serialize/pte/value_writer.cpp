#include "serialize/pte/value_writer.hpp"

#include "serialize/pte/format.hpp"

namespace rewrite::pte {

using Base = AttrType::Base;

template <typename Content>
ValueIndex ValueWriter::add(flatbuffers::Offset<Content> content) {
  values_.push_back(schema::CreateValue(builder_, schema::ContentTraits<Content>::enum_value, content.Union()));
  return static_cast<ValueIndex>(values_.size() - 1);
}

ValueIndex ValueWriter::add_tensor(Type type, Storage storage, std::string_view name) {
  return add_tensor_in_order(type, counting(type.rank()), storage, name);
}

ValueIndex ValueWriter::add_channels_last(Type stored, Storage storage) {
  if (stored.rank() != 4) throw error("its kernel takes an image, not {}", to_string(stored));
  if (storage.arena_offset) storage.data_index = 0;  // state is loaded once, through its own tensor
  return add_tensor_in_order(stored.with_shape(permuted(stored.shape(), inverse_permutation(kChannelsLast))),
                             kChannelsLast, storage, {});
}

ValueIndex ValueWriter::add_tensor_in_order(Type type, const Shape& order, Storage storage, std::string_view name) {
  const Shape& shape = type.shape();
  if (std::any_of(shape.begin(), shape.end(), [](std::int64_t size) { return size > INT32_MAX; })) {
    throw error("{} is past ExecuTorch's limit of 2^31 - 1 for the size of an axis", to_string(type));
  }
  const auto sizes = builder_.CreateVector(std::vector<std::int32_t>(shape.begin(), shape.end()));
  const auto dim_order = builder_.CreateVector(std::vector<std::uint8_t>(order.begin(), order.end()));
  flatbuffers::Offset<schema::Placement> placement;
  if (const auto offset = storage.arena_offset) {
    placement = schema::CreatePlacement(builder_, 1, static_cast<std::uint32_t>(*offset),
                                        static_cast<std::uint32_t>(*offset >> 32));
  }
  flatbuffers::Offset<schema::TensorNotes> notes;
  if (!name.empty()) notes = schema::CreateTensorNotes(builder_, builder_.CreateString(name.data(), name.size()));
  return add(schema::CreateTensorValue(builder_, scalar_type_of(type.dtype()), 0, sizes, dim_order, storage.data_index,
                                       placement, notes));
}

ValueIndex ValueWriter::add_tensor_list(const std::vector<ValueIndex>& tensors) {
  return add(schema::CreateTensorListDirect(builder_, &tensors));
}

ValueIndex ValueWriter::add_argument(const Attr& argument, AttrType type, const IdMap<ValueId, ValueIndex>& tensors) {
  if (argument.is_value()) return tensors.get(argument.value());
  if (argument.is_list()) return add_list(argument, type.item(), tensors);
  if (type.is(Base::Operand) && !argument.is_none()) {
    throw error("its kernel takes a tensor, not the number {}", to_string(argument));
  }
  return add_scalar(argument);
}

ValueIndex ValueWriter::add_scalar(const Attr& scalar) {
  const auto [entry, is_new] = literals_.try_emplace(scalar);
  if (is_new) entry->second = add_new_scalar(scalar);
  return entry->second;
}

ValueIndex ValueWriter::add_new_scalar(const Attr& scalar) {
  if (scalar.is_none()) return add(schema::CreateNoneValue(builder_));
  if (scalar.is_bool()) return add(schema::CreateBoolValue(builder_, scalar.boolean()));
  if (scalar.is_int()) return add(schema::CreateIntValue(builder_, scalar.integer()));
  if (scalar.kind() == Attr::Kind::DType) return add(schema::CreateIntValue(builder_, scalar_type_of(scalar.dtype())));
  if (scalar.is_float()) {
    builder_.ForceDefaults(true);  // or -0.0 would be taken for the default, 0.0
    const auto real = schema::CreateFloatValue(builder_, scalar.real());
    builder_.ForceDefaults(false);
    return add(real);
  }
  return add(schema::CreateStringValue(builder_, builder_.CreateString(std::string(scalar.string()))));
}

ValueIndex ValueWriter::add_int_list(const Attr& list) {
  if (const auto known = literals_.find(list); known != literals_.end()) return known->second;
  std::vector<std::int64_t> items = list.integers();
  for (std::int64_t& item : items) item = add_scalar(item);
  return literals_[list] = add(schema::CreateIntListDirect(builder_, &items));
}

ValueIndex ValueWriter::add_list(const Attr& list, AttrType item, const IdMap<ValueId, ValueIndex>& tensors) {
  if (item.is(Base::Int)) return add_int_list(list);
  if (item.is(Base::Float)) {
    const std::vector<double> items = list.reals();
    return add(schema::CreateFloatListDirect(builder_, &items));
  }
  if (item.is(Base::Bool)) {
    std::vector<std::uint8_t> items;
    for (const Attr& each : list.list()) items.push_back(each.boolean() ? 1 : 0);
    return add(schema::CreateBoolListDirect(builder_, &items));
  }
  if (!item.is(Base::Tensor)) throw error("ExecuTorch has no lists of {}", to_string(item));
  std::vector<ValueIndex> items;
  for (const Attr& each : list.list()) items.push_back(add_argument(each, item, tensors));
  return item.optional ? add(schema::CreateOptionalTensorListDirect(builder_, &items)) : add_tensor_list(items);
}

}  // namespace rewrite::pte
