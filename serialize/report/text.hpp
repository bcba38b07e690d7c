// Figures and names, as the summary and the reports write them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "serialize/report/report.hpp"

namespace rewrite {

/// As "1.5 KiB".
[[nodiscard]] std::string size_text(std::int64_t bytes);
/// As "950" or "10.1 M".
[[nodiscard]] std::string count_text(double count);
/// The share of `part` in `part + rest`. It is "100%" or "0%" only if that is exact.
[[nodiscard]] std::string share_text(double part, double rest);
/// As "f32[1,3], as i8 with scale 0.5 and zero point 3".
[[nodiscard]] std::string port_text(const Report::Port& port);
/// As "9.8 KiB NPU scratch" and "2.0 KiB host arena".
[[nodiscard]] std::vector<std::string> ram_parts(const Report::Memory& memory);
/// All but the chip's name, as "at 500 MHz, Shared_Sram; scratch in SRAM; program in flash".
[[nodiscard]] std::string setup_text(const ChipSetup& setup);
/// Without its namespace, as "conv2d".
[[nodiscard]] std::string short_op_name(const std::string& op);
/// As "rewrite 0.1.0, Vela 5.1.0".
[[nodiscard]] std::string tools_text(const std::vector<Report::Tool>& tools);
[[nodiscard]] std::string_view to_string(Report::Step::Kind kind);

}  // namespace rewrite
