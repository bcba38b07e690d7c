#include "ir/support/os/temporary_folder.hpp"

#include <algorithm>

#include "ir/support/os/native_path.hpp"
#include "ir/support/os/system.hpp"

namespace rewrite {

TemporaryFolder::TemporaryFolder() : path_(os::make_temporary_folder()) {}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(os::native(path_), ignored);
}

std::vector<std::string> TemporaryFolder::files() const {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(os::native(path_), ignored)) {
    if (entry.is_regular_file(ignored)) names.push_back(os::text_of(entry.path().filename()));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace rewrite
