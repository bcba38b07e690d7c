#include "driver/flash.hpp"

#include <cmath>

#include "driver/budget.hpp"

namespace rewrite {
namespace {

/// Each payload is padded in the file, so a few bytes less may save nothing.
constexpr std::int64_t kPaddingOfPayload = 128;

double payload_bytes_of(const CompiledMethod& method) {
  double bytes = 0;
  for (const Delegate& delegate : method.compiled.program.delegates) bytes += double(delegate.payload.size());
  return bytes;
}

}  // namespace

void share_savings(std::span<const CompiledMethod> methods, std::int64_t excess, std::span<CompileOptions> options) {
  double all = 1;
  for (const CompiledMethod& method : methods) all += payload_bytes_of(method);
  for (std::size_t i = 0; i < methods.size(); ++i) {
    options[i].bytes_to_save = std::llround(double(excess) * payload_bytes_of(methods[i]) / all) +
                               (kPaddingOfPayload * std::ssize(methods[i].compiled.program.delegates));
  }
}

double loss_db_of(std::span<const CompiledMethod> methods) {
  double most = 0;
  for (const CompiledMethod& method : methods) {
    const std::optional<Accuracy>& accuracy = method.compiled.accuracy;
    if (accuracy && accuracy->compression) most = std::max(most, accuracy->compression->loss_db());
  }
  return most;
}

Error too_little_flash(std::int64_t needed, std::int64_t budget, std::optional<double> loss_db) {
  return error("the program takes {} bytes, but --flash allows {}", needed, budget)
      .with_help(fmt::format(
          "the smallest size that works is --flash {}; {}", as_option(needed),
          loss_db ? fmt::format("--max-loss {:.1f} would meet the budget", std::floor(*loss_db * 10 + 1) / 10)
                  : "--report shows the weights of each module"));
}

}  // namespace rewrite
