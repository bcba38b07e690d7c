// Fitting a program into the memory that a board has.
#pragma once

#include <algorithm>

#include "driver/footprint.hpp"
#include "driver/methods.hpp"
#include "driver/payloads.hpp"

namespace rewrite {

/// A size rounded up, in a form that the options take.
[[nodiscard]] std::string as_option(std::int64_t bytes);

/// The ways to compile one delegate.
using Payloads = std::vector<const BuiltPayload*>;

template <typename Measure>
[[nodiscard]] const BuiltPayload* least(const Payloads& choices, const Measure& measure) {
  return *std::min_element(choices.begin(), choices.end(),
                           [&](const BuiltPayload* a, const BuiltPayload* b) { return measure(a) < measure(b); });
}

/// For each delegate of each method, the choices that fit in RAM beside what the `host` needs. If one has none, the
/// error names the smallest size that works.
[[nodiscard]] std::vector<Payloads> fit_in_ram(std::span<const CompiledMethod> methods, PayloadMaker& payloads,
                                               const Footprint& host, std::int64_t budget);

}  // namespace rewrite
