// Where files, folders and programs are.
#include <algorithm>
#include <cstdlib>

#include <unistd.h>

#include "ir/support/os/native_path.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/support/os/system.hpp"

namespace rewrite {

std::filesystem::path os::native(std::string_view path) { return path; }

std::string os::text_of(const std::filesystem::path& path) { return path; }

std::string real_path_of(const std::string& path) {
  std::error_code failure;
  std::filesystem::path real = std::filesystem::weakly_canonical(path, failure);
  // In `absent/../link`, the link shows only once the dots are gone.
  if (!failure) real = std::filesystem::weakly_canonical(real, failure);
  return failure ? path : real.string();
}

std::string cache_folder() {
  for (const auto& [variable, rest] : {std::pair("XDG_CACHE_HOME", ""), std::pair("HOME", "/.cache")}) {
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder == '/')
      return std::string(folder) + rest;
  }
  throw error("there is no folder for a cache").with_help("set XDG_CACHE_HOME or HOME");
}

std::string os::make_temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  // A relative path might pass for an option of the program that is given it.
  std::string path = (parent.starts_with('/') ? "" : "./") + parent + "/rewrite-XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) {
    throw error("cannot make a temporary folder: {}", std::strerror(errno))
        .in(parent)
        .with_help("set TMPDIR to a folder that you can write to");
  }
  return path;
}

std::vector<std::string> os::program_folders() {
  std::vector<std::string> folders;
  const char* variable = std::getenv("PATH");
  for (std::string_view rest = variable != nullptr ? variable : ""; !rest.empty();) {
    folders.emplace_back(rest.substr(0, rest.find(':')));
    rest.remove_prefix(std::min(rest.size(), folders.back().size() + 1));
  }
  return folders;
}

std::string os::program_at(const std::string& path) {
  return is_plain_file(path) && ::access(path.c_str(), X_OK) == 0 ? path : "";
}

}  // namespace rewrite
