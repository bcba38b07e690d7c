// Reading files without copying them, and writing them whole or not at all.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/support/bytes.hpp"

namespace rewrite {

/// Maps a file, or reads it if it is a pipe or the system is Windows. Errors name the path.
[[nodiscard]] Bytes read_file(const std::string& path);

struct OutputFile {
  std::string path;
  std::vector<Bytes> parts;
};

/// Writes each beside its path, and renames them once all are whole. A failure or an interruption before that leaves
/// every path as it was.
void write_files(const std::vector<OutputFile>& files);
void write_file(const std::string& path, const std::vector<Bytes>& parts);
void write_file(const std::string& path, std::string content);

/// In lower case and with its dot, or empty.
[[nodiscard]] std::string extension_of(std::string_view path);

}  // namespace rewrite
