// From listed steps to the nodes of a graph.
#pragma once

#include <unordered_map>

#include "ir/functionalize.hpp"
#include "serialize/pt2/listing.hpp"

namespace rewrite::pt2 {

class StepBuilder {
 public:
  StepBuilder(const Listing& listing, Graph& graph, StorageLayouts& layouts)
      : listing_(listing), graph_(graph), layouts_(layouts) {}

  /// Says what a listed value is in the graph.
  void define(ValueId listed, ValueId value);
  [[nodiscard]] ValueId value_of(ValueId listed);
  void add(const Listing::Step& step);

 private:
  Attr region_of(const Listing::Region& region);

  const Listing& listing_;
  Graph& graph_;
  StorageLayouts& layouts_;
  std::unordered_map<std::uint32_t, ValueId> added_;
};

}  // namespace rewrite::pt2
