// The part of a graph around a node that most rules decide by. A rule that misses after looking at nothing else misses
// wherever that part is alike, and need not be tried there.
#pragma once

#include <array>
#include <cstdint>

#include "ir/graph.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {

/// Where a node stands as seen from the root of a pattern.
enum class Place : std::uint8_t { Root, FirstOperand, SecondOperand, FirstOfFirst, Outside };

/// The place of the node that makes an operand of the node at `user`.
[[nodiscard]] constexpr Place place_of_operand(Place user, std::size_t position) {
  if (user == Place::Root && position < 2) return position == 0 ? Place::FirstOperand : Place::SecondOperand;
  return user == Place::FirstOperand && position == 0 ? Place::FirstOfFirst : Place::Outside;
}

/// The prototypes of the nodes at each place but `Outside`, and which of their results are read. It does not tell which
/// values are the same, who else uses them, or what a constant holds.
struct Neighbourhood {
  std::array<std::uint64_t, 4> serials{};

  [[nodiscard]] static Neighbourhood of(const Graph& graph, NodeId root) {
    const auto serial_of = [&](ValueId value) {
      return graph.prototype(graph.producer(value)).serial + graph.result_position(value);
    };
    const std::span<const ValueId> operands = graph.operands(root);
    if (operands.empty()) return {{graph.prototype(root).serial}};
    const std::span<const ValueId> further = graph.operands(graph.producer(operands[0]));
    return {{graph.prototype(root).serial, serial_of(operands[0]), operands.size() > 1 ? serial_of(operands[1]) : 0,
             further.empty() ? 0 : serial_of(further[0])}};
  }

  [[nodiscard]] std::size_t hash() const {
    return hash_combine(hash_combine(0, serials[0] + (serials[1] << 24)), serials[2] + (serials[3] << 24));
  }
  friend bool operator==(const Neighbourhood& a, const Neighbourhood& b) {
    return a.serials[0] == b.serials[0] && a.serials[1] == b.serials[1] && a.serials[2] == b.serials[2] &&
           a.serials[3] == b.serials[3];
  }
};

}  // namespace rewrite
