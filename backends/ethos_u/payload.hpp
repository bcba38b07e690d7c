// The payload of an Ethos-U delegate, a `vela_bin_stream`, whether we or ExecuTorch wrote it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/support/bytes.hpp"

namespace rewrite::ethos_u {

enum class Product : std::uint8_t { U55, U65, U85 };

/// The chip that a stream was made for.
struct Chip {
  Product product = Product::U55;
  int macs = 0;            ///< in a cycle, over all cores
  int cores = 1;           ///< each decodes its own stream of weights
  int internal_bytes = 0;  ///< the memory inside a core that a stream can copy tables to

  /// As `ethos-u55-128`.
  [[nodiscard]] std::string name() const;
};

/// The numbers of the regions that the runtime gives the chip.
constexpr int kConstantsRegion = 0;
constexpr int kScratchRegion = 1;
constexpr int kFastScratchRegion = 2;

/// Where an input or an output lies.
struct Port {
  std::array<std::int64_t, 6> shape{};
  std::int64_t element_bytes = 0;
  int region = 0;
  std::int64_t offset = 0;

  [[nodiscard]] std::int64_t bytes() const;
};

struct Payload {
  Chip chip;
  Bytes commands;  ///< 32-bit words, without the driver's header
  Bytes weights;   ///< all of the constants' region: weights, scales, tables and constant tensors
  std::int64_t scratch_bytes = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Bytes for_driver;  ///< the commands with that header
};

/// ExecuTorch can move a block into a program's named data, and leave its key. This returns the data for a key.
using NamedData = std::function<Bytes(std::string_view key)>;

[[nodiscard]] bool is_payload(const Bytes& bytes);
/// Throws an `Error` if it is damaged, and an `UnknownCommand` if it is for a chip or a driver that we don't know.
[[nodiscard]] Payload read_payload(const Bytes& bytes, const NamedData& named_data = {});
/// The same for what the driver is given, which has the chip and the commands.
[[nodiscard]] Payload read_commands(const Bytes& for_driver);

}  // namespace rewrite::ethos_u
