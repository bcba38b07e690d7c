#include "cli/port_options.hpp"

#include <charconv>
#include <set>

#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

/// Takes what comes before the first `separator` off `text`, or else all of it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), field.size() + 1));
  return field;
}

template <typename Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  return failure == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// A number, or a quotient such as `1/255`.
std::optional<double> scale_in(std::string_view text) {
  if (text.find('/') == std::string_view::npos) return whole_text_as<double>(text);
  const std::optional<double> dividend = whole_text_as<double>(take_until(text, '/'));
  const std::optional<double> divisor = whole_text_as<double>(text);
  return dividend && divisor && *divisor != 0 ? std::optional(*dividend / *divisor) : std::nullopt;
}

/// Each `[PORT=]VALUE` as its two parts. The port is empty if the value is for all.
std::vector<std::pair<std::string, std::string>> values_by_port(const CommandLine& line, std::string_view option) {
  std::vector<std::pair<std::string, std::string>> values;
  std::set<std::string> ports;
  for (const std::string& text : line.all(option)) {
    const std::size_t equals = text.rfind('=');
    const bool names_port = equals != std::string::npos && equals > 0;
    const std::string port = names_port ? text.substr(0, equals) : "";
    if (!ports.insert(port).second)
      throw UsageError(fmt::format("--{} is given more than once{}", option, names_port ? " for " + port : ""));
    values.emplace_back(port, names_port ? text.substr(equals + 1) : text);
  }
  return values;
}

PortChoice codes_in(const std::string& port, const std::string& value) {
  static const std::map<std::string_view, DType> types{
      {"int8", DType::I8}, {"uint8", DType::U8}, {"int16", DType::I16}, {"float", DType::F32}};
  std::string_view rest = value;
  const auto type = types.find(take_until(rest, ','));
  const bool has_grid = value.find(',') != std::string::npos;
  const std::optional<double> scale = scale_in(take_until(rest, ','));
  const std::optional<std::int64_t> zero = whole_text_as<std::int64_t>(rest);
  if (port.empty() && (type == types.end() || has_grid || is_float(type->second))) {
    throw UsageError(fmt::format(
        "--io takes int8, uint8 or int16, not `{}`; only with PORT= may it be float, or have a scale", value));
  }
  if (type == types.end() || (has_grid && (!scale || !zero))) {
    throw UsageError(
        fmt::format("--io {0}= takes int8, uint8, int16 or float, or a scale and a zero point too as in "
                    "{0}=uint8,1/255,0, not `{1}`",
                    port, value));
  }
  return {port, type->second, scale, zero.value_or(0)};
}

}  // namespace

PortOptions port_options_of(const CommandLine& line) {
  PortOptions options;
  for (const auto& [port, value] : values_by_port(line, "io")) {
    if (port.empty()) {
      options.codes = codes_in(port, value).codes;
    } else {
      options.each.push_back(codes_in(port, value));
    }
  }
  for (const auto& [port, value] : values_by_port(line, "io-layout")) {
    if (value != "nchw" && value != "nhwc")
      throw UsageError(fmt::format("--io-layout takes nchw or nhwc, not `{}`", value));
    if (port.empty()) {
      options.channels_last = value == "nhwc";
    } else {
      options.each.push_back({.name = port, .channels_last = value == "nhwc"});
    }
  }
  return options;
}

}  // namespace rewrite
