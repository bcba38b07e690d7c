#include "ir/support/bytes.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

#include "ir/support/checked.hpp"
#include "ir/support/os/parallel.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kSamples = 4;
constexpr std::size_t kSampleBytes = 1024;
constexpr std::size_t kMostComparedAtOnce = std::size_t{1} << 22;

std::byte* writable(const Bytes& fresh) { return const_cast<std::byte*>(fresh.data()); }

/// Where each part starts, and then where the last one ends.
std::vector<std::size_t> starts_of(const std::vector<Bytes>& parts) {
  std::vector<std::size_t> starts{0};
  for (const Bytes& part : parts) starts.push_back(starts.back() + part.size());
  return starts;
}

Bytes concatenated(const std::vector<Bytes>& pieces) {
  const std::vector<std::size_t> starts = starts_of(pieces);
  Bytes whole = Bytes::allocate(starts.back());
  parallel_for(std::ssize(pieces), [&](std::int64_t i) {
    const Bytes piece = pieces[i].peek(0, pieces[i].size());
    std::copy_n(piece.data(), piece.size(), writable(whole) + starts[i]);
  });
  return whole;
}

std::size_t sampled_hash(const Bytes& bytes) {
  const std::hash<std::string_view> hash_of;
  if (bytes.size() <= kSamples * kSampleBytes) return hash_of(bytes.peek(0, bytes.size()).text());
  std::size_t hash = bytes.size();
  for (std::size_t i = 0; i < kSamples; ++i) {
    const std::size_t offset = (bytes.size() - kSampleBytes) / (kSamples - 1) * i;
    hash = hash_combine(hash, hash_of(bytes.peek(offset, kSampleBytes).text()));
  }
  return hash;
}

}  // namespace

/// Either a recipe or a list of parts, until the whole is asked for.
class Bytes::Deferred {
 public:
  struct Source {
    Recipe recipe;
    std::vector<Bytes> parts;
  };

  explicit Deferred(Source source) : source_(std::make_shared<const Source>(std::move(source))) {}

  /// Null once the whole is held.
  std::shared_ptr<const Source> source() {
    const std::scoped_lock lock(guard_);
    return source_;
  }

  const Bytes& whole(const Bytes& self) {
    if (is_held_.load(std::memory_order_acquire)) return whole_;
    const std::scoped_lock computing(computing_);
    if (!is_held_) {
      whole_ = concatenated(self.pieces());
      is_held_ = true;
      const std::scoped_lock lock(guard_);
      source_.reset();
    }
    return whole_;
  }

  std::size_t fingerprint(const Bytes& self) {
    if (fingerprint_ == 0) fingerprint_ = sampled_hash(self);
    return fingerprint_;
  }

 private:
  std::mutex guard_;
  std::shared_ptr<const Source> source_;
  std::mutex computing_;
  std::atomic<bool> is_held_ = false;
  Bytes whole_;
  std::atomic<std::size_t> fingerprint_ = 0;
};

Bytes::Bytes(std::string buffer) {
  auto owned = std::make_shared<const std::string>(std::move(buffer));
  data_ = reinterpret_cast<const std::byte*>(owned->data());
  size_ = owned->size();
  owner_ = std::move(owned);
}

Bytes::Bytes(std::shared_ptr<Deferred> deferred, std::size_t size) : size_(size), deferred_(deferred.get()) {
  owner_ = std::move(deferred);
}

Bytes Bytes::allocate(std::size_t size) {
  // By hand, because the aligned `new` is slow and leaves gaps in the heap. A few elements need no more than any has.
  std::size_t room = size < kCacheLine ? size : size + kCacheLine;
  void* start = ::operator new(room);
  std::shared_ptr<void> buffer(start, [](void* allocated) { ::operator delete(allocated); });
  if (room > size) std::align(kCacheLine, size, start, room);
  return {std::move(buffer), {static_cast<const std::byte*>(start), size}};
}

Bytes Bytes::computed(Recipe recipe) {
  const std::size_t size = recipe.rows * recipe.row_bytes;
  return {std::make_shared<Deferred>(Deferred::Source{std::move(recipe), {}}), size};
}

Bytes Bytes::joined(std::vector<Bytes> parts) {
  if (parts.size() == 1) return parts.front();
  int depth = 0;
  for (const Bytes& part : parts) depth = std::max(depth, part.depth());
  const std::size_t size = starts_of(parts).back();
  return {std::make_shared<Deferred>(Deferred::Source{{.depth = depth + 1}, std::move(parts)}), size};
}

const Bytes& Bytes::held() const { return deferred_->whole(*this); }

int Bytes::depth() const {
  const auto source = deferred_ == nullptr ? nullptr : deferred_->source();
  return source ? source->recipe.depth : 0;
}

Bytes Bytes::peek(std::size_t offset, std::size_t length) const {
  const auto source = deferred_ == nullptr ? nullptr : deferred_->source();
  if (!source) return slice(offset, length);
  if (length == 0) return {};
  if (const Recipe& recipe = source->recipe; recipe.make) {
    const std::size_t first = offset / recipe.row_bytes;
    return recipe.make(first, ((offset + length - 1) / recipe.row_bytes) + 1).slice(offset % recipe.row_bytes, length);
  }
  std::vector<Bytes> overlaps;
  for (const Bytes& part : source->parts) {
    const std::size_t skipped = std::min(offset, part.size());
    const std::size_t taken = std::min(length, part.size() - skipped);
    if (taken > 0) overlaps.push_back(part.peek(skipped, taken));
    offset -= skipped;
    length -= taken;
  }
  return concatenated(overlaps);
}

std::vector<Bytes> Bytes::pieces() const {
  const auto source = deferred_ == nullptr ? nullptr : deferred_->source();
  if (!source) return {*this};
  std::vector<Bytes> pieces;
  for (const Bytes& part : source->parts) {
    for (Bytes& piece : part.pieces()) pieces.push_back(std::move(piece));
  }
  const Recipe& recipe = source->recipe;
  for (std::size_t start = 0; start < recipe.rows; start += recipe.rows_at_once) {
    const std::size_t rows = std::min(recipe.rows_at_once, recipe.rows - start);
    const auto make = [source, start](std::size_t first, std::size_t last) {
      return source->recipe.make(start + first, start + last);
    };
    pieces.push_back(computed({rows, recipe.row_bytes, rows, recipe.depth, make}));
  }
  return pieces;
}

std::size_t Bytes::fingerprint() const {
  return deferred_ == nullptr ? sampled_hash(*this) : deferred_->fingerprint(*this);
}

bool operator==(const Bytes& a, const Bytes& b) {
  if (a.size() != b.size()) return false;
  if (a.identity() == b.identity()) return true;
  if (!a.is_deferred() && !b.is_deferred()) return a.text() == b.text();
  for (std::size_t offset = 0; offset < a.size();) {
    const std::size_t length = std::min(a.size() - offset, offset == 0 ? kSampleBytes : kMostComparedAtOnce);
    if (a.peek(offset, length).text() != b.peek(offset, length).text()) return false;
    offset += length;
  }
  return true;
}

}  // namespace rewrite
