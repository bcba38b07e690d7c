// Changes that get past a reader's first checks: inside zip archives, and of whole words and brackets in text.
#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <random>
#include <string>

#include "ir/support/diagnostic.hpp"
#include "serialize/zip/zip.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace rewrite {
namespace {

constexpr std::array<std::string_view, 14> kEdgeNumbers{"0",
                                                        "1",
                                                        "2",
                                                        "3",
                                                        "-1",
                                                        "-2",
                                                        "17",
                                                        "65536",
                                                        "2147483647",
                                                        "4294967296",
                                                        "1e308",
                                                        "4611686018427387904",
                                                        "9223372036854775807",
                                                        "-9223372036854775808"};

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.' || letter == '-';
}

bool is_text(std::string_view content) { return !content.empty() && content.find('\0') == std::string_view::npos; }

bool is_number(std::string_view piece) {
  return !piece.empty() && (piece.front() == '-' || std::isdigit(static_cast<unsigned char>(piece.front())) != 0);
}

/// The word at `at`, or the bracket that opens there with all that it holds, or that one character.
std::string_view piece_at(std::string_view text, std::size_t at) {
  std::size_t end = at;
  if (is_in_word(text[at])) {
    while (at > 0 && is_in_word(text[at - 1])) --at;
    while (end < text.size() && is_in_word(text[end])) ++end;
    return text.substr(at, end - at);
  }
  std::ptrdiff_t depth = 0;
  do {
    depth += std::ranges::count("([{", text[end]) - std::ranges::count(")]}", text[end]);
  } while (++end < text.size() && depth > 0);
  return text.substr(at, end - at);
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  std::string changed(const Bytes& file) {
    if (is_zip(file) && below(8) > 0) {
      try {
        return with_member_changed(ZipArchive(file, std::uint64_t{1} << 20));
      } catch (const Error&) {
        return with_bytes_changed(file.text());
      }
    }
    return is_text(file.text()) && below(4) > 0 ? with_piece_changed(file.text()) : with_bytes_changed(file.text());
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }

  /// The larger of two members is changed, since an export has many that hold one word.
  std::string with_member_changed(const ZipArchive& archive) {
    std::vector<ZipMember> members;
    for (const std::string& name : archive.names()) members.push_back({name, archive.read(name)});
    if (members.empty()) throw error("there is nothing to change");
    Bytes& one = members[below(members.size())].content;
    Bytes& other = members[below(members.size())].content;
    Bytes& content = one.size() > other.size() ? one : other;
    content = Bytes(changed(content));
    return std::string(write_zip(members).text());
  }

  /// Puts an edge case in place of a number, or else another piece of the same kind in place of one.
  std::string with_piece_changed(std::string_view text) {
    const bool wants_number = below(3) == 0;
    const std::size_t at = text.find_first_of(wants_number ? "0123456789" : "([{aeioux", below(text.size()));
    const std::string_view old = piece_at(text, at == std::string_view::npos ? 0 : at);
    std::string_view fresh = kEdgeNumbers[below(kEdgeNumbers.size())];
    if (!is_number(old)) {
      const std::size_t like =
          text.find(is_in_word(old.front()) ? text[below(text.size())] : old.front(), below(text.size()));
      fresh = like == std::string_view::npos ? "" : piece_at(text, like);
    }
    return std::string(text).replace(old.data() - text.data(), old.size(), fresh);
  }

  /// Half of the time the size stays, so that the offsets in a binary format still hold.
  std::string with_bytes_changed(std::string_view content) {
    constexpr std::size_t kMostGrowth = 64;
    std::string bytes(content);
    const bool keeps_size = !content.empty() && below(2) == 0;
    bytes.resize(content.size() + (keeps_size ? 0 : kMostGrowth));
    const std::size_t size =
        LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), content.size(), bytes.size());
    if (!keeps_size) bytes.resize(size);
    return bytes;
  }

  std::minstd_rand random_;
};

}  // namespace
}  // namespace rewrite

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  const rewrite::Bytes file(nullptr, std::as_bytes(std::span(data, size)));
  return rewrite::Mutator(seed).changed(file).copy(reinterpret_cast<char*>(data), max_size);
}
