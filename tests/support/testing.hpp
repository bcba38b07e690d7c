// Small helpers that many tests share.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

#include "ir/graph.hpp"

namespace rewrite::testing {

/// A graph of built-in ops, from its text form, verified.
Graph graph_of(std::string_view text);
/// A tensor from its text form, such as `f32[2]{1, 2}`.
Tensor tensor_of(std::string_view text);
/// The rendered `Error` that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);
/// Checks that `text` holds `part`, and shows both if not.
void check_contains(std::string_view text, std::string_view part);

/// A new, empty folder that goes when this does.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }
  /// Writes a file into it, and returns its path.
  std::string write(std::string_view name, std::string content) const;

 private:
  std::string path_;
};

}  // namespace rewrite::testing
