// From the streams of an operation's weights to its kernel.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "backends/ethos_u/simulator/weights/kernel.hpp"

namespace rewrite::ethos_u::npu {

/// No stream that suits the layout has more weights than this, with all its fillers.
[[nodiscard]] double most_weights(const WeightLayout& layout);

/// A stream that is broken, or has the wrong number of weights, is a fault.
[[nodiscard]] Kernel unpack_kernel(const WeightLayout& layout, const std::vector<std::string>& streams);

/// Unpacks each kernel once, for all the stripes and runs that use it. A stream moves its weights about before it uses
/// them, so they are known by their bytes and not by their place. Several threads may use it at once.
class KernelCache {
 public:
  /// When it holds so many bytes, it keeps no more.
  explicit KernelCache(std::int64_t capacity) : room_(capacity) {}

  [[nodiscard]] std::shared_ptr<const Kernel> unpack(const WeightLayout& layout, std::vector<std::string> streams);

 private:
  std::mutex guard_;
  std::int64_t room_;
  std::map<std::pair<WeightLayout, std::vector<std::string>>, std::shared_ptr<const Kernel>> kernels_;
};

}  // namespace rewrite::ethos_u::npu
