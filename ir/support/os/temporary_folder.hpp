// A place for another program to work in.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/support/os/signals.hpp"

namespace rewrite {

/// A new folder under `TMPDIR` or Windows's `TMP`, which goes with all that it holds, also when this process is
/// interrupted.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }
  /// The names of the plain files directly in it, sorted.
  [[nodiscard]] std::vector<std::string> files() const;

 private:
  DeferredSignals signals_;
  std::string path_;
};

}  // namespace rewrite
