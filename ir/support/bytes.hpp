// Shared, immutable bytes: a mapped file, a part of one, or a buffer.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace rewrite {

class Bytes {
 public:
  Bytes() = default;
  /// `owner` keeps `view` alive.
  Bytes(std::shared_ptr<const void> owner, std::span<const std::byte> view) : owner_(std::move(owner)), view_(view) {}
  explicit Bytes(std::string buffer) {
    auto owned = std::make_shared<const std::string>(std::move(buffer));
    view_ = std::as_bytes(std::span(*owned));
    owner_ = std::move(owned);
  }

  [[nodiscard]] const std::byte* data() const { return view_.data(); }
  [[nodiscard]] std::size_t size() const { return view_.size(); }
  [[nodiscard]] bool empty() const { return view_.empty(); }
  [[nodiscard]] std::span<const std::byte> span() const { return view_; }
  [[nodiscard]] std::string_view text() const { return {reinterpret_cast<const char*>(data()), size()}; }
  /// Shares this buffer. The caller checks the bounds.
  [[nodiscard]] Bytes slice(std::size_t offset, std::size_t length) const {
    return {owner_, view_.subspan(offset, length)};
  }

 private:
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> view_;
};

}  // namespace rewrite
