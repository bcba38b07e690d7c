#include "ir/text/names.hpp"

#include <utility>

#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

/// Longer than a run of neighbours, so that a run that meets another steps over it at once.
constexpr std::size_t kProbeStep = 17;

/// Names that differ only in their last character, as `v120` to `v129` do, become neighbours and share cache lines.
std::uint32_t hash_of(std::string_view name) {
  std::size_t hash = 0;
  for (const char c : name.substr(0, name.size() - 1)) hash = (hash * 131) + static_cast<unsigned char>(c);
  return static_cast<std::uint32_t>(hash_combine(name.size(), hash)) + static_cast<unsigned char>(name.back());
}

}  // namespace

std::size_t Names::slot_of(std::string_view name, std::uint32_t hash) const {
  for (std::size_t at = hash;; at += kProbeStep) {
    at &= slots_.size() - 1;
    const Slot& slot = slots_[at];
    if (!slot.entry || (slot.hash == hash && entries_[slot.entry.index].name() == name)) return at;
  }
}

ValueId Names::find(std::string_view name) const {
  if (name.empty()) return {};
  const Slot& slot = slots_[slot_of(name, hash_of(name))];
  return slot.entry ? entries_[slot.entry.index].value : ValueId();
}

void Names::grow() {
  for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (!old.entry) continue;
    std::size_t at = old.hash;
    while (slots_[at & (slots_.size() - 1)].entry) at += kProbeStep;
    slots_[at & (slots_.size() - 1)] = old;
  }
}

bool Names::define(std::string_view name, ValueId value) {
  if (2 * entries_.size() >= slots_.size()) grow();
  const std::uint32_t hash = hash_of(name);
  Slot& slot = slots_[slot_of(name, hash)];
  if (slot.entry) return false;
  slot = {hash, {static_cast<std::uint32_t>(entries_.size())}};
  entries_.push_back({name.data(), static_cast<std::uint32_t>(name.size()), value});
  return true;
}

std::vector<std::string_view> Names::all() const {
  std::vector<std::string_view> names(entries_.size());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = entries_[i].name();
  return names;
}

}  // namespace rewrite
