#include "ir/eval/staging.hpp"

#include <numeric>

#include "ir/eval/vectors.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/tensor.hpp"

namespace rewrite {
namespace {

/// One spatial axis, as strands that follow each other. A strand holds every stride-th cell from its own start.
struct StagedAxis {
  StagedAxis(const Call& call, Type result, int axis)
      : cells(call.type("x").dim(axis + 2)),
        windows(result.dim(axis + 2)),
        stride(call["stride"].list()[axis].integer()) {
    const std::int64_t kernel = call.type("weight").dim(axis + 2);
    const std::int64_t dilation = call["dilation"].list()[axis].integer();
    const std::int64_t before = call["before"].list()[axis].integer();
    // Taps that are a whole number of strides apart share a strand, unless they are so far apart that it would have
    // gaps.
    const std::int64_t shift = dilation / std::gcd(stride, dilation);
    const std::int64_t strands = shift > windows ? kernel : std::min(kernel, stride / std::gcd(stride, dilation));
    length = windows + ((kernel - 1) / strands * shift);
    for (std::int64_t i = 0; i < strands; ++i) starts.push_back((i * dilation) - before);
    for (std::int64_t tap = 0; tap < kernel; ++tap) taps.push_back((tap % strands * length) + (tap / strands * shift));
  }

  [[nodiscard]] std::int64_t size() const { return std::ssize(starts) * length; }
  [[nodiscard]] bool is_identity() const { return stride == 1 && length == cells && starts == Shape{0}; }

  std::int64_t cells;
  std::int64_t windows;
  std::int64_t stride;
  std::int64_t length;  ///< of a strand
  Shape starts;         ///< the first cell of each strand
  Shape taps;           ///< where each falls for the first window
};

/// `outer * size + inner`, for each pair in row-major order.
Shape nested(const Shape& outer, std::int64_t size, const Shape& inner) {
  Shape offsets;
  offsets.reserve(outer.size() * inner.size());
  for (const std::int64_t first : outer) {
    for (const std::int64_t second : inner) offsets.push_back((first * size) + second);
  }
  return offsets;
}

}  // namespace

Staging::Staging(const Call& call, Type result)
    : copies_{{0, 0, 1}}, windows_{counting(call.type("weight").dim(1)), {0}, 1} {
  for (int i = 0; i + 2 < result.rank(); ++i) {
    const StagedAxis axis(call, result, i);
    cells_ *= axis.cells;
    staged_cells_ = Type(DType::U8, {staged_cells_, std::ssize(axis.starts), axis.length}).size();
    if (staged_cells_ > kMaxAllocatedBytes / 8)
      throw error("a plane of this convolution is past the limit of 2^30 cells");
    is_identity_ = is_identity_ && axis.is_identity();
    step_ = axis.stride;

    const bool is_innermost = i + 3 == result.rank();
    std::vector<Copy> copies;
    for (const Copy& outer : copies_) {
      for (std::int64_t strand = 0; strand < std::ssize(axis.starts); ++strand) {
        const IndexRange inside = steps_inside(axis.starts[strand], axis.stride, axis.length, axis.cells);
        const std::int64_t length = is_innermost ? inside.size() : 1;
        for (std::int64_t at = inside.first; at < inside.last; at += length) {
          copies.push_back({(outer.from * axis.cells) + axis.starts[strand] + (at * axis.stride),
                            (outer.to * axis.size()) + (strand * axis.length) + at, length});
        }
      }
    }
    copies_ = std::move(copies);

    windows_.rows = nested(windows_.rows, axis.size(), axis.taps);
    // Lines join as long as nothing lies between them.
    if (axis.size() != axis.windows) {
      windows_.lines = nested(windows_.lines, 1, counting(windows_.width));
      windows_.width = 1;
    }
    windows_.lines = nested(windows_.lines, axis.size(), {0});
    windows_.width *= axis.windows;
  }
}

template <typename T>
void Staging::stage(const T* plane, T* staged) const {
  vectorized([&] {
    for (const auto [from, to, length] : copies_) {
      const T* __restrict in = plane + from;
      T* __restrict out = staged + to;
      if (step_ == 1) {
        std::copy_n(in, length, out);
      } else if (step_ == 2) {
        for (std::int64_t i = 0; i < length; ++i) out[i] = in[i * 2];
      } else {
        for (std::int64_t i = 0; i < length; ++i) out[i] = in[i * step_];
      }
    }
  });
}

template void Staging::stage(const float*, float*) const;
template void Staging::stage(const double*, double*) const;
template void Staging::stage(const std::int64_t*, std::int64_t*) const;

}  // namespace rewrite
