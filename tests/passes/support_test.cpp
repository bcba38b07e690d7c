// The survey behind `rewrite targets` names the schemes that a chip really computes in.
#include "passes/support.hpp"

#include "ir/support/words.hpp"
#include "tests/support/compiling.hpp"

namespace rewrite::testing {
namespace {

/// As "int8: yes no": each scheme, with its verdicts on a product and on a sigmoid.
std::string verdicts_for(const std::string& descriptor) {
  Toolchain tools;
  const Target& target = tools.target(tools.add_target(descriptor));
  return joined(survey_support(tools.library, target, tools.target("host")), [](const Survey& survey) {
    return fmt::format("{}: {} {}", to_string(survey.scheme), survey.ops.at("aten.bmm").verdict(),
                       survey.ops.at("aten.sigmoid").verdict());
  });
}

constexpr std::string_view kProductOfCodes = R"(
op code_product(a: tensor, b: tensor, scales: float[], zeros: int[]) =
  quantize(matmul(dequantize(a, scales[0], zeros[0]), dequantize(b, scales[1], zeros[1])), scales[2], zeros[2], -128,
           127, i8)
phase lower
rule to_code_product:
  quantize(matmul(dequantize(a, a_scale, a_zero), dequantize(b, b_scale, b_zero)), scale, zero, -128, 127, i8)
  => code_product(a, b, [a_scale, b_scale, scale], [a_zero, b_zero, zero])
target "chip":
  vocabulary core
  accepts code_product
)";

TEST_CASE("support: a chip that takes only int8 is listed with int8 alone, however its descriptor says so") {
  for (const std::string_view line : {"features int", "limit any: dtype == i8 \"it has only int8\"", ""}) {
    INFO(line);
    CHECK(verdicts_for(fmt::format("{}  {}", kProductOfCodes, line)) == "int8: yes no");
  }
  CHECK(verdicts_for(R"(target "chip" extends "TOSA-1.0+INT+FP+int16":
    limit any: dtype in [i8, i32] "it has only int8")") == "int8: yes yes");
}

TEST_CASE("support: an op that a chip runs only in float is not listed under int8") {
  CHECK(verdicts_for(fmt::format("{}  accepts sigmoid", kProductOfCodes)) == "float: no yes, int8: yes no");
  CHECK(verdicts_for("target \"chip\":\n  vocabulary core\n  accepts matmul, sigmoid") == "float: yes yes");
}

}  // namespace
}  // namespace rewrite::testing
