#include "backends/ethos_u/simulator/weights/compression.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>

#include "backends/ethos_u/simulator/faults.hpp"

namespace rewrite::ethos_u::npu {
namespace {

StreamFault broken_weights(std::string_view reason) { return fault("its compressed weights are broken: {}", reason); }

/// Reads each byte from its lowest bit.
class BitReader {
 public:
  explicit BitReader(std::string_view bytes) : bytes_(bytes) {}

  /// At most 24 bits.
  std::uint32_t take(int count) {
    const std::size_t byte = position_ / 8;
    std::uint32_t window = 0;
    if (byte + sizeof window <= bytes_.size()) [[likely]] {
      std::memcpy(&window, bytes_.data() + byte, sizeof window);
    } else {
      window = last_bytes(count);
    }
    const std::uint32_t value = window >> position_ % 8 & ((1U << count) - 1);
    position_ += count;
    return value;
  }

  void skip_to_byte() { position_ += -position_ % 8; }
  [[nodiscard]] bool is_at_end() const { return position_ == 8 * bytes_.size(); }

 private:
  [[nodiscard]] std::uint32_t last_bytes(int bits_needed) const {
    if (position_ + bits_needed > 8 * bytes_.size()) throw broken_weights("they end in the middle of a slice");
    std::uint32_t window = 0;
    bytes_.substr(position_ / 8).copy(reinterpret_cast<char*>(&window), sizeof window);
    return window;
  }

  std::string_view bytes_;
  std::size_t position_ = 0;
};

/// The lowest bit is the sign, and the rest the magnitude.
std::int16_t weight_of_code(std::uint32_t code) {
  const auto magnitude = static_cast<std::int16_t>(code >> 1);
  return (code & 1) != 0 ? static_cast<std::int16_t>(-magnitude) : magnitude;
}

/// The weight for each index. Indices past the listed entries count on from an offset.
struct Palette {
  explicit Palette(BitReader& bits) {
    const std::uint32_t offset = bits.take(5);
    const std::uint32_t size_field = bits.take(5);
    const std::uint32_t listed = size_field == 0 ? 0 : size_field + 1;
    const int entry_bits = static_cast<int>(bits.take(3)) + 2;
    plain_bits = listed == 0 ? entry_bits : static_cast<int>(std::bit_width(listed - 1));
    for (std::uint32_t index = 0; index < weights.size(); ++index) {
      weights[index] = weight_of_code(index < listed ? bits.take(entry_bits) : index - listed + offset);
    }
  }

  std::array<std::int16_t, 512> weights{};
  int plain_bits = 0;  ///< of an index that isn't compressed
};

/// Numbers in a Golomb-Rice code. Their quotients come a chunk at a time, and their remainders one chunk later.
class RiceSequence {
 public:
  static constexpr int kMostInChunk = 12;

  RiceSequence(std::int64_t count, int remainder_bits)
      : values_(count + kMostInChunk + 1), count_(count), remainder_bits_(remainder_bits) {}

  [[nodiscard]] std::int64_t quotients() const { return quotients_; }
  [[nodiscard]] bool needs_quotients() const { return quotients_ < count_; }
  [[nodiscard]] std::int64_t operator[](std::int64_t index) const { return values_[index]; }

  /// Adds `steps` to the quotient that is being read, and perhaps ends it. A branch here would be a coin toss.
  void add(std::uint32_t steps, bool is_last) {
    unfinished_ += steps;
    values_[quotients_] = unfinished_;
    quotients_ += static_cast<std::int64_t>(is_last);
    unfinished_ &= static_cast<std::int64_t>(is_last) - 1;
  }

  /// For the quotients before `end`.
  void read_remainders(BitReader& bits, std::int64_t end) {
    for (end = std::min(end, count_); finished_ < end; ++finished_) {
      values_[finished_] = values_[finished_] << remainder_bits_ | bits.take(remainder_bits_);
    }
  }

