// Questions about the file system.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rewrite {

[[nodiscard]] bool path_exists(const std::string& path);
/// False if either is missing.
[[nodiscard]] bool is_same_file(const std::string& a, const std::string& b);
/// Past any links, as far as they exist.
[[nodiscard]] std::string real_path_of(const std::string& path);
/// The paths of the folder's entries whose names start with `prefix`. None if it can't be read.
[[nodiscard]] std::vector<std::string> entries_of(const std::string& folder, std::string_view prefix);
[[nodiscard]] bool is_folder(const std::string& path);
/// At any depth, sorted. Hidden entries and links to folders are passed over.
[[nodiscard]] std::vector<std::string> files_under(const std::string& folder);
/// With its parents. It may exist already.
void make_folder(const std::string& path);

/// Where this user's programs keep what they can make again. Throws if the environment names no such folder.
[[nodiscard]] std::string cache_folder();

/// The file that running `program` starts, past any links, or empty.
[[nodiscard]] std::string locate_program(const std::string& program);
/// The program of this name in the folder of the running one, or empty.
[[nodiscard]] std::string program_beside_this(const std::string& name);

}  // namespace rewrite
