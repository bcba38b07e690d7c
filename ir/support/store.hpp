// A growing array of plain data that may get very long.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <type_traits>
#include <utility>

namespace rewrite {

/// It grows by `realloc`, which remaps the pages of a large block. A `std::vector` would copy them, and need half as
/// much again while it does.
template <typename T>
  requires std::is_trivially_copyable_v<T>
class Store {
 public:
  Store() = default;
  Store(const Store& other) {
    if (other.size_ > 0) reserve(other.size_);
    size_ = std::copy_n(other.items_, other.size_, items_) - items_;
  }
  Store(Store&& other) noexcept { swap(other); }
  Store& operator=(Store other) noexcept {
    swap(other);
    return *this;
  }
  ~Store() { std::free(items_); }

  void push_back(T item) {
    if (size_ == capacity_) reserve(std::max(kLeastCapacity, 2 * capacity_));
    items_[size_++] = item;
  }

  void pop_back() { --size_; }

  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const T* data() const { return items_; }
  [[nodiscard]] T& operator[](std::size_t index) { return items_[index]; }
  [[nodiscard]] const T& operator[](std::size_t index) const { return items_[index]; }
  [[nodiscard]] T& back() { return items_[size_ - 1]; }

 private:
  static constexpr std::size_t kLeastCapacity = 16;

  void reserve(std::size_t capacity) {
    void* grown = std::realloc(items_, capacity * sizeof(T));
    if (grown == nullptr) throw std::bad_alloc();
    items_ = static_cast<T*>(grown);
    capacity_ = capacity;
  }

  void swap(Store& other) noexcept {
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  T* items_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace rewrite
