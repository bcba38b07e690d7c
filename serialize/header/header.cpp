#include "serialize/header/header.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

constexpr std::int64_t kItemsPerLine = 16;

/// Users' names go into identifiers and comments, so only letters and digits survive.
std::string identifier(std::string_view name) {
  std::string text;
  for (const unsigned char c : name)
    text += c < 0x80 && std::isalnum(c) != 0 ? static_cast<char>(std::tolower(c)) : '_';
  return !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0 ? text : "model" + text;
}

std::string upper_case(std::string text) {
  std::transform(text.begin(), text.end(), text.begin(), [](unsigned char c) { return std::toupper(c); });
  return text;
}

/// C has no 16-bit floats, so those are given as their bits.
std::string c_type(DType dtype) {
  if (dtype == DType::F32 || dtype == DType::F64) return dtype == DType::F32 ? "float" : "double";
  return fmt::format("{}int{}_t", is_integer(dtype) && dtype != DType::U8 ? "" : "u", 8 * byte_size(dtype));
}

std::string c_literal(const Tensor& tensor, std::int64_t index) {
  if (tensor.dtype() == DType::F16 || tensor.dtype() == DType::BF16)
    return std::to_string(tensor.data<std::uint16_t>()[index]);
  const Attr element = tensor.at(index);
  if (element.is_bool()) return element.boolean() ? "1" : "0";
  if (element.is_int()) return element.integer() == INT64_MIN ? "INT64_MIN" : to_string(element);
  if (std::isnan(element.real())) return "NAN";
  if (std::isinf(element.real())) return element.real() < 0 ? "-INFINITY" : "INFINITY";
  return tensor.dtype() == DType::F32 ? fmt::format("{:.8e}f", element.real()) : to_string(element);
}

/// C has no empty arrays, so one without items holds a zero.
template <typename Item>
std::string c_array(std::string_view declaration, std::int64_t count, const Item& item) {
  std::string text = fmt::format("static const {} = {{{}", declaration, count == 0 ? "0" : "");
  for (std::int64_t i = 0; i < count; ++i)
    text += (i % kItemsPerLine == 0 && count > kItemsPerLine ? "\n" : "") + item(i) + (i + 1 < count ? "," : "");
  return text + "};\n";
}

/// The name of a port or a memory mode is the user's. In octal, no character can end the string or form a trigraph.
std::string c_string(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    const bool is_plain = c >= ' ' && c < 0x7F && c != '"' && c != '\\' && c != '?';
    quoted += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return quoted + '"';
}

std::string describe_tensors(const std::string& prefix, const std::vector<HeaderTensor>& tensors) {
  std::string text = fmt::format("\n#define {}_COUNT {}\n", upper_case(prefix), tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& value = tensors[i].test_value;
    const std::string name = fmt::format("{}{}", prefix, i);
    const std::string macro = upper_case(name);
    text += fmt::format("\n/* {}: {} */\ntypedef {} {}_t;\n", identifier(tensors[i].name), to_string(value.type()),
                        c_type(value.dtype()), name);
    text += fmt::format("#define {0}_RANK {1}\n#define {0}_SIZE {2}\n", macro, value.type().rank(), value.size());
    text += fmt::format("#define {}_NAME {}\n", macro, c_string(tensors[i].name));
    if (const auto& coding = tensors[i].coding) {
      text += fmt::format("#define {0}_SCALE {1:.8e}f\n#define {0}_ZERO_POINT ({2})\n", macro, coding->first,
                          coding->second);
    }
    text += c_array(fmt::format("int32_t {}_shape[]", name), value.type().rank(),
                    [&](std::int64_t axis) { return std::to_string(value.shape()[axis]); });
    text += c_array(fmt::format("{0}_t {0}_test[]", name), value.size(),
                    [&](std::int64_t index) { return c_literal(value, index); });
  }
  return text;
}

std::string describe_setup(const std::string& prefix, const ChipSetup& setup) {
  if (setup.chip.empty()) return "";
  return fmt::format(R"(
/* What the program was built for, and the memory in which each region must lie. */
#define {0}_CHIP {1}
#define {0}_MEMORY_MODE {2}
#define {0}_CLOCK_HZ {3}
#define {0}_PROGRAM_MEMORY {4}
#define {0}_SCRATCH_MEMORY {5}
#define {0}_FAST_SCRATCH_MEMORY {6}
)",
                     prefix, c_string(setup.chip), c_string(setup.memory_mode), setup.clock_hz,
                     c_string(setup.program_memory), c_string(setup.scratch_memory),
                     c_string(setup.fast_scratch_memory));
}

}  // namespace

std::string write_header(const HeaderContents& contents) {
  const std::string name = identifier(contents.name);
  std::string program;
  for (const Bytes& part : contents.program) program += part.text();

  std::string text = fmt::format(R"(/* An ExecuTorch program, written by rewrite. Include this in one source file. */
#ifndef {0}_REWRITE_H
#define {0}_REWRITE_H

#include <math.h>
#include <stdint.h>

#define {0}_HEADER_VERSION 1
#define {0}_PROGRAM_BYTES {1}
#define {0}_ARENA_BYTES {2}
#define {0}_SCRATCH_BYTES {3}
#define {0}_KERNEL_TEMPORARY_BYTES {4}
#define {0}_FAST_SCRATCH_BYTES {5}
{6}
/* Define this first to place the program in a section of your own. */
#ifndef {0}_PROGRAM_ATTRIBUTES
#define {0}_PROGRAM_ATTRIBUTES
#endif
)",
                                 upper_case(name), program.size(), contents.arena_bytes, contents.scratch_bytes,
                                 contents.temporary_bytes, contents.fast_scratch_bytes,
                                 describe_setup(upper_case(name), contents.setup));
  text += describe_tensors(name + "_input", contents.inputs) + describe_tensors(name + "_output", contents.outputs);
  text += "\n#ifdef __cplusplus\nalignas(16)\n#else\n_Alignas(16)\n#endif\n";
  text +=
      c_array(fmt::format("uint8_t {}_program[] {}_PROGRAM_ATTRIBUTES", name, upper_case(name)), std::ssize(program),
              [&](std::int64_t index) { return std::to_string(static_cast<unsigned char>(program[index])); });
  return text + "\n#endif\n";
}

}  // namespace rewrite
