#include <algorithm>
#include <set>

#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"
#include "serialize/c/names.hpp"
#include "serialize/c/spelling.hpp"

namespace rewrite::c {
namespace {

constexpr std::string_view kHeader = R"(/* rewrite C header, version 1 */
#ifndef {NAME}_REWRITE_H
#define {NAME}_REWRITE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#define {NAME}_C_VERSION 1

/* The memory that the caller gives. Each region starts at a multiple of the alignment, and may be null if it is empty. */
#define {NAME}_ALIGNMENT {alignment}
#define {NAME}_ARENA_BYTES {arena}
#define {NAME}_STATE_BYTES {state}
#define {NAME}_FAST_SCRATCH_BYTES {fast}
{setup}
typedef struct {{
  void *arena;        /* the inputs, the outputs and all between; other models may use it between calls */
  void *state;        /* what lasts from one call to the next */
  void *fast_scratch; /* for the NPU alone */
  /* With a data cache: called for the NPU's memory before it starts, and after it has finished. Either may be null. */
  void (*clean_cache)(void *address, size_t bytes);
  void (*invalidate_cache)(void *address, size_t bytes);
}} {name}_memory_t;

/* What each function returns. */
enum {{
  {NAME}_OK = 0,
  {NAME}_BAD_MEMORY = 1,   /* a region is missing or misaligned */
  {NAME}_NPU_FAILED = 2,   /* the driver has no NPU, or reports an error */
  {NAME}_BAD_INDEX = 3,    /* the model indexed past the end of a tensor */
  {NAME}_ZERO_DIVISOR = 4, /* the model divided an integer by zero */
  {NAME}_WRONG_RESULT = 5  /* only from the self-test */
}};

/* Gives the state its initial contents. Call it before the first method, and after one has failed. */
int {name}_reset_state(const {name}_memory_t *memory);

/* Runs each method on a test vector, prints how it went, and resets the state. It exists if the source is compiled
   with {NAME}_SELF_TEST defined. */
int {name}_self_test(const {name}_memory_t *memory);
{methods}
#ifdef __cplusplus
}}
#endif

#endif
)";

Names::OfMethod names_of(const Method& method, const std::string& prefix, const std::string& stem) {
  Names::OfMethod names{.function = prefix + "_" + stem, .ports = stem == kForward ? prefix : prefix + "_" + stem};
  for (std::size_t i = 0; i < method.inputs.size(); ++i)
    names.inputs.push_back(fmt::format("{}_input{}", names.ports, i));
  for (std::size_t i = 0; i < method.outputs.size(); ++i)
    names.outputs.push_back(fmt::format("{}_output{}", names.ports, i));
  return names;
}

std::vector<std::string> identifiers_in(const Names::OfMethod& names) {
  std::vector<std::string> all{names.function};
  for (const auto* ports : {&names.inputs, &names.outputs}) {
    for (const std::string& port : *ports) all.insert(all.end(), {port, port + "_t"});
  }
  return all;
}

std::string describe_port(const Port& port, const std::string& name, const Buffer& buffer, std::string_view qualifier,
                          const std::string& prefix) {
  const std::string macro = upper_case(name);
  std::string text =
      fmt::format("\n/* {} */\ntypedef {} {}_t;\n", to_string(port.type), element_type(port.type.dtype()), name);
  text += fmt::format("#define {0}_NAME {1}\n#define {0}_SIZE {2}\n#define {0}_RANK {3}\n", macro,
                      text_literal(port.name), port.type.size(), port.type.rank());
  if (port.type.rank() > 0) text += fmt::format("#define {}_SHAPE {{{}}}\n", macro, joined(port.type.shape()));
  if (port.coding) {
    text += fmt::format("#define {0}_SCALE {1:.8e}f\n#define {0}_ZERO_POINT ({2})\n", macro, port.coding->first,
                        port.coding->second);
  }
  return text + fmt::format(R"(static inline {0}{1}_t *{1}(const {2}_memory_t *memory) {{
  return ({0}{1}_t *)(void *)((uint8_t *)memory->{3} + {4});
}}
)",
                            qualifier, name, prefix, buffer.lies_in_state ? "state" : "arena", buffer.offset);
}

std::string describe_method(const Method& method, const Names::OfMethod& names, const std::string& prefix) {
  std::string text =
      fmt::format(R"(
/* Write all inputs before each call, which may overwrite them. Read the outputs before writing the next inputs. */
int {0}(const {1}_memory_t *memory);
#define {2}_INPUT_COUNT {3}
#define {2}_OUTPUT_COUNT {4}
)",
                  names.function, prefix, upper_case(names.ports), method.inputs.size(), method.outputs.size());
  const auto& [buffers, steps] = method.steps;
  for (std::size_t i = 0; i < method.inputs.size(); ++i)
    text += describe_port(method.inputs[i], names.inputs[i], buffers[steps.front().writes[i]], "", prefix);
  for (std::size_t i = 0; i < method.outputs.size(); ++i)
    text += describe_port(method.outputs[i], names.outputs[i], buffers[steps.back().reads[i]], "const ", prefix);
  return text;
}

}  // namespace

Names::Names(const Contents& contents) : prefix(identifier(contents.name)), macro(upper_case(prefix)) {
  std::set<std::string> taken{prefix + "_memory_t", prefix + "_reset_state", prefix + "_self_test"};
  for (const Method& method : contents.methods) {
    std::string stem = identifier(method.name);
    const auto is_taken = [&](const std::string& name) { return taken.contains(name); };
    while (std::ranges::any_of(identifiers_in(names_of(method, prefix, stem)), is_taken)) stem += '_';
    for (std::string& name : identifiers_in(methods.emplace_back(names_of(method, prefix, stem))))
      taken.insert(std::move(name));
  }
}

std::string write_header(const Contents& contents) {
  const Names names(contents);
  std::string methods;
  for (std::size_t i = 0; i < contents.methods.size(); ++i)
    methods += describe_method(contents.methods[i], names.methods[i], names.prefix);
  return fmt::format(kHeader, fmt::arg("name", names.prefix), fmt::arg("NAME", names.macro),
                     fmt::arg("alignment", kAlignment), fmt::arg("arena", contents.arena_bytes),
                     fmt::arg("state", contents.state_bytes), fmt::arg("fast", contents.fast_scratch_bytes),
                     fmt::arg("setup", describe_setup(names.macro, contents.setup, "ARENA")),
                     fmt::arg("methods", methods));
}

}  // namespace rewrite::c
