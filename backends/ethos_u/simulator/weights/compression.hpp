// Expanding compressed weights into the sequence that a core consumes.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace rewrite::ethos_u::npu {

/// The standard format: slices of Golomb-Rice codes, with a palette and runs of zeros.
/// A stream that is broken, or has more than `most` weights, is a fault.
[[nodiscard]] std::vector<std::int16_t> expand_standard_weights(std::string_view stream, std::int64_t most);

/// The U85's fast format: a header, and then plain bytes or short indices into a palette. It stops near `most` weights.
[[nodiscard]] std::vector<std::int16_t> expand_fast_weights(std::string_view stream, std::int64_t most);

}  // namespace rewrite::ethos_u::npu
