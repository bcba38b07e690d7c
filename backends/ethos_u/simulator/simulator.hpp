// Computes what the payload of an Ethos-U delegate computes, from its command stream alone. What that rests on is
// said in docs/internals/simulator.md.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backends/ethos_u/payload.hpp"
#include "backends/ethos_u/simulator/faults.hpp"

namespace rewrite::ethos_u {

/// A stream that passes one of these is an `UnknownCommand`, before any time or memory is spent on it.
struct SimulatorLimits {
  std::int64_t region_bytes = 1 << 28;  ///< of the scratch, and of the fast scratch
  std::int64_t elements = 1 << 25;      ///< of one operation's padded input, weights or output
  std::int64_t operations = 1 << 19;
  std::int64_t steps = std::int64_t{1} << 36;  ///< in all; one is a pass over an element, or 16 products
};

/// Making one and running it can both throw a `StreamFault` or an `UnknownCommand`, which name the command.
class Simulator {
 public:
  explicit Simulator(const Bytes& payload, const SimulatorLimits& limits = {})
      : Simulator(read_payload(payload), limits) {}
  explicit Simulator(Payload payload, const SimulatorLimits& limits = {});

  [[nodiscard]] const Payload& payload() const;
  /// How much of region 2 the stream uses. The payload doesn't say, and the runtime must give that much.
  [[nodiscard]] std::int64_t fast_scratch_bytes() const;

  /// The bytes of each output, from those of each input. Several threads may call it at once. The first run decodes
  /// the weights, and later ones reuse them.
  [[nodiscard]] std::vector<Bytes> run(std::span<const Bytes> inputs) const;

 private:
  class Program;

  std::shared_ptr<const Program> program_;
};

/// As `Simulator::fast_scratch_bytes`, for a stream of any size.
[[nodiscard]] std::int64_t fast_scratch_bytes(const Payload& payload);

}  // namespace rewrite::ethos_u
