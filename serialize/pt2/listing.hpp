// An exported program as a list of steps. Only when all are known is it clear which weights are used or written.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"
#include "ir/op_table.hpp"
#include "serialize/pt2/json.hpp"
#include "serialize/pt2/symbols.hpp"
#include "serialize/pt2/tensor_meta.hpp"

namespace rewrite::pt2 {

/// A `ValueId` here is an index into `values`. Names point into the JSON.
struct Listing {
  struct Value {
    TensorMeta meta;          ///< unset for a weight that is not used
    ValueId base;             ///< the value whose memory it may share, or itself
    int depth = 0;            ///< how many regions it is made in
    std::string_view weight;  ///< its path in the module, if it is one
    Tensor contents;          ///< of a constant that the reader has made
    bool used = false;
    bool is_number = false;  ///< it stands for a Python number that is only known at run time
    /// These are set on bases.
    bool written = false;
    bool varies = false;     ///< it depends on an input or on state
    bool is_folded = false;  ///< its contents have decided a size or an argument
    /// The way from a weight that is a tensor subclass to this plain tensor inside it.
    std::vector<std::string_view> attributes;
  };
  struct Region;
  struct Step {
    const OpDef* op;
    std::vector<Attr> arguments;  ///< with none in place of each region
    std::vector<ValueId> results;
    Origin origin;
    std::vector<Region> regions;
  };
  struct Region {
    std::vector<ValueId> inputs;  ///< its own, and then the step's fixed operands themselves
    std::vector<Step> steps;
    std::vector<ValueId> results;
  };
  struct Named {
    std::string_view name;
    ValueId value;
  };
  struct Result {
    ValueId value;
    ValueId updates;  ///< an input or a weight, or no id if the value is returned
  };

  std::vector<Value> values;
  std::vector<Named> inputs;   ///< the user's tensors
  std::vector<Named> weights;  ///< parameters, buffers and tensor attributes, by their paths in the module
  std::vector<Step> steps;
  std::vector<Result> results;
};

struct ListingOptions {
  Symbols symbols;
  /// The weights that are state even if this program doesn't write to them.
  std::set<std::string> state;
  /// For the few weights that a size follows from.
  std::function<Tensor(const Listing::Value&)> load_weight;
};

/// Inlines the subgraphs that always run once. Unknown ops are gathered into one `Error`.
[[nodiscard]] Listing list_program(Json program, OpTable& ops, ListingOptions options);

}  // namespace rewrite::pt2
