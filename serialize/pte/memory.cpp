#include "serialize/pte/memory.hpp"

#include <algorithm>

#include "ir/op_table.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite::pte {
namespace {

/// Such state takes no room in the file, so only this keeps a small file from asking for all memory.
constexpr std::int64_t kMaxZeroedBytes = std::int64_t{1} << 30;

bool fits(Type type, const Slot& slot) { return type.dtype() == slot.type.dtype() && type.size() == slot.type.size(); }

}  // namespace

void Memory::add_input(const Slot& slot) {
  const std::string name = slot.name.empty() ? fmt::format("input_{}", inputs_.size()) : slot.name;
  inputs_.push_back(slot);
  write(slot, graph_.add_input(name, slot.type));
}

void Memory::add_state(const Slot& slot, const Bytes& contents) {
  const Shape strides = permuted(row_major_strides(slot.stored_type().shape()), inverse_permutation(slot.dim_order));
  const std::string name = slot.name.empty() ? fmt::format("state_{}", inputs_.size()) : slot.name;
  inputs_.push_back(slot);
  write(slot, graph_.add_input(name, slot.type, strided_tensor(slot.type, contents, strides, 0)));
}

void Memory::write(const Slot& slot, ValueId value) { store(slot.address, {value, slot.dim_order}); }

void Memory::write_stored(const Slot& slot, ValueId value) { store(slot.address, {value, counting(slot.type.rank())}); }

ValueId Memory::read(const Slot& slot) {
  const Contents& contents = contents_of(slot);
  if (graph_.type(contents.value) == slot.type && contents.dim_order == slot.dim_order) return contents.value;
  return from_stored(slot, read_stored(slot));
}

ValueId Memory::read_stored(const Slot& slot) {
  const Contents& contents = contents_of(slot);
  const ValueId stored = permute(contents.value, contents.dim_order);
  const Type wanted = slot.stored_type();
  return graph_.type(stored) == wanted ? stored : graph_.apply(builtin_op("view"), {stored, wanted.shape()});
}

ValueId Memory::from_stored(const Slot& slot, ValueId stored) {
  return permute(stored, inverse_permutation(slot.dim_order));
}

bool Memory::is_unread(const Slot& slot) const {
  const auto found = held_.find(slot.address);
  return found != held_.end() && fits(graph_.type(found->second.value), slot) && !graph_.is_used(found->second.value);
}

void Memory::add_update(std::size_t input) { graph_.add_output(read(Slot(inputs_[input])), input); }

void Memory::add_state_updates() {
  for (std::size_t i = 0, count = inputs_.size(); i < count; ++i) {
    if (!graph_.inputs()[i].state) continue;
    const ValueId now = read(Slot(inputs_[i]));
    if (now != graph_.inputs()[i].value) graph_.add_output(now, i);
  }
}

void Memory::store(Address address, Contents contents) {
  const std::int64_t bytes = graph_.type(contents.value).bytes();
  for (auto old = first_overlap(address, bytes); old != held_.end(); old = first_overlap(address, bytes)) {
    held_.erase(old);
  }
  held_.insert_or_assign(address, std::move(contents));
}

std::map<Address, Memory::Contents>::iterator Memory::first_overlap(Address address, std::int64_t bytes) {
  const auto above = held_.lower_bound(address);
  if (above != held_.begin()) {
    const auto below = std::prev(above);
    const auto reach = static_cast<std::uint64_t>(graph_.type(below->second.value).bytes());
    if (below->first.space == address.space && address.offset - below->first.offset < reach) return below;
  }
  const bool overlaps = above != held_.end() && above->first.space == address.space &&
                        std::cmp_less(above->first.offset - address.offset, bytes);
  return overlaps ? above : held_.end();
}

const Memory::Contents& Memory::contents_of(const Slot& slot) {
  const bool is_unwritten =
      !held_.contains(slot.address) && first_overlap(slot.address, slot.type.bytes()) == held_.end();
  if (is_unwritten && outer_ != nullptr) {
    captured_.push_back(outer_->read(slot));
    write(slot, graph_.add_input(fmt::format("x{}", graph_.inputs().size()), slot.type));
  } else if (is_unwritten) {
    zeroed_bytes_ += slot.type.bytes();
    if (zeroed_bytes_ > kMaxZeroedBytes) throw error("its state without initial contents is past the limit of 1 GiB");
    const Tensor zeros = Tensor::filled(slot.type, 0);
    if (zeros.size() == 0) {
      write(slot, graph_.add_constant(zeros));
    } else {
      add_state(slot, zeros.bytes());
    }
  }
  const auto found = held_.find(slot.address);
  if (found != held_.end() && fits(graph_.type(found->second.value), slot)) return found->second;
  throw error("{} is read from memory that holds another tensor", to_string(slot.type));
}

ValueId Memory::permute(ValueId value, const Shape& order) {
  return std::is_sorted(order.begin(), order.end()) ? value : graph_.apply(builtin_op("permute"), {value, order});
}

}  // namespace rewrite::pte
