// `-o model.tflite`: a model for TFLite Micro, whose delegates are `ethos-u` operators.
#pragma once

#include "driver/board_formats.hpp"

namespace rewrite {

constexpr std::string_view kTfliteMicroHost = "tflite-micro";

[[nodiscard]] Image write_tflite_micro(const BoardJob& job);

}  // namespace rewrite
