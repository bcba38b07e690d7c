// Finds the tensors whose channels must change together if the model is to compute the same, and changes them.
// The pattern file `balance/channels.rules` says what each op does with each kind of change.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "patterns/driver.hpp"

namespace rewrite {

/// The first five are those of the pattern file. `Groups` is `Scale`, where a table may also make the change.
enum class Change : std::uint8_t { Offset, Scale, Growth, Order, Rotation, Groups };

/// One axis of a tensor.
struct Channels {
  ValueId value;
  std::int64_t axis = 0;

  friend auto operator<=>(Channels, Channels) = default;
};

struct Space {
  struct Use {
    NodeId user;
    std::size_t operand = 0;
    std::int64_t axis = 0;
  };

  Change change = Change::Scale;
  std::int64_t size = 0;
  std::vector<Channels> members;
  std::vector<Channels> writers;  ///< the members whose ops make the change, and inputs of the graph
  std::vector<Channels> tables;   ///< those that make it for groups of channels, at a cost
  std::vector<Use> constants;     ///< that are changed along with the members
  std::vector<Use> readers;       ///< that undo the change, and outputs of the graph
  std::set<std::int64_t> ties;    ///< the channels that must have the factor of the one before
  bool has_port = false;          ///< whether the host would have to make or undo the change
  std::size_t gains = 0;          ///< the readers that would have to become layers
};

class SpaceFinder {
 public:
  SpaceFinder(Graph& graph, const Engine& engine) : graph_(graph), engine_(engine) {}

  /// Where to look: the channels that layers read, and that layers and concatenations write. In model order.
  [[nodiscard]] std::vector<Channels> seeds() const;
  /// Nothing if an op stands in the way, or if an earlier call for that change has come by these channels.
  [[nodiscard]] std::optional<Space> find(Channels seed, Change change);
  /// Calls a function of the pattern file.
  [[nodiscard]] Attr ask(std::string_view function, const std::vector<Attr>& arguments) const;

 private:
  [[nodiscard]] std::vector<Channels> sources_of(Channels channels, Change change) const;
  bool follow_writer(Space& space, Channels channels);
  bool follow_reader(Space& space, Channels channels, NodeId user);
  void join(Space& space, Channels channels);

  Graph& graph_;
  const Engine& engine_;
  std::set<Channels> members_;  ///< of the space that is being found
  std::set<std::pair<Change, Channels>> visited_;
};

/// The arguments of the op `remix`, each of which may be missing.
struct Remix {
  std::vector<double> factors;
  std::vector<double> offsets;
  Tensor matrix;  ///< orthogonal
  Shape order;
};

/// Puts the change after each writer, and its inverse before each reader. The rules of `balance` remove both again.
/// A table gets its factors for runs of `group_sizes` channels.
void remix(Graph& graph, const Engine& engine, const Space& space, const Remix& change, const Shape& group_sizes = {});

}  // namespace rewrite
