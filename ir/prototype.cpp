#include "ir/prototype.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kFewestSlots = 16;
constexpr std::size_t kInferredPerSlot = 4;
constexpr std::size_t kMostInferred = 4096;

Call call_of(const Prototype& prototype) { return {*prototype.op, prototype.arguments, prototype.operand_types}; }

std::size_t hash_with(std::size_t hash, std::span<const Type> types) {
  for (const Type type : types) hash = hash_combine(hash + 1, type.hash());
  return hash;
}

std::size_t hash_of(const Call& call) {
  std::size_t hash = call.op.id;
  for (const Attr& argument : call.arguments) hash = hash_combine(hash + 1, argument.hash());
  return hash_with(hash, call.operand_types);
}

template <typename T>
bool has_items(const std::vector<T>& held, std::span<const T> wanted) {
  return std::equal(held.begin(), held.end(), wanted.begin(), wanted.end());
}

bool has_call(const Prototype& prototype, const Call& call) {
  return prototype.op == &call.op && has_items(prototype.operand_types, call.operand_types) &&
         has_items(prototype.arguments, call.arguments);
}

}  // namespace

std::shared_ptr<const Prototype>& PrototypeTable::slot_of(const Call& call, std::span<const Type> result_types,
                                                          std::size_t hash) {
  if (2 * count_ >= slots_.size()) {
    const std::size_t size = std::max(kFewestSlots, 2 * slots_.size());
    for (std::shared_ptr<const Prototype>& prototype : std::exchange(slots_, decltype(slots_)(size))) {
      if (!prototype) continue;
      std::size_t at = prototype->hash;
      while (slots_[at & (size - 1)]) ++at;
      slots_[at & (size - 1)] = std::move(prototype);
    }
    if (inferred_.size() < kMostInferred) inferred_.assign(kInferredPerSlot * size, nullptr);
  }
  for (std::size_t at = hash;; ++at) {
    std::shared_ptr<const Prototype>& slot = slots_[at & (slots_.size() - 1)];
    if (!slot || (slot->hash == hash && has_call(*slot, call) && has_items(slot->result_types, result_types)))
      return slot;
  }
}

const Prototype& PrototypeTable::intern(const Call& call, std::span<const Type> result_types) {
  const std::size_t hash = hash_with(hash_of(call), result_types);
  std::shared_ptr<const Prototype>& slot = slot_of(call, result_types, hash);
  if (slot) return *slot;
  static std::atomic<std::uint64_t> next_serial = 1;
  const auto prototype = std::make_shared<Prototype>();
  prototype->op = &call.op;
  prototype->arguments.assign(call.arguments.begin(), call.arguments.end());
  prototype->operand_types.assign(call.operand_types.begin(), call.operand_types.end());
  prototype->result_types.assign(result_types.begin(), result_types.end());
  prototype->hash = hash;
  prototype->serial = next_serial.fetch_add(result_types.size() + 1, std::memory_order_relaxed);
  ++count_;
  slot = prototype;
  return *slot;
}

const Prototype& PrototypeTable::adopt(const Prototype& prototype) {
  std::shared_ptr<const Prototype>& slot = slot_of(call_of(prototype), prototype.result_types, prototype.hash);
  if (!slot) {
    slot = prototype.shared_from_this();
    ++count_;
  }
  return *slot;
}

const Prototype* PrototypeTable::inferred(const Call& call) const {
  const Prototype* prototype = inferred_.empty() ? nullptr : inferred_[hash_of(call) & (inferred_.size() - 1)];
  return prototype != nullptr && has_call(*prototype, call) ? prototype : nullptr;
}

void PrototypeTable::note_inferred(const Prototype& prototype) {
  inferred_[hash_of(call_of(prototype)) & (inferred_.size() - 1)] = &prototype;
}

}  // namespace rewrite
