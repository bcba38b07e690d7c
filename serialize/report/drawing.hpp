// The report's pictures, as inline SVG. Their colours come from the page's style sheet.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "serialize/report/report.hpp"

namespace rewrite {

/// The style class that colours what runs in this delegate.
[[nodiscard]] std::string delegate_class(std::size_t delegate);

/// Boxes in the order in which they run, winding down the page. `steps` may be any prefix of the report's.
[[nodiscard]] std::string draw_steps(std::span<const Report::Step> steps);

struct Column {
  double height = 0;
  std::string style_class;
  std::string tip;  ///< plain text
};

[[nodiscard]] std::string draw_columns(const std::vector<Column>& columns);

struct Dot {
  double x = 0;
  double y = 0;
  std::string tip;  ///< plain text
};

/// From the least to the most on each axis. There is at least one dot.
[[nodiscard]] std::string draw_dots(const std::vector<Dot>& dots);

}  // namespace rewrite
