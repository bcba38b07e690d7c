#include "serialize/header/header.hpp"

#include <algorithm>

#include "ir/eval/compute.hpp"
#include "ir/support/diagnostic.hpp"
#include "serialize/c/spelling.hpp"

namespace rewrite {
namespace {

std::string describe_tensors(const std::string& prefix, const std::vector<HeaderTensor>& tensors) {
  std::string text = fmt::format("\n#define {}_COUNT {}\n", c::upper_case(prefix), tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& value = tensors[i].test_value;
    const std::string name = fmt::format("{}{}", prefix, i);
    const std::string macro = c::upper_case(name);
    text += fmt::format("\n/* {}: {} */\ntypedef {} {}_t;\n", c::identifier(tensors[i].name), to_string(value.type()),
                        c::element_type(value.dtype()), name);
    text += fmt::format("#define {0}_RANK {1}\n#define {0}_SIZE {2}\n", macro, value.type().rank(), value.size());
    text += fmt::format("#define {}_NAME {}\n", macro, c::text_literal(tensors[i].name));
    if (const auto& coding = tensors[i].coding) {
      text += fmt::format("#define {0}_SCALE {1:.8e}f\n#define {0}_ZERO_POINT ({2})\n", macro, coding->first,
                          coding->second);
    }
    text += c::array_of(fmt::format("int32_t {}_shape[]", name), tensor_from(value.shape()));
    text += c::array_of(fmt::format("{0}_t {0}_test[]", name), value);
  }
  return text;
}

}  // namespace

std::string write_header(const HeaderContents& contents) {
  const std::string name = c::identifier(contents.name);
  std::string program;
  for (const Bytes& part : contents.program) program += part.text();

  std::string text = fmt::format(
      R"(/* An ExecuTorch program, written by rewrite. Include this in one source file. */
#ifndef {0}_REWRITE_H
#define {0}_REWRITE_H

#include <math.h>
#include <stdint.h>

#define {0}_HEADER_VERSION 1
#define {0}_PROGRAM_BYTES {1}
#define {0}_ARENA_BYTES {2}
#define {0}_SCRATCH_BYTES {3}
/* How much of the scratch the host's kernels need by themselves. */
#define {0}_KERNEL_TEMPORARY_BYTES {4}
#define {0}_FAST_SCRATCH_BYTES {5}

/* One block for the arena and the scratch, aligned to 16 bytes. They overlap only if a budget called for that. */
#define {0}_MEMORY_BYTES {7}
#define {0}_ARENA_OFFSET {8}
#define {0}_SCRATCH_OFFSET {9}
{6}
/* Define this first to place the program in a section of your own. */
#ifndef {0}_PROGRAM_ATTRIBUTES
#define {0}_PROGRAM_ATTRIBUTES
#endif
)",
      c::upper_case(name), program.size(), contents.arena_bytes, contents.scratch_bytes, contents.temporary_bytes,
      contents.fast_scratch_bytes, c::describe_setup(c::upper_case(name), contents.setup, "SCRATCH"),
      std::max(contents.arena_offset + contents.arena_bytes, contents.scratch_offset + contents.scratch_bytes),
      contents.arena_offset, contents.scratch_offset);
  text += describe_tensors(name + "_input", contents.inputs) + describe_tensors(name + "_output", contents.outputs);
  text += "\n#ifdef __cplusplus\nalignas(16)\n#else\n_Alignas(16)\n#endif\n";
  text += c::array_of(fmt::format("uint8_t {}_program[] {}_PROGRAM_ATTRIBUTES", name, c::upper_case(name)),
                      Tensor(Type(DType::U8, {std::ssize(program)}), Bytes(program)));
  return text + "\n#endif\n";
}

}  // namespace rewrite
