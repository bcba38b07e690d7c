#include "driver/summary.hpp"

#include <algorithm>
#include <map>

#include "driver/report.hpp"
#include "ir/support/words.hpp"
#include "serialize/report/text.hpp"

namespace rewrite {
namespace {

/// More than these would push the rest off the screen.
constexpr std::size_t kMostDelegatesListed = 4;
constexpr std::size_t kMostPortsListed = 3;
constexpr std::size_t kMostReasonsListed = 5;

template <typename T>
std::span<const T> at_most(std::size_t most, const std::vector<T>& items) {
  return std::span(items).first(std::min(items.size(), most));
}

std::string estimate_text(const Report& report, const Report::Estimate& estimate) {
  return fmt::format("{} estimates {} cycles, {:.2f} ms", report.estimator, estimate.cycles, estimate.milliseconds);
}

std::string describe_delegates(const Report& report) {
  std::string text;
  std::size_t index = 0;
  for (const Report::Delegate& delegate : at_most(kMostDelegatesListed, report.delegates)) {
    text +=
        fmt::format("  delegate {}: {}, {}", index++, counted(delegate.ops, "op"), size_text(delegate.payload_bytes));
    if (delegate.estimate)
      text += fmt::format(", {} scratch; {}", size_text(delegate.scratch_bytes + delegate.fast_scratch_bytes),
                          estimate_text(report, *delegate.estimate));
    if (!delegate.form.empty()) text += fmt::format("; best {}", delegate.form);
    text += "\n";
  }
  if (report.delegates.size() > index) text += fmt::format("  and {} more\n", report.delegates.size() - index);
  if (report.estimate && index > 1)
    text += fmt::format("  all delegates{}: {}\n", report.has_control_flow ? ", once each" : "",
                        estimate_text(report, *report.estimate));
  return text;
}

std::string describe_host(const Report& report) {
  std::string text = fmt::format("  host: {}", counted(report.kernel_calls, "kernel call"));
  if (report.kernel_calls > 0 && report.host_ops.empty() && !report.delegates.empty())
    text += ", only to convert at the edges";
  if (report.memory) text += fmt::format("; {} arena", size_text(report.memory->arena_bytes));
  if (report.kernels.empty()) return text + "\n";
  return text + "\n  kernels to link: " + joined(report.kernels) + "\n";
}

std::string describe_host_time(const Report& report) {
  const double count = report.host_instructions.value_or(0);
  if (count == 0) return {};
  std::string text = fmt::format("  host time: about {} instructions, as plain C on a Cortex-M55", count_text(count));
  if (report.setup.clock_hz > 0)
    text += fmt::format("; {:.2f} ms at one a cycle", 1000 * count / static_cast<double>(report.setup.clock_hz));
  return text + "\n";
}

std::string describe_work(const Report& report) {
  if (report.delegates.empty()) return {};
  const Report::Work& npu = report.npu_share;
  const Report::Work& host = report.host_share;
  if (npu.elements + host.elements == 0) return {};
  std::string text = "  on the NPU: ";
  if (npu.macs + host.macs > 0)
    text += fmt::format("{} of {} multiply-accumulates, ", share_text(npu.macs, host.macs),
                        count_text(npu.macs + host.macs));
  return text + fmt::format("{} of {} elements computed\n", share_text(npu.elements, host.elements),
                            count_text(npu.elements + host.elements));
}

std::string describe_memory(const Report::Memory& memory) {
  const std::vector<std::string> parts = ram_parts(memory);
  return fmt::format("  memory: {} RAM{}, {} flash\n", size_text(memory.ram_bytes),
                     parts.size() > 1 ? " (" + joined(parts) + ")" : "", size_text(memory.flash_bytes));
}

std::string describe_checks(const std::vector<Report::Delegate>& delegates) {
  if (delegates.empty() || !delegates.front().checked.has_value()) return {};
  const auto unverified = static_cast<std::size_t>(std::ranges::count(delegates, false, &Report::Delegate::checked));
  if (unverified > 0) return fmt::format("  not verified: {}\n", counted(unverified, "command stream"));
  return fmt::format("  checked: in simulation, {} gives exactly its graph's results\n",
                     delegates.size() == 1 ? "the command stream" : "each command stream");
}

std::string describe_ports(const std::string& side, const std::vector<Report::Port>& ports) {
  std::string text;
  for (const Report::Port& port : at_most(kMostPortsListed, ports))
    text += fmt::format("  {} {}: {}\n", side, port.name, port_text(port));
  if (ports.size() > kMostPortsListed)
    text += fmt::format("  and {}\n", counted(ports.size() - kMostPortsListed, "more " + side));
  return text;
}

std::string describe_figure(double snr_db, const Report::Measurement& measured) {
  std::string text = fmt::format("  accuracy: {:.1f} dB signal to noise, against float{}\n", snr_db,
                                 measured.part.empty() ? "" : ", in " + measured.part);
  text += fmt::format("    on {}, of which calibration saw {}\n", counted(measured.samples, "sample"),
                      measured.held_out == 0                  ? "all"
                      : measured.held_out == measured.samples ? "none"
                                                              : std::to_string(measured.samples - measured.held_out));
  if (!measured.agreement) return text;
  text += fmt::format("    top-1: {:.1f}% as in float", 100 * *measured.agreement);
  if (measured.top1 && measured.float_top1)
    text += fmt::format("; {:.1f}% right by the labels, and in float {:.1f}%", 100 * *measured.top1,
                        100 * *measured.float_top1);
  return text + "\n";
}

/// Ops of one kind that stay for the same reason share an entry.
std::string describe_reasons(const std::vector<Report::HostOp>& ops) {
  struct Entry {
    const Report::HostOp* first;
    std::size_t count;
  };
  std::vector<Entry> entries;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> positions;
  for (const Report::HostOp& op : ops) {
    const auto [entry, is_new] = positions.try_emplace({op.origin.op, op.reason}, entries.size());
    if (is_new) entries.push_back({&op, 0});
    ++entries[entry->second].count;
  }
  std::string text;
  for (const Entry& entry : at_most(kMostReasonsListed, entries)) {
    const Report::HostOp& op = *entry.first;
    text += fmt::format("    {}{}\n      {}{}\n", to_string(op.origin),
                        entry.count > 1 ? fmt::format(", and {} more like it", entry.count - 1) : "", op.reason,
                        op.place.empty() ? "" : fmt::format(" [{}]", op.place));
    if (!op.cause.empty()) text += fmt::format("      because {}\n", op.cause);
    text += fmt::format("      {}\n", to_string(op.remedy));
  }
  if (entries.size() > kMostReasonsListed)
    text +=
        fmt::format("    and {}; --report lists all\n", counted(entries.size() - kMostReasonsListed, "more reason"));
  return text;
}

std::string describe_state(const std::vector<Report::Port>& state) {
  if (state.empty()) return {};
  std::int64_t bytes = 0;
  for (const Report::Port& each : state) bytes += each.type.bytes();
  const auto floats =
      std::ranges::count_if(state, [](const Report::Port& each) { return is_float(each.type.dtype()); });
  return fmt::format("  state: {} in {}, {}\n", size_text(bytes), counted(state.size(), "tensor"),
                     floats == 0 ? "kept as integers" : fmt::format("{} of them kept as floats", floats));
}

/// What all methods have in common.
std::string describe_program(const Report& report) {
  std::string text = report.memory ? describe_memory(*report.memory) : "";
  if (!report.setup.chip.empty()) text += fmt::format("  chip: {} {}\n", report.setup.chip, setup_text(report.setup));
  return text;
}

std::string describe_method(const Report& report, const std::string& title, bool is_all) {
  std::string text = fmt::format("{}: {} for {}\n", title, counted(report.delegates.size(), "delegate"), report.target);
  text += describe_delegates(report) + describe_checks(report.delegates) + describe_host(report) +
          describe_host_time(report) + describe_work(report);
  if (is_all) text += describe_program(report);
  text +=
      describe_ports("input", report.inputs) + describe_ports("output", report.outputs) + describe_state(report.state);
  if (report.snr_db && report.measurement) text += describe_figure(*report.snr_db, *report.measurement);
  if (!report.snr_db && report.measurement) text += "  accuracy: unknown, since the outputs are zero on every sample\n";
  text += fmt::format("  tools: {}\n", tools_text(report.tools));
  if (!report.host_ops.empty()) text += "  left on the host:\n" + describe_reasons(report.host_ops);
  for (const std::string& note : report.notes) text += fmt::format("note: {}\n", note);
  return text;
}

}  // namespace

std::string describe_host_ops(const Compiled& compiled) {
  return printable(describe_reasons(explain_host_ops(compiled)));
}

std::string summarize(const Report& report) {
  if (report.further_methods.empty()) return printable(describe_method(report, report.output, true));
  std::string text =
      fmt::format("{}: {} methods for {}\n", report.output, report.further_methods.size() + 1, report.target);
  text += describe_program(report) + describe_method(report, report.method, false);
  for (const Report& method : report.further_methods) text += describe_method(method, method.method, false);
  return printable(text);
}

}  // namespace rewrite
