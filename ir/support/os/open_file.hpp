// What reading and writing files share.
#pragma once

#include <cerrno>
#include <cstring>
#include <utility>

#include <unistd.h>

#include "ir/support/diagnostic.hpp"

namespace rewrite {

class OpenFile {
 public:
  explicit OpenFile(int number) : number_(number) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (number_ >= 0) ::close(number_);
  }
  [[nodiscard]] int number() const { return number_; }
  /// Some file systems report a failed write only here.
  bool close() { return ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

/// From `errno`.
[[nodiscard]] inline Error system_failure(const std::string& path, std::string_view action) {
  return error("cannot {} the file: {}", action, std::strerror(errno)).in(path);
}

}  // namespace rewrite
