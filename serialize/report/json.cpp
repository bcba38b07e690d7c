// The report as JSON. docs/reference/report.schema.json describes it; a breaking change needs a new version.
#include <cmath>
#include <initializer_list>

#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"
#include "serialize/report/escape.hpp"
#include "serialize/report/text.hpp"

namespace rewrite {
namespace {

constexpr int kSchemaVersion = 1;
constexpr const char* kNull = "null";

/// Keys, and values that are JSON already.
using Members = std::initializer_list<std::pair<std::string_view, std::string>>;

std::string members_text(Members members, std::string_view separator) {
  return joined(
      members, [](const auto& member) { return fmt::format("\"{}\": {}", member.first, member.second); }, separator);
}

std::string object(Members members) { return "{" + members_text(members, ", ") + "}"; }
std::string text_or_null(const std::string& text) { return text.empty() ? kNull : json_string(text); }

std::string json(const std::string& text) { return json_string(text); }
std::string json(bool truth) { return truth ? "true" : "false"; }
std::string json(std::int64_t number) { return std::to_string(number); }
std::string json(std::size_t number) { return std::to_string(number); }
std::string json(double number) { return std::isfinite(number) ? fmt::format("{}", number) : kNull; }
std::string json(DType dtype) { return json_string(to_string(dtype)); }

template <typename T>
std::string json(const std::vector<T>& items) {
  return "[" + joined(items, [](const T& item) { return json(item); }) + "]";
}

std::string json(const Report::Estimate& estimate) {
  return object({{"cycles", json(estimate.cycles)}, {"milliseconds", json(estimate.milliseconds)}});
}

std::string json(const Report::Memory& memory) {
  return object({{"ram_bytes", json(memory.ram_bytes)},
                 {"scratch_bytes", json(memory.scratch_bytes)},
                 {"fast_scratch_bytes", json(memory.fast_scratch_bytes)},
                 {"temporary_bytes", json(memory.temporary_bytes)},
                 {"arena_bytes", json(memory.arena_bytes)},
                 {"flash_bytes", json(memory.flash_bytes)}});
}

std::string json(const ChipSetup& setup) {
  if (setup.chip.empty()) return kNull;
  return object({{"chip", json(setup.chip)},
                 {"memory_mode", json(setup.memory_mode)},
                 {"clock_hz", json(setup.clock_hz)},
                 {"program_memory", text_or_null(setup.program_memory)},
                 {"scratch_memory", text_or_null(setup.scratch_memory)},
                 {"fast_scratch_memory", text_or_null(setup.fast_scratch_memory)}});
}

std::string json(const Report::Port::Coding& coding) {
  return object(
      {{"dtype", json(coding.dtype)}, {"scale", json(coding.scale)}, {"zero_point", json(coding.zero_point)}});
}

template <typename T>
std::string json(const std::optional<T>& value) {
  return value ? json(*value) : kNull;
}

std::string json(const Report::Work& work) {
  return object({{"macs", json(work.macs)}, {"elements", json(work.elements)}});
}

std::string json(const Origin& origin) {
  return object({{"op", json(origin.op)},
                 {"name", json(origin.name)},
                 {"module", json(origin.module)},
                 {"line", json(origin.line)}});
}

std::string json(const Report::Tool& tool) {
  return object({{"name", json(tool.name)}, {"version", text_or_null(tool.version)}});
}

std::string json(const Report::Port& port) {
  return object({{"name", json(port.name)},
                 {"dtype", json(port.type.dtype())},
                 {"shape", json(port.type.shape())},
                 {"channels_last", json(port.channels_last)},
                 {"quantization", json(port.coding)}});
}

std::string json(const Report::Delegate& delegate) {
  return object({{"backend", json(delegate.backend)},
                 {"ops", json(delegate.ops)},
                 {"payload_bytes", json(delegate.payload_bytes)},
                 {"scratch_bytes", delegate.estimate ? json(delegate.scratch_bytes) : kNull},
                 {"fast_scratch_bytes", delegate.estimate ? json(delegate.fast_scratch_bytes) : kNull},
                 {"checked", json(delegate.checked)},
                 {"estimate", json(delegate.estimate)},
                 {"form", delegate.form.empty() ? kNull : json(delegate.form)}});
}

std::string json(const Report::HostOp& op) {
  return object({{"origin", json(op.origin)},
                 {"reason", json(op.reason)},
                 {"place", text_or_null(op.place)},
                 {"cause", text_or_null(op.cause)},
                 {"remedy", json(to_string(op.remedy))}});
}

std::string json(const Report::Module& module) {
  return object({{"name", json(module.name)},
                 {"ops", json(module.ops)},
                 {"delegates", json(module.delegates)},
                 {"on_host", json(module.on_host)},
                 {"macs", json(module.macs)},
                 {"weight_bytes", json(module.weight_bytes)},
                 {"cycles", json(module.cycles)},
                 {"snr_db", json(module.snr_db)},
                 {"alone_snr_db", json(module.alone_snr_db)}});
}

std::string json(const Report::Step& step) {
  return object({{"kind", json_string(to_string(step.kind))},
                 {"delegate", step.kind == Report::Step::Kind::Delegate ? json(step.delegate) : kNull},
                 {"origin", json(step.origin)},
                 {"reads", json(step.reads)}});
}

std::string json(const Report::Choice& choice) {
  return object({{"name", json(choice.name)},
                 {"snr_db", json(choice.snr_db)},
                 {"payload_bytes", json(choice.payload_bytes)},
                 {"cycles", json(choice.cycles)}});
}

std::string json(const Report::LiveMemory& live) {
  return object({{"delegate", json(live.delegate)}, {"module", json(live.module)}, {"bytes", json(live.bytes)}});
}

/// An item a line, so that two reports compare well.
template <typename T>
std::string rows(const std::vector<T>& items) {
  return items.empty() ? "[]"
                       : "[\n    " + joined(items, [](const T& item) { return json(item); }, ",\n    ") + "\n  ]";
}

std::string json(const Report::Measurement& measured) {
  return object({{"samples", json(measured.samples)},
                 {"held_out", json(measured.held_out)},
                 {"part", text_or_null(measured.part)},
                 {"agreement", json(measured.agreement)},
                 {"top1", json(measured.top1)},
                 {"float_top1", json(measured.float_top1)}});
}

}  // namespace

std::string write_json(const Report& report) {
  const Members members{{"schema_version", std::to_string(kSchemaVersion)},
                        {"model", json(report.model)},
                        {"output", json(report.output)},
                        {"target", json(report.target)},
                        {"tools", rows(report.tools)},
                        {"work", object({{"npu", json(report.npu_work)}, {"host", json(report.host_work)}})},
                        {"estimate", json(report.estimate)},
                        {"host_instructions", json(report.host_instructions)},
                        {"memory", json(report.memory)},
                        {"setup", json(report.setup)},
                        {"snr_db", json(report.snr_db)},
                        {"measurement", report.measurement ? json(*report.measurement) : kNull},
                        {"inputs", rows(report.inputs)},
                        {"outputs", rows(report.outputs)},
                        {"delegates", rows(report.delegates)},
                        {"kernel_calls", json(report.kernel_calls)},
                        {"kernels", rows(report.kernels)},
                        {"host_ops", rows(report.host_ops)},
                        {"warnings", rows(report.warnings)},
                        {"notes", rows(report.notes)},
                        {"modules", rows(report.modules)},
                        {"steps", rows(report.steps)},
                        {"share", object({{"npu", json(report.npu_share)}, {"host", json(report.host_share)}})},
                        {"error", text_or_null(report.error)},
                        {"choices", rows(report.choices)},
                        {"live_memory", rows(report.live_memory)},
                        {"state", rows(report.state)},
                        {"method", json(report.method)},
                        {"further_methods", "[" + joined(report.further_methods, write_json, ",") + "]"}};
  return "{\n  " + members_text(members, ",\n  ") + "\n}\n";
}

}  // namespace rewrite