 private:
  std::vector<std::int64_t> values_;
  std::int64_t count_;
  int remainder_bits_;
  std::int64_t quotients_ = 0;
  std::int64_t finished_ = 0;
  std::int64_t unfinished_ = 0;
};

/// Values of the field that starts a slice. Those up to `kMostRunBits` are the bits in the remainder of a run of zeros.
constexpr std::uint32_t kMostRunBits = 3;
constexpr std::uint32_t kWithoutRuns = 6;
constexpr std::uint32_t kEndOfSlices = 7;

struct SliceHeader {
  std::int64_t count = 0;
  bool has_runs = false;
  bool starts_with_run = false;
  int run_bits = 0;
  bool is_plain = false;      ///< whether indices are only remainders
  bool is_truncated = false;  ///< whether a quotient is at most 2
  int index_bits = 0;
};

SliceHeader read_slice_header(BitReader& bits, std::uint32_t run_field, std::optional<Palette>& palette) {
  constexpr int kMostIndexBits = 5;
  constexpr int kPlainIndices = 7;
  SliceHeader header{.count = bits.take(15) + 1, .has_runs = run_field != kWithoutRuns};
  header.run_bits = static_cast<int>(run_field);
  header.index_bits = static_cast<int>(bits.take(3));
  header.is_plain = header.index_bits == kPlainIndices;
  header.is_truncated = bits.take(1) != 0;
  if ((header.has_runs && run_field > kMostRunBits) || (!header.is_plain && header.index_bits > kMostIndexBits)) {
    throw broken_weights("a slice has a reserved code");
  }
  if (bits.take(1) != 0) {
    palette.emplace(bits);
    header.starts_with_run = header.has_runs;
  }
  if (!palette) throw broken_weights("the first slice has no palette");
  if (header.is_plain) header.index_bits = palette->plain_bits;
  return header;
}

/// The indices and the runs of zeros between them are interleaved, so that neither gets far ahead.
void read_slice_chunks(BitReader& bits, const SliceHeader& header, RiceSequence& indices, RiceSequence& runs) {
  constexpr int kGreatestLead = 8;
  constexpr int kShortChunk = 8;
  const int index_symbols = header.is_plain && header.index_bits > 5 ? kShortChunk : RiceSequence::kMostInChunk;
  const int run_symbols = header.run_bits < 3 ? RiceSequence::kMostInChunk : kShortChunk;
  for (bool has_more = true; has_more;) {
    const std::int64_t earlier_indices = indices.quotients();
    const std::int64_t earlier_runs = runs.quotients();
    const std::int64_t lead = header.has_runs ? earlier_indices - earlier_runs : 0;
    const bool has_indices = lead < kGreatestLead && indices.needs_quotients();
    const bool has_runs = lead >= 0 && runs.needs_quotients();
    // A symbol of an index is 0, 1 or 2. One mask says which are above 0, and another which of those are 2.
    const std::uint32_t above_zero = has_indices && !header.is_plain ? bits.take(index_symbols) : 0;
    if (has_runs) {
      const std::uint32_t unary = bits.take(run_symbols);
      for (int symbol = 0; symbol < run_symbols; ++symbol) runs.add(unary >> symbol & 1, (unary >> symbol & 1) == 0);
    }
    if (has_indices) {
      std::uint32_t above_one = bits.take(std::popcount(above_zero));
      for (int symbol = 0; symbol < index_symbols; ++symbol) {
        const std::uint32_t first = above_zero >> symbol & 1;
        const std::uint32_t second = first & above_one;
        above_one >>= first;
        indices.add(first + second, header.is_truncated || second == 0);
      }
    }
    indices.read_remainders(bits, earlier_indices);
    runs.read_remainders(bits, earlier_runs);
    has_more = has_indices || has_runs;
  }
}

void append_slice(BitReader& bits, const SliceHeader& header, const Palette& palette, std::int64_t most,
                  std::vector<std::int16_t>& weights) {
  const std::int64_t leading_runs = header.starts_with_run ? 1 : 0;
  const std::int64_t run_count = header.has_runs ? header.count + leading_runs : 0;
  RiceSequence indices(header.count, header.index_bits);
  RiceSequence runs(run_count, header.run_bits);
  read_slice_chunks(bits, header, indices, runs);

  std::int64_t at = std::ssize(weights);
  std::int64_t size = at + header.count;
  for (std::int64_t run = 0; run < run_count; ++run) size += runs[run];
  if (size > most) throw fault("it has more weights than its kernel takes");
  weights.resize(size);
  if (header.starts_with_run) at += runs[0];
  for (std::int64_t i = 0; i < header.count; ++i) {
    if (indices[i] >= std::ssize(palette.weights)) throw broken_weights("an index has more than 9 bits");
    weights[at++] = palette.weights[indices[i]];
    if (header.has_runs) at += runs[i + leading_runs];
  }
}

}  // namespace

std::vector<std::int16_t> expand_standard_weights(std::string_view stream, std::int64_t most) {
  std::vector<std::int16_t> weights;
  std::optional<Palette> palette;
  for (BitReader bits(stream); !bits.is_at_end();) {
    if (const std::uint32_t run_field = bits.take(3); run_field == kEndOfSlices) {
      bits.skip_to_byte();
      palette.reset();
    } else {
      const SliceHeader header = read_slice_header(bits, run_field, palette);
      append_slice(bits, header, *palette, most, weights);
    }
  }
  return weights;
}

std::vector<std::int16_t> expand_fast_weights(std::string_view stream, std::int64_t most) {
  constexpr std::size_t kHeaderBytes = 32;
  constexpr std::size_t kOffsetByte = 13;
  if (stream.size() < kHeaderBytes) throw broken_weights("they have no header");
  if ((stream[0] & ~3) != 0 || stream.find_first_not_of('\0', 1) < kOffsetByte) {
    throw unknown("the reserved bits in the header of fast weights");
  }
  const std::string_view body = stream.substr(kHeaderBytes, most);
  std::vector<std::int16_t> weights;
  if (const bool is_plain = (stream[0] & 1) != 0; is_plain) {
    const auto offset = static_cast<std::int8_t>(stream[kOffsetByte]);
    weights.reserve(body.size());
    for (const char byte : body) weights.push_back(static_cast<std::int16_t>(static_cast<std::int8_t>(byte) - offset));
    return weights;
  }
  BitReader entries(stream.substr(kOffsetByte + 1));
  std::array<std::int16_t, 16> palette{};
  for (std::int16_t& entry : palette) entry = weight_of_code(entries.take(9));
  const int index_bits = (stream[0] & 2) != 0 ? 2 : 4;
  for (BitReader bits(body); !bits.is_at_end() && std::ssize(weights) < most;) {
    weights.push_back(palette[bits.take(index_bits)]);
  }
  return weights;
}

}  // namespace rewrite::ethos_u::npu
