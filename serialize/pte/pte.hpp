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

/// A further method of the file, which takes nothing and returns one number or text.
struct ConstantMethod {
  std::string name;
  Attr value;
};

/// Its main graph may hold only inputs, constants, outputs, views, delegate calls, `flow.cond`, `flow.while` and ops
/// that have a kernel. It takes the inputs that have no state. It returns those of them that are updated, and then the
/// graph's other outputs.
struct PteMethod {
  std::string name;
  const Program& program;
  const MemoryPlan& plan;
};

struct WrittenPte {
  std::vector<Bytes> parts;  ///< for `write_file`; constants and payloads are shared, not copied
  std::int64_t arena_bytes;  ///< that every method asks for, since they are to share one arena
  /// For each method, the kernels that it calls, as `aten::add.out`.
  std::vector<std::vector<std::string>> kernels;
};

/// Equal constants and equal payloads are stored once. State gets its initial contents when the first method that has
/// it is loaded.
[[nodiscard]] WrittenPte write_pte(std::span<const PteMethod> methods, std::span<const HostKernel> kernels,
                                   const std::vector<ConstantMethod>& constants = {});
/// With the one method `forward`.
[[nodiscard]] WrittenPte write_pte(const Program& program, const MemoryPlan& plan, std::span<const HostKernel> kernels);

[[nodiscard]] bool is_pte(const Bytes& file);

/// What reading a program may need, and its instructions don't say.
struct PteContext {
  NamedDataTable named_data;
  /// How many of a call's `arguments` are outputs, if the payload tells. Otherwise that is inferred.
  std::function<std::optional<std::size_t>(const Bytes& payload, std::size_t arguments)> count_outputs;
  std::string method;  ///< the one to read; without a name it is `forward`, or else the first
};

/// In their order, less those that only return a number.
[[nodiscard]] std::vector<std::string> pte_method_names(const Bytes& file);

/// What the methods `output0_name` and so on return for the `count` outputs of a method; empty where there is none.
[[nodiscard]] std::vector<std::string> pte_output_names(const Bytes& file, std::string_view method, std::size_t count);

/// Reads one method. A kernel that is not among `kernels` is declared in `ops`, without a
/// definition. The graphs of the delegates are left empty; a call passes its tensors as they lie in memory.
[[nodiscard]] Program read_pte(const Bytes& file, const std::string& file_name, OpTable& ops,
                               std::span<const HostKernel> kernels, const PteContext& context = {});

}  // namespace rewrite
