// A check that the FlatBuffers verifier leaves out: it aligns a vector's length, but not its 8-byte items.
#pragma once

#include <cstdint>

#include "ir/support/diagnostic.hpp"

namespace rewrite {

template <typename Vector>
const Vector& with_aligned_items(const Vector* vector) {
  if (vector->size() > 0 && reinterpret_cast<std::uintptr_t>(vector->Data()) % alignof(std::uint64_t) != 0) {
    throw error("the file is damaged: a vector is misaligned");
  }
  return *vector;
}

}  // namespace rewrite
