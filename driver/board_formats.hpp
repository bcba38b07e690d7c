// The kinds of file that hold a whole program for a board. The output's extension chooses one.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "driver/board.hpp"

namespace rewrite {

struct BoardFormat {
  std::string_view extension;
  /// The name of the target that runs what no delegate does. If it is empty, that is `host`, or what extends it.
  std::string (*host)(const Request& request);
  /// Keeps within the request's budget; see `fit_to_budget`.
  Image (*write)(const BoardJob& job);
  bool holds_methods = false;  ///< more than one
  bool calls_driver = false;   ///< if so, it takes only payloads whose backend `has_driver`
};

[[nodiscard]] std::span<const BoardFormat> board_formats();
/// Null for any other file.
[[nodiscard]] const BoardFormat* board_format_of(const std::string& path);

}  // namespace rewrite
