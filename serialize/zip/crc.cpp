// The checksum of zip entries. Every weight passes through it, so it has to keep up with memory:
// libdeflate sums the parts, on all threads, and zlib joins their sums.
#include <algorithm>
#include <vector>

#include <libdeflate.h>
#include <zlib.h>

#include "ir/support/os/parallel.hpp"
#include "serialize/zip/records.hpp"

namespace rewrite::zip {
namespace {

constexpr std::size_t kBytesPerTask = std::size_t{1} << 19;

}  // namespace

std::uint32_t crc_of(const Bytes& bytes) {
  const std::span<const std::byte> data = bytes.span();
  const auto part = [&](std::size_t i) {
    return data.subspan(i * kBytesPerTask, std::min(kBytesPerTask, data.size() - (i * kBytesPerTask)));
  };
  std::vector<uLong> sums((data.size() + kBytesPerTask - 1) / kBytesPerTask);
  parallel_for(std::ssize(sums),
               [&](std::int64_t i) { sums[i] = libdeflate_crc32(0, part(i).data(), part(i).size()); });
  uLong crc = sums.empty() ? 0 : sums.front();
  for (std::size_t i = 1; i < sums.size(); ++i) crc = crc32_combine(crc, sums[i], std::ssize(part(i)));
  return static_cast<std::uint32_t>(crc);
}

}  // namespace rewrite::zip
