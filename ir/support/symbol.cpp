#include "ir/support/symbol.hpp"

#include <mutex>
#include <unordered_set>

namespace rewrite {

Symbol::Symbol(std::string_view text) {
  if (text.empty()) return;
  static std::mutex guard;
  // Never freed: that would only slow the exit.
  static auto& symbols = *new std::unordered_set<std::string>();
  const std::scoped_lock lock(guard);
  text_ = &*symbols.emplace(text).first;
}

}  // namespace rewrite
