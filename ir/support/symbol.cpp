#include "ir/support/symbol.hpp"

#include <mutex>
#include <unordered_set>

namespace rewrite {

Symbol::Symbol(std::string_view text) {
  if (text.empty()) return;
  static std::mutex guard;
  static std::unordered_set<std::string> symbols;
  const std::scoped_lock lock(guard);
  text_ = &*symbols.emplace(text).first;
}

}  // namespace rewrite
