#include "ir/support/os/paths.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <unistd.h>

#include "ir/support/diagnostic.hpp"

namespace rewrite {

namespace fs = std::filesystem;

bool path_exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code missing;
  return fs::equivalent(a, b, missing);
}

std::string real_path_of(const std::string& path) {
  std::error_code failure;
  const std::string real = fs::weakly_canonical(path, failure);
  return failure ? path : real;
}

std::vector<std::string> entries_of(const std::string& folder, std::string_view prefix) {
  std::vector<std::string> entries;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure), end; !failure && entry != end; entry.increment(failure)) {
    if (entry->path().filename().string().starts_with(prefix)) entries.push_back(entry->path());
  }
  return entries;
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::vector<std::string> files_under(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored; entry->is_regular_file(ignored)) {
      files.push_back(entry->path());
    }
  }
  if (failure) throw error("cannot read the folder: {}", failure.message()).in(folder);
  std::ranges::sort(files);
  return files;
}

void make_folder(const std::string& path) {
  std::error_code failure;
  fs::create_directories(path, failure);
  if (failure) throw error("cannot make the folder: {}", failure.message()).in(path);
}

std::string cache_folder() {
  for (const auto& [variable, rest] : {std::pair("XDG_CACHE_HOME", ""), std::pair("HOME", "/.cache")}) {
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder == '/')
      return std::string(folder) + rest;
  }
  throw error("there is no folder for a cache").with_help("set XDG_CACHE_HOME or HOME");
}

std::string locate_program(const std::string& program) {
  std::error_code ignored;
  if (program.find('/') != std::string::npos) return fs::canonical(program, ignored);
  const char* variable = std::getenv("PATH");
  for (std::string_view folders = variable != nullptr ? variable : ""; !folders.empty();) {
    const std::string_view folder = folders.substr(0, folders.find(':'));
    const fs::path file = fs::path(folder) / program;
    if (::access(file.c_str(), X_OK) == 0) return fs::canonical(file, ignored);
    folders.remove_prefix(std::min(folders.size(), folder.size() + 1));
  }
  return {};
}

std::string program_beside_this(const std::string& name) {
  std::error_code failure;
  const fs::path file = fs::read_symlink("/proc/self/exe", failure).parent_path() / name;
  const bool is_there = !failure && fs::is_regular_file(file, failure) && ::access(file.c_str(), X_OK) == 0;
  return is_there ? file.string() : "";
}

}  // namespace rewrite
