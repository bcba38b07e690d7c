// Why an op stays on the host, and what the user can do about it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ir/dtype.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {

struct Remedy {
  enum class Kind : std::uint8_t {
    ChangeLayer,
    UseListedOps,
    DropPrecisionOption,
    DelegateNeighbours,
    ChangeTool,
    Optimize,
    Quantize,
    Annotate,
    NarrowRange,
    ComputeNarrower,  ///< these three go with `dtype`
    ExportInputNarrower,
    ConvertResult,
  };

  Kind kind = Kind::ChangeLayer;
  DType dtype = DType::I32;  ///< the one to use, i32 or f32
};

/// As advice to the user.
[[nodiscard]] std::string to_string(Remedy remedy);

struct Rejection {
  enum class Cause : std::uint8_t {
    NoRule,   ///< the target lacks the op, and no rule lowers it
    Limit,    ///< a line of the descriptor forbids it
    Guard,    ///< a rule would lower it, but for a condition that states its reason
    BadRule,  ///< a rule builds what doesn't type-check, or lowering doesn't end
    Idle,     ///< it would be a delegate that computes nothing
    Asked,    ///< the user wants it in float
    Backend,  ///< the backend made no payload of its delegate
  };

  Cause cause = Cause::NoRule;
  std::string reason;  ///< for the user, with the offending values
  Span span;           ///< the limit or the rule that says so, if there is one
  /// Set if the op works on a dtype of which the target holds no tensor.
  std::optional<DType> dtype;

  /// What follows from the cause alone. The steps before the op may suggest a better one.
  [[nodiscard]] Remedy remedy() const;
};

}  // namespace rewrite
