// The class behind `list_program`. Its parts are in listing.cpp and the files listing_*.cpp.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "serialize/pt2/arguments.hpp"
#include "serialize/pt2/listing.hpp"

namespace rewrite::pt2 {

constexpr const char* kDecompose = "save the result of run_decompositions() instead, which may do without it";

/// The names of one graph. A subgraph has its own, which may repeat those outside it.
struct Scope {
  explicit Scope(Json graph);

  [[nodiscard]] Json meta(std::string_view name) const;

  std::unordered_map<std::string_view, Json> metas;
  std::unordered_map<std::string_view, Json> formulas;  ///< of Python values
  /// A tensor or a number. A Python value that we can't stand in for is missing.
  std::unordered_map<std::string_view, Attr> values;
};

/// An input of a graph or a result of a node. One that is None or a literal has no name.
struct Slot {
  std::string_view name;
  bool is_tensor = false;
};

/// A list counts as many.
[[nodiscard]] std::vector<Slot> slots_in(Json argument);
[[nodiscard]] std::vector<Slot> slots_of(Json arguments);

class Lister {
 public:
  Lister(OpTable& ops, ListingOptions options) : ops_(ops), options_(std::move(options)) {}

  [[nodiscard]] Listing list(Json module) &&;

 private:
  using Arguments = std::vector<NamedArgument>;
  using Values = std::vector<ValueId>;
  using Region = Listing::Region;
  using Step = Listing::Step;

  // listing.cpp: the signature, and ordinary nodes.
  void list_inputs(Json module, Scope& scope);
  void list_nodes(Json graph, Scope& scope);
  void list_node(Json node, Scope& scope);
  void check_assertion(Json node, const Scope& scope);
  void list_unknown_op(std::span<const Slot> slots, Scope& scope);
  Values list_call(const OpDef& op, Arguments given, std::span<const std::optional<TensorMeta>> metas);
  void list_outputs(Json module, const Scope& scope);
  ValueId updated_by(Json output_spec, const Scope& scope);
  /// Tensors are marked as used.
  Attr use(const Scope& scope, std::string_view name);
  Attr read(Json argument, const Scope& scope);
  /// Names the value, and learns the symbols that PyTorch has for its sizes.
  void define(Scope& scope, Slot slot, const Attr& value);

  // listing_steps.cpp: adding steps, and following what they write to and what is constant.
  Listing::Value& operator[](ValueId value) { return listing_.values[value.index]; }
  Listing::Value& base_of(ValueId value) { return (*this)[(*this)[value].base]; }
  Type type(ValueId value) { return (*this)[value].meta.type; }
  ValueId add_value(TensorMeta meta);
  ValueId add_value(Type type) { return add_value({type, row_major_strides(type.shape())}); }
  ValueId add_constant(Tensor contents);
  Values add_step(Step step, std::span<const Type> results);
  /// For an op with one result, whose type it infers.
  ValueId apply(std::string_view op, const Arguments& given);
  ValueId cast(ValueId value, DType dtype);
  std::vector<Type> infer(const OpDef& op, std::vector<Attr> arguments);
  /// The same, after putting constants in place of the masks and counts that do not vary, if it needs them.
  std::vector<Type> infer_from_constants(const OpDef& op, std::vector<Attr>& arguments);
  void follow_aliases(const Step& step);
  void note_write(ValueId value);
  /// A constant with the contents that a value has now. It must not vary.
  ValueId fold(ValueId value);

  // listing_numbers.cpp: Python values.
  void list_python_value(Json node, std::string_view name, Scope& scope);
  ValueId list_arithmetic(Json node, const Scope& scope);
  /// Spells a call with ops that take tensors in place of its run-time numbers. Gives no id if there is no way.
  ValueId list_with_run_time_numbers(const OpDef& op, const Arguments& given, Type result);
  ValueId list_part(std::string_view op, const Arguments& given, ValueId whole, Type part);
  /// Puts in the values of the run-time numbers that follow from constants. Returns whether that was all of them.
  bool fix_numbers(Arguments& given);
  bool has_run_time_number(const Attr& argument);
  ValueId as_tensor(const Attr& value);

  // listing_quantized.cpp: tensor subclasses and fake quantizers.
  void list_inner_tensor(Json node, Slot slot, Scope& scope);
  void freeze_observer(Json node, std::span<const Slot> slots, Scope& scope);

  // listing_complex.cpp: complex numbers.
  bool touches_complex(Json node, const Arguments& given, std::span<const Slot> results, const Scope& scope);
  /// Gives the op's complex twin, and lists the steps that give each of `given` its last axis.
  const OpDef& use_complex_op(Json node, Arguments& given, DType precision);

  // listing_flow.cpp: higher-order ops.
  void list_higher_order(Json node, std::string_view op, Scope& scope);
  std::vector<Attr> read_all(std::span<const Json> arguments, const Scope& scope);
  /// Lists a subgraph's nodes in the current region. Gives its results.
  std::vector<Attr> list_body(Json graph, const std::vector<Attr>& operands);
  Region list_region(Json graph, const std::vector<Type>& own, const std::vector<Attr>& fixed);
  std::vector<Attr> list_cond(std::span<const Json> arguments, const Scope& scope);
  std::vector<Attr> list_while(std::span<const Json> arguments, const Scope& scope);
  std::vector<Attr> list_scan(Json body, const std::vector<Attr>& carried, const std::vector<Attr>& scanned,
                              const std::vector<Attr>& fixed, bool stacks_carried = false);
  std::vector<Attr> list_associative_scan(Json body, const std::vector<Attr>& scanned, const std::vector<Attr>& fixed);
  std::vector<Attr> add_flow(std::string_view op, std::vector<Attr> arguments, std::vector<Region> regions,
                             const Values& like_results, const std::vector<Type>& results);
  ValueId as_flag(const Attr& value);

  OpTable& ops_;
  ListingOptions options_;
  Listing listing_;
  std::vector<Region> open_regions_;  ///< the innermost is last
  std::vector<Step> constant_steps_;  ///< copies of those that depend on no input, from any region
  Origin origin_;                     ///< of the node that is being listed
  std::unordered_map<std::string_view, std::string_view> placeholders_;  ///< the graph's name for each weight's path
  std::vector<Origin> unknown_;                                          ///< the first use of each unknown op
  std::unordered_set<std::string> unknown_names_;
};

}  // namespace rewrite::pt2
