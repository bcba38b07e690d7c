// What the reader and the writer of zip archives have in common.
#pragma once

#include <cstdint>
#include <string_view>

#include "ir/support/bytes.hpp"

namespace rewrite::zip {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";

/// A 32-bit size or offset with this value is found in the extra field `kZip64Field` instead.
constexpr std::uint64_t kOverflowed = UINT32_MAX;
constexpr std::uint16_t kZip64Field = 1;

constexpr std::uint16_t kStored = 0;
constexpr std::uint16_t kDeflated = 8;

[[nodiscard]] std::uint32_t crc_of(const Bytes& bytes);

}  // namespace rewrite::zip
