// The offline memory plan of a .tflite: a place in TFLite Micro's arena for every tensor that is not constant.
#pragma once

#include <span>

#include "serialize/tflite/listing.hpp"
#include "targets/driver_call.hpp"

namespace rewrite {

/// Returns the size of the arena. Each call of a delegate gains the driver's operands, and its inputs and outputs lie
/// inside its scratch. One that can't stay there, because the NPU would overwrite it, is copied in or out.
std::int64_t plan_micro_arena(micro::Listing& listing, std::span<const DriverCall> delegates);

}  // namespace rewrite
