#include "ir/support/os/temporary_folder.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "ir/support/diagnostic.hpp"

namespace rewrite {

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  // A relative path might pass for an option of the program that is given it.
  path_ = (parent.starts_with('/') ? "" : "./") + parent + "/rewrite-XXXXXX";
  if (::mkdtemp(path_.data()) == nullptr) {
    throw error("cannot make a temporary folder: {}", std::strerror(errno))
        .in(parent)
        .with_help("set TMPDIR to a folder that you can write to");
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::vector<std::string> TemporaryFolder::files() const {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path_, ignored)) {
    if (entry.is_regular_file(ignored)) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace rewrite
