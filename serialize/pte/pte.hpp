// ExecuTorch's program file, `.pte`.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/op_table.hpp"
#include "ir/program.hpp"
#include "ir/support/bytes.hpp"
#include "serialize/pte/named_data.hpp"
#include "targets/host_kernel.hpp"

namespace rewrite {

/// A further method of the file, which takes nothing and returns one number.
struct ConstantMethod {
  std::string name;
  Attr value;
};

struct WrittenPte {
  std::vector<Bytes> parts;  ///< for `write_file`; constants and payloads are shared, not copied
  std::int64_t arena_bytes;  ///< more than was planned, if an output had to be saved from an update
};

/// The main graph may hold only inputs, constants, outputs, views, delegate calls and ops that have one of `kernels`.
/// The method `forward`, takes the inputs that have no state. It returns those of them that are updated,
/// and then the graph's other outputs.
[[nodiscard]] WrittenPte write_pte(const Program& program, const MemoryPlan& plan, std::span<const HostKernel> kernels,
                                   const std::vector<ConstantMethod>& constants = {});

[[nodiscard]] bool is_pte(const Bytes& file);

/// What reading a program may need, and its instructions don't say.
struct PteContext {
  NamedDataTable named_data;
  /// How many of a call's `arguments` are outputs, if the payload tells. Otherwise that is inferred.
  std::function<std::optional<std::size_t>(const Bytes& payload, std::size_t arguments)> count_outputs;
};

/// Reads the method `forward`, or else the first. A kernel that is not among `kernels` is declared in `ops`, without a
/// definition. The graphs of the delegates are left empty; a call passes its tensors as they lie in memory.
[[nodiscard]] Program read_pte(const Bytes& file, const std::string& file_name, OpTable& ops,
                               std::span<const HostKernel> kernels, const PteContext& context = {});

}  // namespace rewrite
