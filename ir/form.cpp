#include "ir/form.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kFewestSlots = 16;
constexpr std::size_t kInferredPerSlot = 4;
constexpr std::size_t kMostInferred = 4096;

Call call_of(const Form& form) { return {*form.op, form.arguments, form.operand_types}; }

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

bool has_call(const Form& form, const Call& call) {
  return form.op == &call.op && has_items(form.operand_types, call.operand_types) &&
         has_items(form.arguments, call.arguments);
}

}  // namespace

std::shared_ptr<const Form>& FormTable::slot_of(const Call& call, std::span<const Type> result_types,
                                                std::size_t hash) {
  if (2 * count_ >= slots_.size()) {
    const std::size_t size = std::max(kFewestSlots, 2 * slots_.size());
    for (std::shared_ptr<const Form>& form : std::exchange(slots_, decltype(slots_)(size))) {
      if (!form) continue;
      std::size_t at = form->hash;
      while (slots_[at & (size - 1)]) ++at;
      slots_[at & (size - 1)] = std::move(form);
    }
    if (inferred_.size() < kMostInferred) inferred_.assign(kInferredPerSlot * size, nullptr);
  }
  for (std::size_t at = hash;; ++at) {
    std::shared_ptr<const Form>& slot = slots_[at & (slots_.size() - 1)];
    if (!slot || (slot->hash == hash && has_call(*slot, call) && has_items(slot->result_types, result_types)))
      return slot;
  }
}

const Form& FormTable::intern(const Call& call, std::span<const Type> result_types) {
  const std::size_t hash = hash_with(hash_of(call), result_types);
  std::shared_ptr<const Form>& slot = slot_of(call, result_types, hash);
  if (slot) return *slot;
  static std::atomic<std::uint64_t> next_serial = 1;
  const auto form = std::make_shared<Form>();
  form->op = &call.op;
  form->arguments.assign(call.arguments.begin(), call.arguments.end());
  form->operand_types.assign(call.operand_types.begin(), call.operand_types.end());
  form->result_types.assign(result_types.begin(), result_types.end());
  form->hash = hash;
  form->serial = next_serial.fetch_add(result_types.size() + 1, std::memory_order_relaxed);
  ++count_;
  slot = form;
  return *slot;
}

const Form& FormTable::adopt(const Form& form) {
  std::shared_ptr<const Form>& slot = slot_of(call_of(form), form.result_types, form.hash);
  if (!slot) {
    slot = form.shared_from_this();
    ++count_;
  }
  return *slot;
}

const Form* FormTable::inferred(const Call& call) const {
  const Form* form = inferred_.empty() ? nullptr : inferred_[hash_of(call) & (inferred_.size() - 1)];
  return form != nullptr && has_call(*form, call) ? form : nullptr;
}

void FormTable::note_inferred(const Form& form) { inferred_[hash_of(call_of(form)) & (inferred_.size() - 1)] = &form; }

}  // namespace rewrite
