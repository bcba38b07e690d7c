// A convolution's input, rearranged so that each tap of a line of windows reads neighbouring elements: padding is
// written out, and cells that are a stride apart are put side by side. The windows then form a matrix without being
// copied once for each tap.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/eval/gemm.hpp"
#include "ir/op.hpp"

namespace rewrite {

class Staging {
 public:
  /// For a `conv`.
  Staging(const Call& call, Type result);

  /// Whether a staged plane is the same as the plane itself.
  [[nodiscard]] bool is_identity() const { return is_identity_; }
  /// The elements in a plane of the input, and in a staged one.
  [[nodiscard]] std::int64_t cells() const { return cells_; }
  [[nodiscard]] std::int64_t staged_cells() const { return staged_cells_; }
  /// Of the staged planes of one group: a row for each channel and tap, and a column for each window.
  [[nodiscard]] const Scatter& windows() const { return windows_; }

  /// Leaves the padding as it is, which must be zero.
  template <typename T>
  void stage(const T* plane, T* staged) const;

 private:
  struct Copy {
    std::int64_t from;
    std::int64_t to;
    std::int64_t length;
  };

  std::vector<Copy> copies_;
  std::int64_t step_ = 1;  ///< between the cells that one copy reads
  std::int64_t cells_ = 1;
  std::int64_t staged_cells_ = 1;
  bool is_identity_ = true;
  Scatter windows_;
};

}  // namespace rewrite
