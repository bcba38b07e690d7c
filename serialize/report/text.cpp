#include "serialize/report/text.hpp"

#include <algorithm>
#include <array>

#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"

namespace rewrite {

std::string size_text(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  const double kib = static_cast<double>(bytes) / 1024;
  return kib < 10'000 ? fmt::format("{:.1f} KiB", kib) : fmt::format("{:.1f} MiB", kib / 1024);
}

std::string count_text(double count) {
  if (count < 1e4) return fmt::format("{:.0f}", count);
  if (count < 1e6) return fmt::format("{:.1f} k", count / 1e3);
  return count < 1e9 ? fmt::format("{:.1f} M", count / 1e6) : fmt::format("{:.1f} G", count / 1e9);
}

std::string share_text(double part, double rest) {
  if (part == 0) return "0%";
  return rest == 0 ? "100%" : fmt::format("{:.1f}%", std::clamp(100 * part / (part + rest), 0.1, 99.9));
}

std::string port_text(const Report::Port& port) {
  std::string text = to_string(port.type) + (port.channels_last ? ", channels last" : "");
  if (!port.coding) return text;
  if (port.coding->dtype != port.type.dtype()) text += fmt::format(", as {}", to_string(port.coding->dtype));
  // The kernels hold a scale as a float, and this prints all that it takes to get that back.
  return text + fmt::format(" with scale {} and zero point {}", static_cast<float>(port.coding->scale),
                            port.coding->zero_point);
}

std::vector<std::string> ram_parts(const Report::Memory& memory) {
  std::vector<std::string> parts;
  if (memory.temporary_bytes > memory.scratch_bytes) {
    parts.push_back(size_text(memory.temporary_bytes) + " temporary" +
                    (memory.scratch_bytes > 0 ? ", shared with NPU scratch" : ""));
  } else if (memory.scratch_bytes > 0) {
    parts.push_back(size_text(memory.scratch_bytes) + " NPU scratch");
  }
  if (memory.fast_scratch_bytes > 0) parts.push_back(size_text(memory.fast_scratch_bytes) + " fast scratch");
  parts.push_back(size_text(memory.arena_bytes) + " host arena");
  const std::int64_t overlap = memory.arena_bytes + std::max(memory.scratch_bytes, memory.temporary_bytes) +
                               memory.fast_scratch_bytes - memory.ram_bytes;
  if (overlap > 0) parts.push_back("less " + size_text(overlap) + " of overlap");
  return parts;
}

std::string setup_text(const ChipSetup& setup) {
  std::string text = fmt::format("at {:g} MHz, {}", static_cast<double>(setup.clock_hz) / 1e6, setup.memory_mode);
  for (const auto& [region, memory] :
       {std::pair{"scratch", &setup.scratch_memory}, std::pair{"fast scratch", &setup.fast_scratch_memory},
        std::pair{"program", &setup.program_memory}}) {
    if (!memory->empty()) text += fmt::format("; {} in {}", region, *memory);
  }
  return text;
}

std::string short_op_name(const std::string& op) { return op.substr(op.find('.') + 1); }

std::string tools_text(const std::vector<Report::Tool>& tools) {
  return joined(tools, [](const Report::Tool& tool) {
    return tool.name + " " + (tool.version.empty() ? "(version unknown)" : tool.version);
  });
}

std::string_view to_string(Report::Step::Kind kind) {
  constexpr std::array<std::string_view, 4> kNames{"input", "output", "host", "delegate"};
  return kNames.at(static_cast<std::size_t>(kind));
}

}  // namespace rewrite
