// Interned names: compared and copied as one pointer, and valid until the process ends.
#pragma once

#include <string>
#include <string_view>

namespace rewrite {

class Symbol {
 public:
  Symbol() = default;
  explicit Symbol(std::string_view text);

  [[nodiscard]] std::string_view text() const { return text_ == nullptr ? std::string_view() : *text_; }
  [[nodiscard]] bool empty() const { return text_ == nullptr; }
  friend bool operator==(Symbol, Symbol) = default;

 private:
  const std::string* text_ = nullptr;
};

}  // namespace rewrite
