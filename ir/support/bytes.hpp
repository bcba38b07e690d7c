// Shared, immutable bytes: a mapped file, a part of one, a buffer, or a way to compute them.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rewrite {

/// Deferred bytes are computed, and then kept, when someone first asks where they lie: `data`, `span`, `text`, `slice`.
/// All else looks at them a piece at a time, so that weights can go from one file to another without being held.
class Bytes {
 public:
  /// How to compute any run of rows. Several threads may do so at once.
  struct Recipe {
    std::size_t rows;
    std::size_t row_bytes;
    std::size_t rows_at_once;  ///< how many make a piece that is worth computing
    int depth;                 ///< one more than the greatest `depth()` of the bytes that `make` reads
    std::function<Bytes(std::size_t first, std::size_t last)> make;
  };

  Bytes() = default;
  /// `owner` keeps `view` alive.
  Bytes(std::shared_ptr<const void> owner, std::span<const std::byte> view)
      : owner_(std::move(owner)), data_(view.data()), size_(view.size()) {}
  explicit Bytes(std::string buffer);
  /// With unspecified contents, aligned for any vector, to be filled before they are shared.
  [[nodiscard]] static Bytes allocate(std::size_t size);
  /// These two are deferred.
  [[nodiscard]] static Bytes computed(Recipe recipe);
  [[nodiscard]] static Bytes joined(std::vector<Bytes> parts);

  [[nodiscard]] const std::byte* data() const { return deferred_ == nullptr ? data_ : held().data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::span<const std::byte> span() const { return {data(), size_}; }
  [[nodiscard]] std::string_view text() const { return {reinterpret_cast<const char*>(data()), size_}; }
  /// Shares this buffer. The caller checks the bounds.
  [[nodiscard]] Bytes slice(std::size_t offset, std::size_t length) const {
    return {owner_, span().subspan(offset, length)};
  }

  /// Whether they are still to be computed, and through how many recipes.
  [[nodiscard]] bool is_deferred() const { return depth() > 0; }
  [[nodiscard]] int depth() const;
  /// As `slice`, but of deferred bytes it computes only that part, and doesn't keep it.
  [[nodiscard]] Bytes peek(std::size_t offset, std::size_t length) const;
  /// The same bytes, cut so that each piece is either held already or cheap to `peek` at in full.
  [[nodiscard]] std::vector<Bytes> pieces() const;
  /// The same for copies of one object.
  [[nodiscard]] const void* identity() const { return deferred_ == nullptr ? data_ : owner_.get(); }
  /// A hash of the contents that reads only a few places of long ones.
  [[nodiscard]] std::size_t fingerprint() const;
  /// The same contents.
  friend bool operator==(const Bytes& a, const Bytes& b);

 private:
  class Deferred;

  Bytes(std::shared_ptr<Deferred> deferred, std::size_t size);
  [[nodiscard]] const Bytes& held() const;

  std::shared_ptr<const void> owner_;
  const std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  Deferred* deferred_ = nullptr;  ///< kept alive by `owner_`
};

}  // namespace rewrite
