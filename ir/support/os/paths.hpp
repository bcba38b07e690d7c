// Questions about the file system. Paths are UTF-8, and those that come back have forward slashes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rewrite {

// These look only at the text.
[[nodiscard]] std::string folder_of(std::string_view path);
[[nodiscard]] std::string stem_of(std::string_view path);
[[nodiscard]] std::string with_extension(std::string_view path, std::string_view extension);
/// Where `path` leads if one starts in `folder`.
[[nodiscard]] std::string path_in(std::string_view folder, std::string_view path);
/// The reverse, for two real paths.
[[nodiscard]] std::string path_from(std::string_view folder, std::string_view path);
/// Whether it is more than a bare name.
[[nodiscard]] bool names_a_folder(std::string_view path);
[[nodiscard]] bool names_a_drive(std::string_view path);
/// Whether it is anything but a way down from the folder that one starts in.
[[nodiscard]] bool leads_outside(std::string_view path);

[[nodiscard]] bool path_exists(const std::string& path);
/// False if either is missing.
[[nodiscard]] bool is_same_file(const std::string& a, const std::string& b);
/// Past any links, as far as they exist.
[[nodiscard]] std::string real_path_of(const std::string& path);
/// The paths of the folder's entries whose names start with `prefix`. None if it can't be read.
[[nodiscard]] std::vector<std::string> entries_of(const std::string& folder, std::string_view prefix);
[[nodiscard]] bool is_folder(const std::string& path);
[[nodiscard]] bool is_plain_file(const std::string& path);
/// At any depth, sorted. Hidden entries and links to folders are passed over.
[[nodiscard]] std::vector<std::string> files_under(const std::string& folder);
/// With its parents. It may exist already.
void make_folder(const std::string& path);

/// Where this user's programs keep what they can make again. Throws if the environment names no such folder.
[[nodiscard]] std::string cache_folder();

/// The file that running `program` starts, or empty.
[[nodiscard]] std::string locate_program(const std::string& program);
/// The file of the running program, past any links, or empty.
[[nodiscard]] std::string this_program();
/// The program of this name in the folder of the running one, or empty.
[[nodiscard]] std::string program_beside_this(const std::string& name);

}  // namespace rewrite
