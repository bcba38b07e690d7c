#include "ir/support/diagnostic.hpp"
#include "serialize/c/names.hpp"
#include "serialize/c/scalar.hpp"
#include "serialize/c/spelling.hpp"

namespace rewrite::c {
namespace {

std::string test_array(const Tensor& tensor, const std::string& name) {
  return "  " + array_of(fmt::format("{} {}[]", element_type(tensor.dtype()), name), tensor);
}

std::string comparison(const Tensor& wanted, const std::string& array, const std::string& output, double tolerance) {
  const DType dtype = wanted.dtype();
  const std::string got = loaded(output + "(memory)[i]", dtype);
  const std::string right = loaded(array + "[i]", dtype);
  const std::string differs = is_float(dtype) || tolerance > 0 ? fmt::format("differs((double){}, (double){}, {})", got,
                                                                             right, literal(tolerance, DType::F64))
                                                               : got + " != " + right;
  return fmt::format("  for (int32_t i = 0; i < {}; ++i) wrong += {};\n", wanted.size(), differs);
}

std::string test_of(const Method& method, const Names::OfMethod& own, const Names& names, std::size_t index) {
  std::string text = fmt::format("\nstatic int test{}(const {}_memory_t *memory) {{\n", index, names.prefix);
  if (!method.test)
    return text +
           fmt::format(
               "  (void)memory;\n  {}_PRINTF(\"{}: not tested, since it has no test vector\\n\");\n  return 0;\n}}\n",
               names.macro, own.function);
  std::string steps = fmt::format("  long wrong = 0;\n  TRY({}_reset_state(memory));\n", names.prefix);
  for (std::size_t i = 0; i < method.inputs.size(); ++i) {
    if (method.inputs[i].type.size() == 0) continue;
    text += test_array(method.test->inputs[i], fmt::format("input{}", i));
    steps += fmt::format("  memcpy({0}(memory), input{1}, sizeof input{1});\n", own.inputs[i], i);
  }
  const bool counts = !method.delegates.empty();
  steps += fmt::format("{}  TRY({}(memory));\n", counts ? "  npuCycles = 0;\n" : "", own.function);
  for (std::size_t i = 0; i < method.outputs.size(); ++i) {
    if (method.outputs[i].type.size() == 0) continue;
    const std::string array = fmt::format("output{}", i);
    text += test_array(method.test->outputs[i], array);
    steps += comparison(method.test->outputs[i], array, own.outputs[i], method.test->tolerances[i]);
  }
  return text + steps +
         fmt::format(
             "  {0}_PRINTF(\"{1}: %ld wrong values{2}\\n\", wrong{3});\n  return wrong == 0 ? {0}_OK : "
             "{0}_WRONG_RESULT;\n}}\n",
             names.macro, own.function, counts ? ", %lu NPU cycles" : "", counts ? ", (unsigned long)npuCycles" : "");
}

}  // namespace

std::string self_test(const Contents& contents, const Names& names) {
  std::string tests;
  std::string calls;
  for (std::size_t i = 0; i < contents.methods.size(); ++i) {
    tests += test_of(contents.methods[i], names.methods[i], names, i);
    calls += fmt::format("  if (status == {}_OK) status = test{}(memory);\n", names.macro, i);
  }
  const std::string_view differs = tests.find("differs(") == std::string::npos ? "" : R"(
static int differs(double got, double wanted, double tolerance) {
  return !(got == wanted || fabs(got - wanted) <= tolerance || (isnan(got) && isnan(wanted)));
}
)";
  return fmt::format(R"(
#ifndef {NAME}_PRINTF
#include <stdio.h>
#define {NAME}_PRINTF printf
#else
int {NAME}_PRINTF(const char *format, ...);
#endif
{differs}{tests}
int {name}_self_test(const {name}_memory_t *memory) {{
  int status = {NAME}_OK;
{calls}  if (status == {NAME}_OK) {{
    {NAME}_PRINTF("{name}: self-test: pass\n");
  }} else {{
    {NAME}_PRINTF("{name}: self-test: FAIL, with status %d\n", status);
  }}
  TRY({name}_reset_state(memory));
  return status;
}}
)",
                     fmt::arg("name", names.prefix), fmt::arg("NAME", names.macro), fmt::arg("differs", differs),
                     fmt::arg("tests", tests), fmt::arg("calls", calls));
}

}  // namespace rewrite::c
