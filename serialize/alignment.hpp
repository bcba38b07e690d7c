// FlatBuffers reads its numbers in place, so they must be aligned.
#pragma once

#include <cstdint>

#include "ir/support/bytes.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {

/// The same bytes, copied if they don't start at a multiple of 8.
[[nodiscard]] inline Bytes aligned_buffer(const Bytes& bytes) {
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(std::uint64_t) == 0;
  return is_aligned ? bytes : Bytes(std::string(bytes.text()));
}

/// A check that the verifier leaves out: it aligns a vector's length, but not its 8-byte items.
template <typename Vector>
const Vector& with_aligned_items(const Vector* vector) {
  if (vector->size() > 0 && reinterpret_cast<std::uintptr_t>(vector->Data()) % alignof(std::uint64_t) != 0) {
    throw error("the file is damaged: a vector is misaligned");
  }
  return *vector;
}

}  // namespace rewrite
