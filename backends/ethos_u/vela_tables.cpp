#include "backends/ethos_u/vela_tables.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>

namespace rewrite {
namespace {

/// Takes what comes before the first of `separators` off `text`.
std::string_view take_field(std::string_view& text, std::string_view separators) {
  const std::string_view field = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(text.size(), field.size() + 1));
  return field;
}

/// A column of comma-separated values under a line of names. It is empty if the table lacks it.
std::vector<std::string_view> fields_of(std::string_view table, std::string_view column) {
  const std::string quoted = fmt::format("\"{}\"", column);
  std::string_view names = take_field(table, "\n");
  std::size_t position = 0;
  for (std::string_view name; (name = take_field(names, ",\r")) != column && name != quoted; ++position) {
    if (names.empty()) return {};
  }
  std::vector<std::string_view> fields;
  while (!table.empty()) {
    std::string_view row = take_field(table, "\n");
    for (std::size_t i = 0; i < position; ++i) take_field(row, ",");
    fields.push_back(take_field(row, ",\r"));
  }
  return fields;
}

/// What is no number is 0, because a program is good without its estimates.
std::vector<double> column_of(std::string_view table, std::string_view column) {
  std::vector<double> figures;
  for (const std::string_view field : fields_of(table, column)) {
    double figure = 0;
    std::from_chars(field.data(), field.data() + field.size(), figure);
    figures.push_back(std::isfinite(figure) ? figure : 0);
  }
  return figures;
}

/// Vela's debug database is XML around tables of comma-separated values.
std::string_view debug_table(std::string_view database, std::string_view name) {
  const std::string opening = fmt::format("<table name=\"{}\">", name);
  const std::size_t start = database.find('"', std::min(database.find(opening), database.size()) + opening.size());
  return start == std::string_view::npos ? "" : database.substr(start, database.find("]]>", start) - start);
}

}  // namespace

double summary_figure(std::string_view table, std::string_view column) {
  const std::vector<double> figures = column_of(table, column);
  return figures.empty() ? 0 : figures.front();
}

std::string summary_memory(std::string_view table, std::string_view column) {
  const std::vector<std::string_view> fields = fields_of(table, column);
  if (fields.empty()) return "";
  // Vela says this where the constants share the SRAM, and its estimates assume that speed.
  if (fields.front() == "On-chip Flash") return "SRAM, or flash as fast";
  return fields.front() == "Off-chip Flash" ? "flash" : std::string(fields.front());
}

/// The per-layer table that Vela prints names only the last tensor of a fused chain, which would charge a convolution
/// to its activation. The database names the operator that leads the chain.
std::vector<Costs::Layer> layers_of(std::string_view database) {
  const std::vector<double> ids = column_of(debug_table(database, "source"), "id");
  const std::vector<double> positions = column_of(debug_table(database, "source"), "ext_key");
  std::unordered_map<std::int64_t, std::size_t> position_by_id;
  for (std::size_t i = 0; i < std::min(ids.size(), positions.size()); ++i)
    position_by_id.emplace(std::llround(ids[i]), std::llround(positions[i]));

  const std::vector<double> sources = column_of(debug_table(database, "perf"), "source_id");
  const std::vector<double> cycles = column_of(debug_table(database, "perf"), "op_cycles");
  const std::vector<double> usage = column_of(debug_table(database, "perf"), "staging_usage");
  std::vector<Costs::Layer> layers;
  std::size_t position = 0;  // an operation that Vela added on its own is charged to the one before it
  for (std::size_t i = 0; i < std::min(sources.size(), cycles.size()); ++i) {
    const auto found = position_by_id.find(std::llround(sources[i]));
    if (found != position_by_id.end()) position = found->second;
    layers.push_back({position, std::llround(cycles[i]), i < usage.size() ? std::llround(usage[i]) : 0});
  }
  return layers;
}

}  // namespace rewrite
