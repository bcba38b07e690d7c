// A method as a flat list of steps on buffers, before those have places.
#pragma once

#include <string>
#include <vector>

#include "ir/program.hpp"
#include "serialize/c/nest.hpp"

namespace rewrite::c {

using BufferId = std::size_t;

struct Buffer {
  Type type;
  Tensor constant;    ///< set if it lies in flash
  std::string state;  ///< its name, if it lasts from one call to the next
  /// Its place, which may be that of a piece of state.
  bool lies_in_state = false;
  std::int64_t offset = 0;
};

struct Step {
  enum class Kind : std::uint8_t {
    Start,  ///< the caller writes the inputs
    Nest,
    Copy,
    Update,  ///< a copy into what a call or a turn of a loop began with
    Delegate,
    If,
    Else,
    Repeat,
    BreakUnless,
    End,     ///< of a branch or a loop
    Finish,  ///< the caller reads the outputs, and then the inputs that were updated
  };

  Kind kind;
  std::vector<BufferId> reads;
  std::vector<BufferId> writes;
  std::string origin;  ///< the user's op
  std::size_t delegate = 0;
  NestCode code;
  const Graph* graph = nullptr;  ///< that the code's ids belong to
};

struct Steps {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
};

/// Takes a graph of the ops that the target `c` accepts. Of the plan, only the order counts.
[[nodiscard]] Steps steps_of(const Graph& main, const MemoryPlan& plan);

}  // namespace rewrite::c
