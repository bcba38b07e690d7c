// How much each element of a float graph matters to its answers, for the price of about three runs.
#pragma once

#include <functional>
#include <span>

#include "passes/accuracy/answer.hpp"
#include "passes/quantize/quantize.hpp"
#include "patterns/driver.hpp"

namespace rewrite {

/// A tensor to be looked at together with the gradient for a value of the same type, which may be itself.
struct Watch {
  ValueId shown;
  ValueId at;
};

/// The gradient is that of the product of the outputs with their `Answer::probe`. So the square of an error's product
/// with it is, on average, the noise that the error causes, as a share of the signal.
struct Sighting {
  std::size_t sample;
  std::size_t watch;
  const Tensor& shown;  ///< as f32, like the gradient
  const Tensor& gradient;
};

/// Calls `see` for each sample and watch, unless no output depends smoothly on the value. Different samples are seen by
/// different threads at once.
void watch_gradients(Graph graph, std::span<const Watch> watches, const Samples& samples,
                     std::span<const Answer> answers, const Engine& engine,
                     const std::function<void(const Sighting&)>& see);

}  // namespace rewrite
