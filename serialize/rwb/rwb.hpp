// Our binary form of a program, laid out in rwb.fbs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/op_table.hpp"
#include "ir/program.hpp"
#include "ir/support/bytes.hpp"

namespace rewrite {

/// Version 2 adds regions. A program without any is still written as version 1.
constexpr std::uint32_t kRwbVersion = 2;

/// The parts of the file, in order. They share the program's constants.
[[nodiscard]] std::vector<Bytes> write_rwb(const Program& program);

/// Whether the bytes carry the format's identifier.
[[nodiscard]] bool is_rwb(const Bytes& file);
/// The program is verified, and its constants share the bytes of `file`.
[[nodiscard]] Program read_rwb(const Bytes& file, const std::string& file_name, OpTable& ops);

}  // namespace rewrite
