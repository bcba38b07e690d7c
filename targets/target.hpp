// A chip, or the host, as the compiler sees it: which ops it takes, within which limits, and in what form.
#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "patterns/syntax/rule.hpp"
#include "targets/descriptor.hpp"
#include "targets/host_kernel.hpp"
#include "targets/rejection.hpp"

namespace rewrite {

struct Limit {
  const OpDef* op = nullptr;  ///< null for `any`
  /// Of the op's parameters and `result`; for `any`, of `dtype`, `shape`, `rank` and `size`.
  const Function* condition = nullptr;
  std::string reason;
  Span span;
  bool soft = false;
};

/// Its ops and limits belong to the library that it was loaded with.
class Target {
 public:
  std::string name;
  std::string about;
  TargetVocabulary vocabulary = TargetVocabulary::Core;
  PayloadKind payload{"graph"};
  std::string backend = "RewriteBackend";
  Capabilities capabilities;
  std::set<std::string> tries;    ///< features that `-O2` tries both with and without
  std::set<std::string> repairs;  ///< features to try on ops whose payload is wrong
  std::vector<CompileSpec> specs;
  std::vector<std::string> notices;
  std::unordered_set<const OpDef*> accepted;  ///< besides those that its vocabulary implies
  std::vector<HostKernel> kernels;
  std::unordered_map<const OpDef*, const Function*> costs;        ///< of the op's parameters, `result` and `layout`
  std::unordered_map<const OpDef*, const Function*> temporaries;  ///< of its parameters and `result`

  void add_limit(Limit limit);
  [[nodiscard]] const std::vector<Limit>& limits() const { return limits_; }

  /// Whether it has the op at all.
  [[nodiscard]] bool speaks(const OpDef& op) const;
  /// Whether any tensor of this dtype is within its limits. `graph` is left as it was.
  [[nodiscard]] bool holds(Graph& graph, DType dtype) const { return !check_type(graph, Type(dtype, {1}), false); }
  /// The first hard limit that the node breaks.
  [[nodiscard]] std::optional<Rejection> broken_limit(Graph& graph, NodeId node) const {
    return check(graph, node, false);
  }
  [[nodiscard]] std::optional<Rejection> broken_soft_limit(Graph& graph, NodeId node) const {
    return check(graph, node, true);
  }

  /// What it costs, in bytes moved, to run the node with its axes in this order.
  [[nodiscard]] std::int64_t layout_cost(Graph& graph, NodeId node, const Shape& order) const;
  /// The memory that the node's kernel asks for while it runs.
  [[nodiscard]] std::int64_t temporary_bytes(Graph& graph, NodeId node) const;
  /// The op of its vocabulary that reorders axes.
  [[nodiscard]] const OpDef& transposition() const;
  [[nodiscard]] bool is_integer_only() const { return capabilities.has("int") && !capabilities.has("fp"); }
  /// A setting that is a string, or empty.
  [[nodiscard]] std::string text_setting(std::string_view setting) const;

 private:
  [[nodiscard]] std::int64_t bytes_by(const Function& function, Graph& graph, NodeId node,
                                      const std::optional<Shape>& order) const;
  [[nodiscard]] std::optional<Rejection> check(Graph& graph, NodeId node, bool soft) const;
  [[nodiscard]] std::optional<Rejection> check_op(Graph& graph, NodeId node, bool soft, bool& is_local) const;
  [[nodiscard]] std::optional<Rejection> check_type(Graph& graph, Type type, bool soft) const;
  [[nodiscard]] std::optional<Rejection> check_one(const Limit& limit, Graph& graph, const std::vector<Attr>& arguments,
                                                   bool& is_local) const;

  std::vector<Limit> limits_;
  std::unordered_map<const OpDef*, std::vector<std::size_t>> limits_by_op_;
  mutable std::unordered_set<const Shape*> types_within_limits_;  ///< a type is interned with its shape
  /// The serials of some prototypes that break no hard limit, wherever they stand.
  mutable std::array<std::uint64_t, 1024> prototypes_within_limits_{};
};

}  // namespace rewrite
