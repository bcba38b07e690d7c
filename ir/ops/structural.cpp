// Ops that give a graph its edges and its sources of data.
#include "ir/ops/builtin.hpp"

namespace rewrite {

std::vector<BuiltinOp> structural_ops() {
  return {
      // `Graph` adds these three itself.
      {"input()", Trait::Pinned | Trait::Idle, nullptr},
      {"const()", Trait::Idle, nullptr},
      {"output(x: tensor) -> tensor[]", Trait::Pinned, [](const Call&) { return Types{}; }},
      // Calls one of the program's delegates.
      {"delegate(index: int, inputs: tensor[]) -> tensor[]", Trait::Lazy, nullptr},
      // A tensor of one value. It takes no memory until something needs its elements.
      {"fill(shape: int[], value: number, dtype: dtype)", Trait::Lazy,
       [](const Call& call) { return Types{Type(call["dtype"].dtype(), call["shape"].integers())}; }},
      // 0, 1, 2 and so on.
      {"iota(count: int, dtype: dtype = i64)",
       {},
       [](const Call& call) { return Types{Type(call["dtype"].dtype(), {call["count"].integer()})}; }},
  };
}

}  // namespace rewrite
