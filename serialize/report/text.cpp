#include "serialize/report/text.hpp"

#include <algorithm>
#include <array>

#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

/// The length of the character that `text` starts with, or 0 if it is cut off, overlong, a surrogate or out of range.
std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (text.size() < length) return 0;
  unsigned code = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
    code = (code << 6) | (byte(i) & 0x3F);
  }
  const bool is_overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  return is_overlong || (code >= 0xD800 && code < 0xE000) || code > 0x10FFFF ? 0 : length;
}

std::string valid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    valid += length == 0 ? "\xEF\xBF\xBD" : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return valid;
}

}  // namespace

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : valid_utf8(text)) {
    if (c == '"' || c == '\\') quoted += '\\';
    if (static_cast<unsigned char>(c) < 0x20) {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string markup(std::string_view text) {
  std::string escaped;
  for (const char c : printable(valid_utf8(text))) {
    if (std::string_view("<>&\"'").find(c) != std::string_view::npos) {
      escaped += fmt::format("&#{};", static_cast<int>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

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
