#include "backends/ethos_u/payload.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "backends/ethos_u/simulator/faults.hpp"
#include "ir/support/checked.hpp"

namespace rewrite::ethos_u {
namespace {

constexpr std::string_view kFirstBlockName = "vela_bin_stream";
constexpr std::string_view kLastBlockName = "vela_end_stream";
constexpr std::size_t kBlockUnit = 16;

Error damaged_payload(std::string_view reason) { return error("the Ethos-U payload is damaged: {}", reason); }

/// Takes bytes from the front of a part of the payload.
class PayloadCursor {
 public:
  PayloadCursor(Bytes bytes, std::string_view what) : rest_(std::move(bytes)), what_(what) {}

  Bytes take(std::size_t count) {
    if (count > rest_.size()) throw damaged_payload(fmt::format("{} is cut short", what_));
    Bytes taken = rest_.slice(0, count);
    rest_ = rest_.slice(count, rest_.size() - count);
    return taken;
  }

  std::uint32_t word() {
    std::uint32_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  [[nodiscard]] bool is_at_end() const { return rest_.empty(); }

 private:
  Bytes rest_;
  std::string_view what_;
};

class PayloadBlocks {
 public:
  PayloadBlocks(const Bytes& payload, const NamedData& named_data) {
    PayloadCursor cursor(payload, "a block");
    while (!blocks_.contains(kLastBlockName)) {
      const std::string_view padded_name = cursor.take(kBlockUnit).text();
      const std::string_view name = padded_name.substr(0, padded_name.find('\0'));
      const std::uint32_t size = cursor.word();
      const bool is_key = cursor.take(kBlockUnit - sizeof size).text().front() != '\0';
      Bytes content = cursor.take(aligned(size, kBlockUnit)).slice(0, size);
      if (is_key && !named_data) throw unknown("a block, `{}`, that lies outside the payload", printable(name));
      blocks_[name] = is_key ? named_data(content.text()) : std::move(content);
    }
  }

  [[nodiscard]] const Bytes& operator[](std::string_view name) const {
    const auto found = blocks_.find(name);
    if (found == blocks_.end()) throw damaged_payload(fmt::format("it has no block `{}`", name));
    return found->second;
  }

 private:
  std::map<std::string_view, Bytes> blocks_;
};

Chip chip_of_configuration(std::uint32_t word) {
  constexpr int kTableBytesOfU85 = 2048;
  const int macs = 1 << (word & 15);
  const int shared_bytes = static_cast<int>(word >> 8 & 255) * 1024;
  const std::uint32_t product = word >> 28;
  if (product == 0 && macs >= 32 && macs <= 256) return {Product::U55, macs, 1, shared_bytes};
  if (product == 1 && macs >= 256 && macs <= 512) return {Product::U65, macs, macs / 256, shared_bytes / (macs / 256)};
  if (product == 2 && macs >= 128 && macs <= 2048) return {Product::U85, macs, 1 << (word >> 12 & 3), kTableBytesOfU85};
  throw unknown("a chip with the product number {} and {} MACs", product, macs);
}

/// The commands follow a list of actions for the driver, one of which names the chip.
void read_driver_actions(const Bytes& block, Payload& payload) {
  enum Action : std::uint8_t { Configure = 1, RunCommands = 2, Padding = 5 };
  PayloadCursor cursor(block, "the block of commands");
  if (const Bytes format = cursor.take(4); format.text() != "COP1") {
    throw unknown("the driver's format `{}`", printable(format.text()));
  }
  for (;;) {
    const std::uint32_t word = cursor.word();
    switch (word & 255) {
      case Configure:
        payload.chip = chip_of_configuration(cursor.word());
        cursor.word();  // the version of the architecture
        break;
      case RunCommands:
        if (payload.chip.macs == 0) throw damaged_payload("it doesn't say which chip it is for");
        payload.commands = cursor.take(sizeof word * ((word >> 8 & 255) << 16 | word >> 16));
        while (!cursor.is_at_end()) {
          if ((cursor.word() & 255) != Padding) throw unknown("an action for the driver after the commands");
        }
        return;
      case Padding: break;
      default: throw unknown("the driver's action {}", word & 255);
    }
  }
}

std::vector<Port> read_ports(const Bytes& block, std::string_view side) {
  PayloadCursor cursor(block, "the list of inputs or outputs");
  std::vector<Port> ports;
  for (const std::uint32_t count = cursor.word(); ports.size() < count;) {
    Port port;
    for (std::int64_t& size : port.shape) size = cursor.word();
    port.element_bytes = cursor.word();
    port.offset = cursor.word();
    const std::uint32_t region = cursor.word();
    const auto bytes = std::accumulate(port.shape.begin(), port.shape.end(), static_cast<double>(port.element_bytes),
                                       std::multiplies());
    if (bytes > UINT32_MAX || region > kFastScratchRegion) {
      throw damaged_payload(fmt::format("{} {} has an impossible size or place", side, ports.size()));
    }
    port.region = static_cast<int>(region);
    ports.push_back(port);
  }
  return ports;
}

}  // namespace

std::string Chip::name() const {
  constexpr std::array kNumbers{55, 65, 85};
  return fmt::format("ethos-u{}-{}", kNumbers.at(static_cast<std::size_t>(product)), macs);
}

std::int64_t Port::bytes() const {
  if (std::ranges::count(shape, 0) > 0) return 0;
  return std::accumulate(shape.begin(), shape.end(), element_bytes, checked_mul);
}

bool is_payload(const Bytes& bytes) { return bytes.text().starts_with(kFirstBlockName); }

Payload read_commands(const Bytes& for_driver) {
  Payload payload{.for_driver = for_driver};
  read_driver_actions(for_driver, payload);
  return payload;
}

Payload read_payload(const Bytes& bytes, const NamedData& named_data) {
  if (!is_payload(bytes)) throw error("this is no Ethos-U payload: it doesn't start with `{}`", kFirstBlockName);
  const PayloadBlocks blocks(bytes, named_data);
  Payload payload = read_commands(blocks["cmd_data"]);
  payload.weights = blocks["weight_data"];
  payload.scratch_bytes = PayloadCursor(blocks["scratch_size"], "the size of the scratch").word();
  payload.inputs = read_ports(blocks["inputs"], "input");
  payload.outputs = read_ports(blocks["outputs"], "output");
  return payload;
}

}  // namespace rewrite::ethos_u
