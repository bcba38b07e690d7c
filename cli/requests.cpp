#include "cli/requests.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "cli/port_options.hpp"
#include "cli/progress_line.hpp"
#include "ir/support/os/paths.hpp"

namespace rewrite {
namespace {

ModulePrecision parse_module_precision(const std::string& text) {
  const std::size_t equals = text.rfind('=');
  if (equals != std::string::npos && equals > 0) {
    const std::string name = text.substr(equals + 1);
    if (name == "int8") return {text.substr(0, equals), Precision::Int8};
    if (name == "a16w8") return {text.substr(0, equals), Precision::A16W8};
    if (name == "float") return {text.substr(0, equals), Precision::Float};
  }
  throw UsageError(fmt::format("--precision takes PATTERN=int8, PATTERN=a16w8 or PATTERN=float, not `{}`", text));
}

double parse_number(std::string_view option, std::string_view kind, const std::string& text) {
  double value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc() || end != text.data() + text.size() || !std::isfinite(value))
    throw UsageError(fmt::format("--{} takes {}, not `{}`", option, kind, text));
  return value;
}

std::map<std::string, std::vector<std::int64_t>> parse_sizes(const CommandLine& line) {
  std::map<std::string, std::vector<std::int64_t>> sizes;
  for (const std::string& text : line.all("size")) {
    const std::size_t equals = text.rfind('=');
    std::vector<std::int64_t> values;
    const char* at = equals == std::string::npos || equals == 0 ? nullptr : &text[equals];
    while (at != nullptr && (values.empty() || *at == ',')) {
      const auto [end, failure] = std::from_chars(at + 1, text.data() + text.size(), values.emplace_back());
      at = failure == std::errc() && values.back() >= 0 ? end : nullptr;
    }
    if (at != text.data() + text.size())
      throw UsageError(fmt::format("--size takes NAME=N, or NAME=N,N for several, not `{}`", text));
    if (!sizes.emplace(text.substr(0, equals), values).second)
      throw UsageError(fmt::format("--size {} is given twice", text.substr(0, equals)));
  }
  return sizes;
}

/// `METHOD=FILE`, unless a file has that very name. Otherwise the method is empty.
NamedModel parse_method_file(const std::string& text) {
  const auto end = std::ranges::find_if(text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
  if (end == text.begin() || end == text.end() || *end != '=' || path_exists(text)) return {"", {text}};
  return {{text.begin(), end}, {{end + 1, text.end()}}};
}

void parse_models(const CommandLine& line, Request& request) {
  for (const std::string& operand : line.operands) {
    const NamedModel named = parse_method_file(operand);
    if (named.method.empty() && line.operands.size() > 1)
      throw UsageError(fmt::format("each of several models needs the name of its method, as in NAME={}", operand));
    if (!named.method.empty()) request.methods.push_back(named);
  }
  if (request.methods.empty()) request.model = {line.operands.front()};
}

void parse_data(const CommandLine& line, std::string_view option, std::optional<Source>& common,
                std::map<std::string, Source>& by_method) {
  for (const std::string& text : line.all(option)) {
    const auto [method, file] = parse_method_file(text);
    if (method.empty() ? std::exchange(common, file).has_value() : !by_method.emplace(method, file).second)
      throw UsageError(fmt::format("--{} is given more than once{}", option, method.empty() ? "" : " for " + method));
  }
}

}  // namespace

LoadRequest load_request_of(const CommandLine& line, const Console& console) {
  LoadRequest request{{line.operands.front()},         line.all("rules"),     line.find("target"),
                      line.find("artifacts"),          listener_for(console), line.all("data"),
                      line.find("method").value_or("")};
  for (const auto& [name, values] : parse_sizes(line)) {
    if (values.size() > 1) throw UsageError("only `compile` takes several values for a size");
    request.sizes[name] = values.front();
  }
  return request;
}

std::vector<Option> pipeline_options() {
  return {
      {"target,t", "T", "a target's name, a TOSA string or a descriptor file; see `rewrite targets`"},
      {"host", "H", "the kernels for what stays on the processor; cortex-m55 and its like compute in integers"},
      {"level,O", "1|2", "-O2 keeps all it can on the accelerator; the default is 1"},
      {"quantize", "int8|a16w8", "quantize the model, with 8-bit or 16-bit activations"},
      {"calibration", "DATA.npz", "samples of the inputs, to choose the scales by; METHOD=DATA.npz is for one method",
       true},
      {"validation", "DATA.npz", "other samples, with `labels` or without, to measure accuracy on", true},
      {"size", "NAME=N[,N]", "the value of a symbolic size; several give a method each; may be repeated", true},
      {"per-tensor", nullptr, "one scale for each weight, not for each of its channels"},
      {"ranges", "histogram|minmax", "how an activation's range is chosen"},
      {"precision", "PATTERN=P", "give the modules that match int8, a16w8 or float; may be repeated", true},
      {"min-snr", "DB", "reach this signal-to-noise ratio with as few more cycles as it takes"},
      {"max-cost", "RATIO", "the cycles and SRAM that accuracy may cost; 1 is none, and the default is 1.5"},
      {"max-loss", "DB", "give up so many decibels for smaller and faster weights; with --flash, only what it takes"},
      {"io", "[PORT=]TYPE",
       "take and return int8, uint8 or int16 in place of floats; for one port also float, or TYPE,SCALE,ZERO_POINT; "
       "may be repeated",
       true},
      {"io-layout", "[PORT=]nhwc",
       "take and return tensors of rank 4 with their channels last, or with nchw as they are; may be repeated", true},
      kRulesOption};
}

Request pipeline_request_of(const CommandLine& line, const Console& console) {
  Request request{.target = line.find("target").value_or(""),
                  .rules = line.all("rules"),
                  .optimize = line.choice("level", {"1", "2"}) == "2",
                  .per_tensor = line.has("per-tensor"),
                  .listener = listener_for(console)};
  if (const std::optional<std::string> scheme = line.choice("quantize", {"int8", "a16w8"}))
    request.quantize = *scheme == "int8" ? Scheme::Int8 : Scheme::A16W8;
  parse_models(line, request);
  request.host = line.find("host").value_or("");
  request.sizes = parse_sizes(line);
  parse_data(line, "calibration", request.calibration, request.method_calibration);
  parse_data(line, "validation", request.validation, request.method_validation);
  if (const std::optional<std::string> method = line.choice("ranges", {"histogram", "minmax"}))
    request.ranges = *method == "minmax" ? RangeMethod::MinMax : RangeMethod::Histogram;
  request.io = port_options_of(line);
  for (const std::string& text : line.all("precision"))
    request.precision.modules.push_back(parse_module_precision(text));
  if (const std::optional<std::string> text = line.find("min-snr"))
    request.precision.min_snr_db = parse_number("min-snr", "a number of decibels", *text);
  if (const std::optional<std::string> text = line.find("max-loss"))
    request.precision.max_loss_db = parse_number("max-loss", "a number of decibels", *text);
  if (const std::optional<std::string> text = line.find("max-cost"))
    request.precision.max_cost = parse_number("max-cost", "a ratio, such as 1.5", *text);
  return request;
}

}  // namespace rewrite
