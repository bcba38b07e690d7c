#include "ir/support/strided_copy.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

namespace rewrite {
namespace {

/// The steps are in bytes.
struct Axis {
  std::int64_t size;
  std::int64_t from;
  std::int64_t to;
};

/// Calls `visit(from, to)` for each position along the axes, counting like an odometer.
template <typename Visit>
void for_each_position(const std::vector<Axis>& axes, const std::byte* from, std::byte* to, const Visit& visit) {
  std::vector<std::int64_t> position(axes.size());
  for (std::size_t moved = 1; moved > 0;) {
    visit(from, to);
    for (moved = axes.size(); moved > 0; --moved) {
      const Axis& axis = axes[moved - 1];
      const std::int64_t steps = ++position[moved - 1] < axis.size ? 1 : 1 - axis.size;
      from += steps * axis.from;
      to += steps * axis.to;
      if (steps == 1) break;
      position[moved - 1] = 0;
    }
  }
}

/// Transposes a square in vector registers: interleaving its two halves, once for each bit of an index, does that.
template <typename T, std::size_t... Lane>
void transpose_square(const std::byte* from, std::int64_t from_step, std::byte* to, std::int64_t to_step,
                      std::index_sequence<Lane...>) {
  constexpr std::size_t kSide = sizeof...(Lane);
  struct Row {
    [[gnu::vector_size(kSide * sizeof(T))]] T lanes;
  };
  std::array<Row, kSide> rows;
  (std::memcpy(&rows[Lane], from + (std::int64_t{Lane} * from_step), sizeof(Row)), ...);
#pragma GCC unroll 3
  for (std::size_t bit = 1; bit < kSide; bit *= 2) {
    const std::array<Row, kSide> before = rows;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kSide / 2; ++i) {
      const auto a = before[i].lanes;
      const auto b = before[i + (kSide / 2)].lanes;
      rows[2 * i].lanes = __builtin_shufflevector(a, b, ((Lane / 2) + (Lane % 2 * kSide))...);
      rows[(2 * i) + 1].lanes = __builtin_shufflevector(a, b, (((kSide + Lane) / 2) + (Lane % 2 * kSide))...);
    }
  }
  (std::memcpy(to + (std::int64_t{Lane} * to_step), &rows[Lane], sizeof(Row)), ...);
}

template <typename T>
constexpr std::int64_t kSquareSide = std::min<std::int64_t>(8, 16 / sizeof(T));

/// The source is contiguous along `read`, and the destination along `written`. The last squares overlap the others.
template <typename T>
void transpose(const std::byte* from, std::byte* to, Axis read, Axis written) {
  constexpr std::int64_t kSide = kSquareSide<T>;
  constexpr std::int64_t kWidth = sizeof(T);
  // Both sides of a band use up their cache lines before those are evicted.
  constexpr std::int64_t kBand = 64;
  for (std::int64_t band = 0; band < written.size; band += kBand) {
    for (std::int64_t r = 0; r < read.size; r += kSide) {
      const std::int64_t row = std::min(r, read.size - kSide);
      for (std::int64_t w = band; w < std::min(band + kBand, written.size); w += kSide) {
        const std::int64_t column = std::min(w, written.size - kSide);
        transpose_square<T>(from + (column * written.from) + (row * kWidth), written.from,
                            to + (row * read.to) + (column * kWidth), read.to, std::make_index_sequence<kSide>());
      }
    }
  }
}

template <typename T>
void copy_elements(const std::byte* from, std::vector<Axis> axes, std::byte* to) {
  constexpr std::int64_t kWidth = sizeof(T);
  const Axis row = axes.back();
  axes.pop_back();
  if (row.from == kWidth) {
    for_each_position(axes, from, to,
                      [=](const std::byte* in, std::byte* out) { std::memcpy(out, in, row.size * kWidth); });
    return;
  }
  const auto dense = std::find_if(axes.begin(), axes.end(), [](const Axis& axis) { return axis.from == kWidth; });
  if (dense != axes.end() && std::min(dense->size, row.size) >= kSquareSide<T>) {
    const Axis read = *dense;
    axes.erase(dense);
    for_each_position(axes, from, to, [=](const std::byte* in, std::byte* out) { transpose<T>(in, out, read, row); });
    return;
  }
  for_each_position(axes, from, to, [=](const std::byte* in, std::byte* out) {
    for (std::int64_t i = 0; i < row.size; ++i) std::memcpy(out + (i * kWidth), in + (i * row.from), kWidth);
  });
}

}  // namespace

void copy_strided(const std::byte* from, std::size_t width, std::span<const std::int64_t> sizes,
                  std::span<const std::int64_t> steps, std::byte* to) {
  std::vector<Axis> axes(sizes.size());
  auto inner_bytes = static_cast<std::int64_t>(width);
  for (std::size_t i = axes.size(); i-- > 0; inner_bytes *= sizes[i])
    axes[i] = {sizes[i], steps[i] * static_cast<std::int64_t>(width), inner_bytes};
  switch (width) {
    case 1: copy_elements<std::uint8_t>(from, std::move(axes), to); break;
    case 2: copy_elements<std::uint16_t>(from, std::move(axes), to); break;
    case 4: copy_elements<std::uint32_t>(from, std::move(axes), to); break;
    default: copy_elements<std::uint64_t>(from, std::move(axes), to);
  }
}

}  // namespace rewrite
