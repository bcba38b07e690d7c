#include "serialize/c/spelling.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "ir/support/diagnostic.hpp"

namespace rewrite::c {
namespace {

constexpr std::int64_t kElementsPerLine = 16;

bool is_printable(unsigned char letter) { return letter >= ' ' && letter < 0x7F; }

}  // namespace

std::string identifier(std::string_view name) {
  std::string text;
  for (const unsigned char letter : name)
    text += letter < 0x80 && std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '_';
  return !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0 ? text : "model" + text;
}

std::string upper_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return text;
}

/// In octal, no character can end the string or form a trigraph.
std::string text_literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char letter : text) {
    const bool is_plain = is_printable(letter) && letter != '"' && letter != '\\' && letter != '?';
    literal += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\{:03o}", letter);
  }
  return literal + '"';
}

std::string for_comment(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(
      safe, [](char letter) { return !is_printable(letter) || letter == '*' || letter == '?' || letter == '\\'; }, '_');
  return safe;
}

std::string element_type(DType dtype) {
  if (dtype == DType::F32 || dtype == DType::F64) return dtype == DType::F32 ? "float" : "double";
  return fmt::format("{}int{}_t", is_integer(dtype) && dtype != DType::U8 ? "" : "u", 8 * byte_size(dtype));
}

std::string element_literal(const Tensor& tensor, std::int64_t index) {
  if (tensor.dtype() == DType::F16 || tensor.dtype() == DType::BF16)
    return std::to_string(tensor.data<std::uint16_t>()[index]);
  const Attr element = tensor.at(index);
  if (element.is_bool()) return element.boolean() ? "1" : "0";
  if (element.is_int()) return element.integer() == INT64_MIN ? "INT64_MIN" : std::to_string(element.integer());
  if (std::isnan(element.real())) return "NAN";
  if (std::isinf(element.real())) return element.real() < 0 ? "-INFINITY" : "INFINITY";
  if (tensor.dtype() == DType::F64) return to_string(element);
  const std::string digits = fmt::format("{}", static_cast<float>(element.real()));
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

std::string array_of(std::string_view declaration, const Tensor& tensor) {
  const std::int64_t count = tensor.size();
  std::string text = fmt::format("static const {} = {{{}", declaration, count == 0 ? "0" : "");
  for (std::int64_t i = 0; i < count; ++i) {
    if (i % kElementsPerLine == 0 && count > kElementsPerLine) text += '\n';
    text += element_literal(tensor, i);
    if (i + 1 < count) text += ',';
  }
  return text + "};\n";
}

std::string describe_setup(const std::string& macro, const ChipSetup& setup, std::string_view scratch) {
  if (setup.chip.empty()) return "";
  return fmt::format(R"(
/* What the program was built for, and the memory in which each region must lie. */
#define {0}_CHIP {1}
#define {0}_MEMORY_MODE {2}
#define {0}_CLOCK_HZ {3}
#define {0}_PROGRAM_MEMORY {4}
#define {0}_{7}_MEMORY {5}
#define {0}_FAST_SCRATCH_MEMORY {6}
)",
                     macro, text_literal(setup.chip), text_literal(setup.memory_mode), setup.clock_hz,
                     text_literal(setup.program_memory), text_literal(setup.scratch_memory),
                     text_literal(setup.fast_scratch_memory), scratch);
}

}  // namespace rewrite::c
