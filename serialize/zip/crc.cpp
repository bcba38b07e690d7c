// The checksum of zip entries. Every weight passes through it, so it has to keep up with memory.
#include <algorithm>
#include <array>
#include <vector>

#include <zlib.h>
#ifdef __x86_64__
#include <wmmintrin.h>
#endif

#include "ir/support/parallel.hpp"
#include "serialize/zip/records.hpp"

namespace rewrite::zip {
namespace {

constexpr std::size_t kBytesPerTask = std::size_t{1} << 19;

uLong continue_crc(uLong crc, std::span<const std::byte> data) {
  return data.empty() ? crc : crc32_z(crc, reinterpret_cast<const Bytef*>(data.data()), data.size());
}

#ifdef __x86_64__
constexpr std::size_t kLanes = 8;
constexpr std::size_t kBlockBytes = kLanes * sizeof(__m128i);

/// x to this power, modulo the checksum's polynomial, with its bits in the order that a carry-less product needs.
constexpr std::int64_t power_of_x(std::size_t exponent) {
  std::uint32_t remainder = 0x80000000;
  for (std::size_t i = 0; i < exponent; ++i) remainder = (remainder >> 1) ^ ((remainder & 1) != 0 ? 0xEDB88320 : 0);
  return std::int64_t{remainder} << 1;
}

/// Multiplies each block by the power of x that moves it onto the next, and adds it there. That keeps the remainder,
/// so in the end one block has the checksum of all.
[[gnu::target("pclmul")]] uLong folded_crc(std::span<const std::byte> data) {
  constexpr std::int64_t kForFirstHalf = power_of_x((8 * kBlockBytes) + 32);
  constexpr std::int64_t kForSecondHalf = power_of_x((8 * kBlockBytes) - 32);
  const __m128i factors = _mm_set_epi64x(kForSecondHalf, kForFirstHalf);
  const auto lane_of = [&](std::size_t i) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(data.data()) + i);
  };
  struct Lane {
    __m128i bits;
  };
  std::array<Lane, kLanes> block;
  for (std::size_t i = 0; i < kLanes; ++i) block[i].bits = lane_of(i);
  // The checksum starts from all ones. They are added here, and zlib is then told to start from zeros.
  block[0].bits ^= _mm_cvtsi32_si128(-1);
  for (data = data.subspan(kBlockBytes); data.size() >= kBlockBytes; data = data.subspan(kBlockBytes)) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kLanes; ++i) {
      const __m128i bits = block[i].bits;
      block[i].bits =
          _mm_clmulepi64_si128(bits, factors, 0x00) ^ _mm_clmulepi64_si128(bits, factors, 0x11) ^ lane_of(i);
    }
  }
  return continue_crc(continue_crc(UINT32_MAX, std::as_bytes(std::span(block))), data);
}
#endif

uLong crc_on_one_thread(std::span<const std::byte> data) {
#ifdef __x86_64__
  if (data.size() >= kBlockBytes && __builtin_cpu_supports("pclmul")) return folded_crc(data);
#endif
  return continue_crc(0, data);
}

}  // namespace

std::uint32_t crc_of(const Bytes& bytes) {
  const std::span<const std::byte> data = bytes.span();
  const auto part = [&](std::size_t i) {
    return data.subspan(i * kBytesPerTask, std::min(kBytesPerTask, data.size() - (i * kBytesPerTask)));
  };
  std::vector<uLong> sums((data.size() + kBytesPerTask - 1) / kBytesPerTask);
  parallel_for(std::ssize(sums), [&](std::int64_t i) { sums[i] = crc_on_one_thread(part(i)); });
  uLong crc = sums.empty() ? 0 : sums.front();
  for (std::size_t i = 1; i < sums.size(); ++i) crc = crc32_combine(crc, sums[i], std::ssize(part(i)));
  return static_cast<std::uint32_t>(crc);
}

}  // namespace rewrite::zip
