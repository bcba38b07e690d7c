// ExecuTorch's program file, `.pte`.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/op_table.hpp"
#include "ir/program.hpp"
#include "ir/support/bytes.hpp"
#include "targets/host_kernel.hpp"

namespace rewrite {

/// The parts of the file, for `write_file`; constants and payloads are shared, not copied. The main graph may hold only
/// inputs, constants, outputs, views, delegate calls and ops that have one of `kernels`.
/// The file's one method, `forward`, takes the inputs that have no state. It returns those of them that are updated,
/// and then the graph's other outputs.
[[nodiscard]] std::vector<Bytes> write_pte(const Program& program, const MemoryPlan& plan,
                                           std::span<const HostKernel> kernels);

[[nodiscard]] bool is_pte(const Bytes& file);

/// Reads the method `forward`, or else the first. A kernel that is not among `kernels` is declared in `ops`, without a
/// definition. The graphs of the delegates are left empty; a call passes its tensors as they lie in memory.
[[nodiscard]] Program read_pte(const Bytes& file, const std::string& file_name, OpTable& ops,
                               std::span<const HostKernel> kernels);

}  // namespace rewrite
