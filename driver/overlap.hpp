// Where a `.pte`'s scratch may lie on top of its arena. Firmware gives ExecuTorch both, so it can make them overlap.
#pragma once

#include <span>

#include "driver/footprint.hpp"
#include "driver/payloads.hpp"
#include "serialize/pte/pte.hpp"

namespace rewrite {

/// `apart`, with the scratch moved to where the two take least memory together. Whatever uses the scratch then
/// overwrites no tensor that is still needed, and each copy into or out of it is between separate places or onto
/// itself. Nothing moves for a program with control flow, or if the backend doesn't say where it copies to.
[[nodiscard]] Footprint overlapped(Footprint apart, std::span<const PteMethod> methods, const PayloadMaker& payloads,
                                   const Target& host);

}  // namespace rewrite
