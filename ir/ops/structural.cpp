// Ops that give a graph its edges and its sources of data.
#include "ir/ops/builtin.hpp"

namespace rewrite {

std::vector<BuiltinOp> structural_ops() {
  return {
      // `Graph` adds these three itself.
      {"input()", Trait::Pinned | Trait::Idle | Trait::Structural | Trait::Exact, nullptr},
      {"const()", Trait::Idle | Trait::Structural | Trait::Exact, nullptr},
      {"output(x: tensor) -> tensor[]", Trait::Pinned | Trait::Structural | Trait::Exact,
       [](const Call&) { return Types{}; }},
      // Calls one of the program's delegates.
      {"delegate(index: int, inputs: tensor[]) -> tensor[]", Trait::Lazy | Trait::Structural, nullptr},
      // A tensor of one value. It takes no memory until something needs its elements.
      {"fill(shape: int[], value: number, dtype: dtype)", Trait::Lazy | Trait::Exact,
       [](const Call& call) { return Types{Type(call["dtype"].dtype(), call["shape"].integers())}; }},
      // Memory that a kernel may use while it runs. Nothing writes it first, and nothing reads it afterwards.
      {"host.scratch(bytes: int)", Trait::Lazy | Trait::Idle | Trait::Structural | Trait::Exact,
       [](const Call& call) { return Types{Type(DType::U8, {call["bytes"].integer()})}; }},
      // 0, 1, 2 and so on.
      {"iota(count: int, dtype: dtype = i64)", Trait::Exact,
       [](const Call& call) { return Types{Type(call["dtype"].dtype(), {call["count"].integer()})}; }},
  };
}

}  // namespace rewrite
