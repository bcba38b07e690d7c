#include "tests/ir/kernel_checks.hpp"

#include <cmath>
#include <limits>

#include "ir/eval/evaluate.hpp"
#include "ir/text/print.hpp"

namespace rewrite::testing {
namespace {

bool is_near(const Attr& found, const Attr& wanted, double tolerance) {
  if (found == wanted) return true;
  if (!wanted.is_float()) return false;
  if (std::isnan(wanted.real())) return std::isnan(found.real());
  return std::fabs(found.real() - wanted.real()) < tolerance * std::fabs(wanted.real());
}

void check_within(std::string_view text, std::string_view expected, int last_places) {
  const std::vector<Tensor> found = results_of(text);
  const std::vector<Tensor> wanted = results_of(expected);
  REQUIRE(found.size() == wanted.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const double unit = wanted[i].dtype() == DType::F64 ? std::numeric_limits<double>::epsilon()
                                                        : std::numeric_limits<float>::epsilon();
    bool agrees = found[i].type() == wanted[i].type();
    for (std::int64_t k = 0; agrees && k < found[i].size(); ++k) {
      agrees = is_near(found[i].at(k), wanted[i].at(k), last_places * unit);
    }
    CHECK_MESSAGE(agrees, text, " gives ", print_constant(found[i], 100), ", not ", expected);
  }
}

}  // namespace

std::vector<Tensor> results_of(std::string_view text) {
  return evaluate(graph_of((text.find("->") == std::string_view::npos ? "() -> " : "() ") + std::string(text)), {});
}

void check_gives(std::string_view text, std::string_view expected) { check_within(text, expected, 0); }

void check_near(std::string_view text, std::string_view expected) { check_within(text, expected, 4); }

}  // namespace rewrite::testing
