#include "serialize/report/drawing.hpp"

#include <algorithm>

#include <range/v3/view/enumerate.hpp>

#include "ir/support/diagnostic.hpp"
#include "serialize/report/escape.hpp"
#include "serialize/report/text.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kColours = 5;
constexpr int kBoxesInRow = 8;
constexpr int kBoxWidth = 124;
constexpr int kBoxHeight = 34;
constexpr int kCellWidth = 142;
constexpr int kCellHeight = 58;
constexpr std::size_t kLabelBytes = 21;

/// The middle of a box.
struct Point {
  int x;
  int y;
};

Point place_of(std::size_t step) {
  const int row = static_cast<int>(step) / kBoxesInRow;
  const int along = static_cast<int>(step) % kBoxesInRow;
  const int column = row % 2 == 0 ? along : kBoxesInRow - 1 - along;
  return {(column * kCellWidth) + (kCellWidth / 2), (row * kCellHeight) + (kCellHeight / 2) + 4};
}

/// The end of a path says the most.
std::string label_of(std::string_view name) {
  if (name.size() <= kLabelBytes) return markup(name);
  name.remove_prefix(name.size() - kLabelBytes + 1);
  while (!name.empty() && (static_cast<unsigned char>(name.front()) & 0xC0) == 0x80) name.remove_prefix(1);
  return "&hellip;" + markup(name);
}

/// Straight to the next box, and otherwise a curve through the gap between rows.
std::string draw_edge(std::size_t source, std::size_t reader) {
  constexpr int kBend = 19;
  const Point from = place_of(source);
  const Point to = place_of(reader);
  if (from.y == to.y && reader == source + 1) {
    const int side = from.x < to.x ? kBoxWidth / 2 : -kBoxWidth / 2;
    return fmt::format(R"(<path d="M{} {}H{}"/>)", from.x + side, from.y, to.x - side);
  }
  const int leaving = from.y == to.y ? -1 : 1;
  const int start = from.y + (leaving * kBoxHeight / 2);
  const int end = to.y - (kBoxHeight / 2);
  return fmt::format(R"(<path d="M{0} {1}C{0} {2} {3} {4} {3} {5}"/>)", from.x, start, start + (leaving * kBend), to.x,
                     end - kBend, end);
}

std::string draw_box(const Report::Step& step, Point middle) {
  const Origin& origin = step.origin;
  const std::string kind(to_string(step.kind));
  const std::string& name = origin.module.empty() ? origin.name : origin.module;
  const bool is_port = origin.op.empty();
  const std::string op = is_port ? kind : short_op_name(origin.op);
  return fmt::format(
      R"svg(<g class="{}" transform="translate({} {})"><title>{}</title><rect x="{}" y="{}" width="{}" height="{}" rx="6"/>)svg"
      R"(<text y="-3">{}</text><text y="10" class="op">{}</text></g>)"
      "\n",
      step.kind == Report::Step::Kind::Delegate ? delegate_class(step.delegate) : kind, middle.x, middle.y,
      markup(is_port ? origin.name : to_string(origin)), -kBoxWidth / 2, -kBoxHeight / 2, kBoxWidth, kBoxHeight,
      label_of(name.empty() ? kind : name), label_of(op));
}

}  // namespace

std::string delegate_class(std::size_t delegate) { return fmt::format("npu{}", delegate % kColours); }

std::string draw_steps(std::span<const Report::Step> steps) {
  const std::size_t rows = (steps.size() + kBoxesInRow - 1) / kBoxesInRow;
  std::string svg = fmt::format(
      R"(<svg id="graph" role="img" aria-label="The partitioned graph" viewBox="0 0 {} {}"><marker id="arrow" )"
      R"(markerWidth="5" markerHeight="6" refX="5" refY="3" orient="auto"><path d="M0 0L5 3L0 6z"/></marker>)"
      R"(<g class="edges">)",
      kBoxesInRow * kCellWidth, (rows * kCellHeight) + 4);
  for (const auto& [i, step] : ranges::views::enumerate(steps)) {
    for (const std::size_t source : step.reads) svg += draw_edge(source, i);
  }
  svg += "</g>\n";
  for (const auto& [i, step] : ranges::views::enumerate(steps)) svg += draw_box(step, place_of(i));
  return svg + "</svg>\n";
}

std::string draw_dots(const std::vector<Dot>& dots) {
  const auto share = [&](const Dot& dot, double Dot::* axis) {
    const auto [least, most] = std::ranges::minmax(dots, {}, axis);
    return most.*axis > least.*axis ? (dot.*axis - least.*axis) / (most.*axis - least.*axis) : 0.5;
  };
  std::string svg = R"(<svg class="plot npu0">)";
  for (const Dot& dot : dots) {
    svg += fmt::format(R"(<circle cx="{:.1f}%" cy="{:.1f}%" r="5"><title>{}</title></circle>)",
                       4 + (92 * share(dot, &Dot::x)), 90 - (80 * share(dot, &Dot::y)), markup(dot.tip));
  }
  return svg + "</svg>";
}

std::string draw_columns(const std::vector<Column>& columns) {
  constexpr double kHeight = 100;
  constexpr std::size_t kFewestSlots = 12;  // so that two modules don't make two walls
  double tallest = 0;
  for (const Column& column : columns) tallest = std::max(tallest, column.height);
  std::string svg = fmt::format(R"(<svg class="plot" viewBox="0 0 {} {}" preserveAspectRatio="none">)",
                                std::max(columns.size(), kFewestSlots), kHeight);
  for (const auto& [i, column] : ranges::views::enumerate(columns)) {
    const double height = column.height > 0 ? std::max(1.0, kHeight * column.height / tallest) : 0;
    svg += fmt::format(R"(<rect class="{}" x="{}" y="{:.1f}" width=".8" height="{:.1f}"><title>{}</title></rect>)",
                       column.style_class, i, kHeight - height, height, markup(column.tip));
  }
  return svg + "</svg>";
}

}  // namespace rewrite
