// The report as one page. Users' text reaches it only through `markup`, and never the script or the style sheet.
#include <algorithm>
#include <array>
#include <functional>

#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"
#include "serialize/report/drawing.hpp"
#include "serialize/report/escape.hpp"
#include "serialize/report/text.hpp"

namespace rewrite {
namespace {

/// Of steps, modules or host ops. A browser gets slow with many more.
constexpr std::size_t kMostShown = 2000;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<style>
body { font: 14px/1.45 system-ui, sans-serif; color: #1c2430; background: #f4f6f9; max-width: 1180px; margin: auto;
       padding: 20px 24px; overflow-wrap: anywhere }
h1 { font-size: 22px; margin: 0 } h2 { font-size: 16px; margin: 0 0 8px }
section, .row > * { background: #fff; border: 1px solid #dde2ea; border-radius: 8px; padding: 12px 16px }
section, .row { margin: 12px 0 } section { overflow-x: auto } p { margin: 2px 0 }
.row { display: flex; flex-wrap: wrap; gap: 12px } .row > * { flex: 1 1 150px; margin: 0 }
.row b { display: block; font-size: 22px } small, th { color: #5b6677; font-size: 12px } small { display: block }
.warning { background: #fff4e0; border-color: #e8b765 }
table { border-collapse: collapse; width: 100% } th { white-space: nowrap }
th, td { text-align: left; padding: 4px 8px; border-bottom: 1px solid #edf0f4; vertical-align: top }
th button { all: unset; cursor: pointer } th button:focus-visible { outline: 2px solid #3572c6 }
[aria-sort=ascending] button::after { content: " \25B2" } [aria-sort=descending] button::after { content: " \25BC" }
.figure { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; min-width: 84px }
td.figure { background: linear-gradient(#d9e7fa 0 0) no-repeat right top 6px / var(--bar, 0) 17px }
td:first-child { min-width: 200px }
.npu0 { --ink: #3572c6; --tint: #e3edfb } .npu1 { --ink: #23906b; --tint: #ddf4eb }
.npu2 { --ink: #8156c4; --tint: #eee6fa } .npu3 { --ink: #1a8ba3; --tint: #dcf3f8 }
.npu4 { --ink: #b8478f; --tint: #f9e4f1 } .host { --ink: #cf7414; --tint: #fdeeda }
.input, .output, .fused { --ink: #8792a3; --tint: #f4f6f9 }
.tag { border: 1px solid var(--ink); background: var(--tint); border-radius: 9px; padding: 0 7px; font-size: 12px;
       white-space: nowrap }
.plot { display: block; width: 100%; height: 96px; margin: 6px 0 4px; border-bottom: 1px solid #c4ccd8 }
.plot rect, .plot circle { fill: var(--ink) } .plot :hover { fill: #1c2430 }
#graph { min-width: 900px } #graph rect { fill: var(--tint); stroke: var(--ink) }
#graph text { font-size: 10px; text-anchor: middle; fill: #1c2430 } #graph .op { fill: #5b6677 }
.edges path { fill: none; stroke: #8792a3; marker-end: url(#arrow) } #arrow { fill: #8792a3 }
</style>
)";

/// A cell without a figure has an empty `data-value`, and goes last in either direction.
constexpr std::string_view kScript = R"(<script>
const heads = [...document.querySelectorAll("#modules th")];
heads.forEach((head, column) => head.addEventListener("click", () => {
  const isFigure = head.classList.contains("figure");
  const before = head.getAttribute("aria-sort");
  const descends = before ? before === "ascending" : head.dataset.worst === "highest";
  heads.forEach(other => other.removeAttribute("aria-sort"));
  head.setAttribute("aria-sort", descends ? "descending" : "ascending");
  const body = document.querySelector("#modules tbody");
  const key = row => isFigure ? row.cells[column].dataset.value : row.cells[column].textContent;
  const compare = isFigure ? (a, b) => a - b : new Intl.Collator("en", {numeric: true}).compare;
  body.append(...[...body.rows].sort((a, b) =>
    (key(a) === "") - (key(b) === "") || (descends ? -1 : 1) * compare(key(a), key(b))));
}));
</script>
)";

using Module = Report::Module;
using Figure = std::optional<double>;

/// A column of figures in the table of modules.
struct Measure {
  std::string_view title;
  Figure (*of)(const Module&);
  std::string (*text)(double);
  bool highest_is_worst = true;
  bool is_plotted = true;
};

std::string decibel_text(double decibels) { return fmt::format("{:.1f} dB", decibels); }
std::string bytes_text(double bytes) { return size_text(static_cast<std::int64_t>(bytes)); }
Figure unless_zero(double figure) { return figure > 0 ? Figure(figure) : std::nullopt; }

constexpr std::array<Measure, 5> kMeasures{{
    {"Cycles", [](const Module& module) { return Figure(module.cycles); }, count_text},
    {"MACs", [](const Module& module) { return unless_zero(module.macs); }, count_text, true, false},
    {"Weights", [](const Module& module) { return unless_zero(static_cast<double>(module.weight_bytes)); }, bytes_text},
    {"SNR here", [](const Module& module) { return module.snr_db; }, decibel_text, false},
    {"SNR alone", [](const Module& module) { return module.alone_snr_db; }, decibel_text, false, false},
}};

template <typename T>
std::span<const T> shown(const std::vector<T>& items) {
  return std::span(items).first(std::min(items.size(), kMostShown));
}

/// `count` is that of the items that `content` was to show.
std::string section(std::string_view title, const std::string& content, std::size_t count = 0) {
  const std::string cut =
      fmt::format("<small>These are the first {} of {}; the JSON report has all.</small>", kMostShown, count);
  return fmt::format("<section><h2>{}</h2>\n{}{}</section>\n", title, count > kMostShown ? cut : "", content);
}

std::string name_of(const Module& module) { return module.name.empty() ? "(top level)" : module.name; }
std::string tag(const std::string& style_class, const std::string& text) {
  return fmt::format(R"(<span class="tag {}">{}</span> )", style_class, text);
}
std::string delegate_tag(std::size_t index) { return tag(delegate_class(index), fmt::format("delegate {}", index)); }

std::string cards(const Report& report) {
  std::string html;
  const auto card = [&](std::string_view title, const std::string& figure, const std::string& detail) {
    html += fmt::format("<div><small>{}</small><b>{}</b><small>{}</small></div>", title, figure, detail);
  };
  const bool has_macs = report.npu_share.macs + report.host_share.macs > 0;
  const double npu = has_macs ? report.npu_share.macs : report.npu_share.elements;
  const double host = has_macs ? report.host_share.macs : report.host_share.elements;
  card("On the NPU", share_text(npu, host),
       fmt::format("of {} {}", count_text(npu + host), has_macs ? "MACs" : "elements"));
  if (report.host_instructions)
    card("Host instructions, estimated", count_text(*report.host_instructions), "as plain C on a Cortex-M55");
  if (report.estimate) {
    card("NPU time, estimated", fmt::format("{:.2f} ms", report.estimate->milliseconds),
         count_text(static_cast<double>(report.estimate->cycles)) + " cycles");
  }
  if (const std::optional<Report::Memory>& memory = report.memory) {
    card("RAM", size_text(memory->ram_bytes), joined(ram_parts(*memory), "<br>"));
    card("Flash", size_text(memory->flash_bytes),
         counted(report.delegates.size(), "delegate") + "<br>" + counted(report.kernel_calls, "kernel call"));
  }
  if (!report.setup.chip.empty()) card("Built for", markup(report.setup.chip), markup(setup_text(report.setup)));
  if (report.snr_db) card("Signal to noise", decibel_text(*report.snr_db), "against float");
  return "<div class=\"row\">" + html + "</div>\n";
}

/// Empty if no module has the figure.
std::string plot(const Measure& measure, std::span<const Module> modules) {
  std::vector<Column> columns;
  std::size_t worst = 0;
  for (const Module& module : modules) {
    const Figure figure = measure.of(module);
    if (!figure) continue;
    std::string style_class = module.on_host ? "host" : "fused";
    if (!module.delegates.empty()) style_class = delegate_class(module.delegates.front());
    columns.push_back({*figure, style_class, name_of(module) + ": " + measure.text(*figure)});
    if (measure.highest_is_worst ? *figure > columns[worst].height : *figure < columns[worst].height)
      worst = columns.size() - 1;
  }
  if (columns.empty()) return {};
  return fmt::format("<figure><strong>{}</strong>, by module{}<small>{} in {}</small></figure>\n", measure.title,
                     draw_columns(columns), measure.highest_is_worst ? "Most" : "Lowest", markup(columns[worst].tip));
}

std::string plots(std::span<const Module> modules) {
  std::string html;
  for (const Measure& measure : kMeasures) html += measure.is_plotted ? plot(measure, modules) : "";
  return "<div class=\"row\">" + html + "</div>\n";
}

std::string plot_choices(std::span<const Report::Choice> choices, std::string_view title,
                         std::int64_t Report::Choice::* cost, const std::function<std::string(std::int64_t)>& text) {
  if (choices.size() < 2) return {};
  std::vector<Dot> dots;
  for (const Report::Choice& each : choices) {
    dots.push_back({static_cast<double>(each.*cost), each.snr_db,
                    fmt::format("{}: {}, {}", each.name, decibel_text(each.snr_db), text(each.*cost))});
  }
  const auto [least, most] = std::ranges::minmax(choices, {}, cost);
  const auto [worst, best] = std::ranges::minmax(choices, {}, &Report::Choice::snr_db);
  return fmt::format(
      "<figure><strong>Accuracy against {}</strong>, for the choices tried{}"
      "<small>Across from {} to {}, and up from {} to {}</small></figure>\n",
      title, draw_dots(dots), text(least.*cost), text(most.*cost), decibel_text(worst.snr_db),
      decibel_text(best.snr_db));
}

std::string plot_live_memory(std::span<const Report::LiveMemory> layers) {
  if (layers.empty()) return {};
  std::vector<Column> columns;
  for (const auto& [delegate, module, bytes] : layers)
    columns.push_back({static_cast<double>(bytes), delegate_class(delegate),
                       (module.empty() ? "" : module + ": ") + size_text(bytes)});
  return fmt::format("<figure><strong>SRAM in use</strong>, by layer{}<small>Most in {}</small></figure>\n",
                     draw_columns(columns), markup(std::ranges::max(columns, {}, &Column::height).tip));
}

std::string plots_of_costs(const Report& report) {
  const std::string html = plot_live_memory(shown(report.live_memory)) +
                           plot_choices(report.choices, "flash", &Report::Choice::payload_bytes,
                                        [](std::int64_t bytes) { return size_text(bytes); }) +
                           plot_choices(report.choices, "cycles", &Report::Choice::cycles, [](std::int64_t cycles) {
                             return count_text(static_cast<double>(cycles)) + " cycles";
                           });
  return html.empty() ? html : "<div class=\"row\">" + html + "</div>\n";
}

std::string figure_cell(const Measure& measure, Figure figure, double highest) {
  if (!figure) return R"(<td class="figure" data-value=""></td>)";
  return fmt::format(R"(<td class="figure" data-value="{}" style="--bar:{:.0f}%">{}</td>)", *figure,
                     *figure > 0 ? 95 * *figure / highest : 0, measure.text(*figure));
}

std::string module_table(std::span<const Module> modules) {
  std::string html = R"(<table id="modules"><thead><tr><th><button>Module</button></th>)"
                     "<th><button>Ops</button></th><th><button>Runs in</button></th>";
  std::vector<std::pair<const Measure*, double>> columns;  // with the highest figure of each
  for (const Measure& measure : kMeasures) {
    Figure highest;
    for (const Module& module : modules) highest = std::max(highest, measure.of(module));
    if (!highest) continue;
    columns.emplace_back(&measure, *highest);
    html += fmt::format(R"(<th class="figure" data-worst="{}"><button>{}</button></th>)",
                        measure.highest_is_worst ? "highest" : "lowest", measure.title);
  }
  html += "</tr></thead><tbody>\n";
  for (const Module& module : modules) {
    html += fmt::format("<tr><td>{}</td><td>{}</td><td>", markup(name_of(module)),
                        markup(joined(module.ops, short_op_name)));
    for (const std::size_t delegate : module.delegates) html += delegate_tag(delegate);
    html += (module.on_host ? tag("host", "host") : "") + "</td>";
    for (const auto& [measure, highest] : columns) html += figure_cell(*measure, measure->of(module), highest);
    html += "</tr>\n";
  }
  return "<small>Click a heading to sort. Work that is fused counts for the first module of the chain. SNR here is at "
         "the module's output; SNR alone is the model's if only this module were quantized.</small>" +
         html + "</tbody></table>";
}

std::string host_table(std::span<const Report::HostOp> ops) {
  std::string html = R"(<table id="host"><tr><th>Op</th><th>Reason</th><th>Remedy</th></tr>)";
  for (const Report::HostOp& op : ops) {
    html += fmt::format("<tr><td>{}</td><td>{}{}<small>{}</small></td><td>{}</td></tr>\n", markup(to_string(op.origin)),
                        markup(op.reason), op.cause.empty() ? "" : ", because " + markup(op.cause), markup(op.place),
                        markup(to_string(op.remedy)));
  }
  return html + "</table>";
}

std::string interface_table(const Report& report) {
  std::string html;
  const auto row = [&](const std::string& name, const std::string& text) {
    html += fmt::format("<tr><td>{}</td><td>{}</td></tr>\n", markup(name), markup(text));
  };
  for (const Report::Port& port : shown(report.inputs)) row("Input " + port.name, port_text(port));
  for (const Report::Port& port : shown(report.outputs)) row("Output " + port.name, port_text(port));
  for (const Report::Port& port : shown(report.state)) row("State " + port.name, port_text(port));
  row("Kernels to link", report.kernels.empty() ? "none" : joined(report.kernels));
  return "<table>" + html + "</table>";
}

std::string legend(const Report& report) {
  std::string html = tag("host", "host");
  for (std::size_t i = 0; i < shown(report.delegates).size(); ++i) html += delegate_tag(i);
  return "<p>" + html + "</p>";
}

std::string method_sections(const Report& report, bool is_one_of_several) {
  std::string html = is_one_of_several ? fmt::format("<h1>Method {}</h1>\n", markup(report.method)) : "";
  for (const std::string& warning : report.warnings)
    html += fmt::format("<section class=\"warning\">Warning: {}</section>\n", markup(warning));
  for (const std::string& note : report.notes) html += fmt::format("<section>Note: {}</section>\n", markup(note));
  if (!report.error.empty() && report.steps.empty()) return html;
  html += cards(report) + plots(shown(report.modules)) + plots_of_costs(report);
  if (!report.host_ops.empty())
    html += section("Left on the host", host_table(shown(report.host_ops)), report.host_ops.size());
  html += section("Graph", legend(report) + draw_steps(shown(report.steps)), report.steps.size());
  html += section("Modules", module_table(shown(report.modules)), report.modules.size());
  html += section("Interface", interface_table(report), std::max(report.inputs.size(), report.outputs.size()));
  return html;
}

}  // namespace

std::string write_html(const Report& report) {
  const std::string title = markup(report.output.substr(report.output.rfind('/') + 1) + " for " + report.target);
  std::string html(kHead);
  html += fmt::format("<title>{0}</title></head><body>\n<h1>{0}</h1><small>From {1}, by {2}</small>\n", title,
                      markup(report.model), markup(tools_text(report.tools)));
  if (!report.error.empty())
    html += fmt::format("<section class=\"warning\"><h2>The compile failed</h2><pre>{}</pre></section>\n",
                        markup(report.error));
  html += method_sections(report, !report.further_methods.empty());
  for (const Report& method : report.further_methods) html += method_sections(method, true);
  return html.append(kScript) + "</body></html>\n";
}

}  // namespace rewrite
