// An exported program as one flat list of steps. Only when all are known is it clear which weights are used or written.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"
#include "ir/op_table.hpp"
#include "serialize/pt2/json.hpp"
#include "serialize/pt2/tensor_meta.hpp"

namespace rewrite::pt2 {

/// A `ValueId` here is an index into `values`. Names point into the JSON.
struct Listing {
  struct Value {
    TensorMeta meta;  ///< unset for a weight that is not used
    ValueId base;     ///< the value whose memory it may share, or itself
    bool used = false;
    bool written = false;        ///< set on bases
    bool sized_by_data = false;  ///< `meta` has only the dtype, and the op's definition must give the shape
  };
  struct Step {
    const OpDef* op;
    std::vector<Attr> arguments;
    std::vector<ValueId> results;
    Origin origin;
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

/// Inlines the subgraphs that always run once. Unknown ops are gathered into one `Error`.
[[nodiscard]] Listing list_program(Json program, OpTable& ops);

}  // namespace rewrite::pt2
