#include "ir/support/os/paths.hpp"

#include <algorithm>

#include "ir/support/os/native_path.hpp"
#include "ir/support/os/system.hpp"

namespace rewrite {

namespace fs = std::filesystem;

std::string folder_of(std::string_view path) { return os::text_of(os::native(path).parent_path()); }

std::string stem_of(std::string_view path) { return os::text_of(os::native(path).stem()); }

std::string with_extension(std::string_view path, std::string_view extension) {
  return os::text_of(os::native(path).replace_extension(os::native(extension)));
}

std::string path_in(std::string_view folder, std::string_view path) {
  return os::text_of(os::native(folder) / os::native(path));
}

std::string path_from(std::string_view folder, std::string_view path) {
  const fs::path relative = os::native(path).lexically_relative(os::native(folder));
  return relative.empty() ? std::string(path) : os::text_of(relative);
}

bool names_a_folder(std::string_view path) { return os::native(path).has_parent_path(); }

bool names_a_drive(std::string_view path) { return os::native(path).has_root_name(); }

bool leads_outside(std::string_view path) {
  const fs::path normal = os::native(path).lexically_normal();
  return normal.empty() || normal.has_root_path() || *normal.begin() == "..";
}

bool path_exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(os::native(path), ignored);
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code missing;
  return fs::equivalent(os::native(a), os::native(b), missing);
}

std::vector<std::string> entries_of(const std::string& folder, std::string_view prefix) {
  std::vector<std::string> entries;
  std::error_code failure;
  for (fs::directory_iterator entry(os::native(folder), failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (os::text_of(entry->path().filename()).starts_with(prefix)) entries.push_back(os::text_of(entry->path()));
  }
  return entries;
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(os::native(path), ignored);
}

bool is_plain_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(os::native(path), ignored);
}

std::vector<std::string> files_under(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(os::native(folder), failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored; entry->is_regular_file(ignored)) {
      files.push_back(os::text_of(entry->path()));
    }
  }
  if (failure) throw error("cannot read the folder: {}", failure.message()).in(folder);
  std::ranges::sort(files);
  return files;
}

void make_folder(const std::string& path) {
  std::error_code failure;
  fs::create_directories(os::native(path), failure);
  if (failure) throw error("cannot make the folder: {}", failure.message()).in(path);
}

std::string locate_program(const std::string& program) {
  if (names_a_folder(program)) return os::program_at(program);
  for (const std::string& folder : os::program_folders()) {
    if (std::string file = os::program_at(path_in(folder, program)); !file.empty()) return file;
  }
  return {};
}

std::string program_beside_this(const std::string& name) {
  const std::string running = this_program();
  return running.empty() ? "" : os::program_at(path_in(folder_of(running), name));
}

}  // namespace rewrite
