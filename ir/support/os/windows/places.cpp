// Where files, folders and programs are.
#include <algorithm>
#include <random>

#include "ir/support/os/native_path.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/support/os/system.hpp"
#include "ir/support/os/windows/wide.hpp"

namespace rewrite {
namespace {

std::string with_forward_slashes(std::string path) {
  std::ranges::replace(path, '\\', '/');
  return path;
}

std::string variable(const wchar_t* name) {
  return os::text_from([&](wchar_t* buffer, DWORD size) { return ::GetEnvironmentVariableW(name, buffer, size); });
}

/// Past links and junctions, and in the case that its names have on the disk. Empty if there is no such file.
std::string final_path_of(const std::string& path) {
  const os::Handle file(::CreateFileW(os::wide(path).c_str(), 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                                      nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr));
  if (file.get() == INVALID_HANDLE_VALUE) return {};
  const std::string found = with_forward_slashes(os::text_from(
      [&](wchar_t* buffer, DWORD size) { return ::GetFinalPathNameByHandleW(file.get(), buffer, size, 0); }));
  constexpr std::string_view kShare = "//?/UNC/";
  constexpr std::string_view kDrive = "//?/";
  if (found.starts_with(kShare)) return "//" + found.substr(kShare.size());
  return found.starts_with(kDrive) ? found.substr(kDrive.size()) : found;
}

}  // namespace

std::filesystem::path os::native(std::string_view path) { return wide(path); }

std::string os::text_of(const std::filesystem::path& path) { return with_forward_slashes(narrow(path.native())); }

std::string real_path_of(const std::string& path) {
  const std::string whole = with_forward_slashes(os::text_from(
      [&](wchar_t* buffer, DWORD size) { return ::GetFullPathNameW(os::wide(path).c_str(), size, buffer, nullptr); }));
  if (whole.empty()) return path;
  // A drive's name alone means its current folder, so the search stops short of that.
  for (std::size_t end = whole.size(); end > 2 && end != std::string::npos; end = whole.rfind('/', end - 1)) {
    if (const std::string real = final_path_of(whole.substr(0, end)); !real.empty()) return real + whole.substr(end);
  }
  return whole;
}

std::string this_program() {
  return real_path_of(
      os::text_from([](wchar_t* buffer, DWORD size) { return ::GetModuleFileNameW(nullptr, buffer, size); }));
}

std::string cache_folder() {
  const std::string folder = variable(L"LOCALAPPDATA");
  if (folder.empty()) throw error("there is no folder for a cache").with_help("set LOCALAPPDATA");
  return with_forward_slashes(folder);
}

std::string os::make_temporary_folder() {
  const std::string parent = text_from([](wchar_t* buffer, DWORD size) { return ::GetTempPathW(size, buffer); });
  for (std::random_device random;;) {
    std::string path = fmt::format("{}rewrite-{:08x}", parent, random());
    if (::_wmkdir(wide(path).c_str()) == 0) return path;
    if (errno == EEXIST) continue;
    throw error("cannot make a temporary folder: {}", std::strerror(errno))
        .in(parent)
        .with_help("set TMP to a folder that you can write to");
  }
}

std::vector<std::string> os::program_folders() {
  std::vector<std::string> folders(1);
  bool is_quoted = false;
  for (const char letter : variable(L"PATH")) {
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (letter == ';' && !is_quoted) {
      folders.emplace_back();
    } else {
      folders.back() += letter;
    }
  }
  std::erase(folders, "");
  return folders;
}

/// Never a batch file, which Windows would hand to a shell along with the arguments.
std::string os::program_at(const std::string& path) {
  const std::string file = extension_of(path) == ".exe" ? path : path + ".exe";
  return is_plain_file(file) ? file : "";
}

}  // namespace rewrite
