#include "ir/op_table.hpp"

#include <stdexcept>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/transform.hpp>

#include "ir/ops/builtin.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/text/signature.hpp"

namespace rewrite {
namespace {

constexpr std::string_view kOutSuffix = "__out";

std::vector<OpDef> define_builtins() {
  std::vector<OpDef> ops;
  for (const auto family :
       {structural_ops, movement_ops, pointwise_ops, reduction_ops, window_ops, tosa_ops, flow_ops}) {
    for (const BuiltinOp& builtin : family()) {
      const SourceFile source{"a built-in signature", builtin.signature};
      Lexer lexer(source);
      OpDef& op = ops.emplace_back();
      op.name = lexer.expect_name("an op's name").text();
      op.id = static_cast<std::uint32_t>(ops.size() - 1);
      op.vocabulary = op.name.starts_with("tosa.") ? Vocabulary::Tosa : Vocabulary::Core;
      op.params = parse_params(lexer);
      op.returns_list = lexer.accept("->") && parse_attr_type(lexer).depth > 0;
      op.traits = builtin.traits;
      op.infer = builtin.infer;
      op.count_macs = builtin.count_macs;
    }
  }
  return ops;
}

const std::vector<OpDef>& builtins() {
  static const std::vector<OpDef> ops = define_builtins();
  return ops;
}

std::string_view without_default(std::string_view name) {
  constexpr std::string_view kDefault = ".default";
  return name.ends_with(kDefault) ? name.substr(0, name.size() - kDefault.size()) : name;
}

/// `aten.add_.Tensor` gives `aten.add.Tensor`, and `aten.__iand__.Tensor` gives `aten.__and__.Tensor`.
std::string functional_name(std::string_view name) {
  const std::size_t start = name.find('.') + 1;
  const std::string_view base = name.substr(start, name.find('.', start) - start);
  std::string functional(name);
  if (base.starts_with("__")) return base.starts_with("__i") ? functional.erase(start + 2, 1) : "";
  return start > 0 && base.ends_with('_') ? functional.erase(start + base.size() - 1, 1) : "";
}

}  // namespace

const OpDef& builtin_op(std::string_view name) {
  static const OpTable table;
  const OpDef* op = table.find(name);
  if (op == nullptr) throw std::logic_error(fmt::format("there is no built-in op {}", name));
  return *op;
}

OpTable::OpTable() {
  for (const OpDef& op : builtins()) {
    all_.push_back(&op);
    by_name_.emplace(op.name, &op);
  }
}

const OpDef* OpTable::with_params(const OpDef* op) const {
  if (op->id < builtins().size()) return op;
  Declared& declared = declared_[op->id - builtins().size()];
  if (declared.read_params) std::call_once(declared.reading, [&] { declared.op.params = declared.read_params(); });
  return op;
}

const std::vector<const OpDef*>& OpTable::all() const {
  for (const OpDef* op : all_) with_params(op);
  return all_;
}

const OpDef* OpTable::find(std::string_view name) const {
  const auto found = by_name_.find(without_default(name));
  return found == by_name_.end() ? nullptr : with_params(found->second);
}

const OpDef& OpTable::named_at(std::string_view name, Span span) const {
  if (const OpDef* op = find(name)) return *op;
  throw error("there is no op `{}`", name).at(span).with_help(did_you_mean(name, names()));
}

const OpDef* OpTable::find_with_in_place(std::string_view name) {
  if (const OpDef* op = find(name)) return op;
  if (name.ends_with(kOutSuffix)) {
    const OpDef* functional = find(name.substr(0, name.size() - kOutSuffix.size()));
    return functional == nullptr ? nullptr : &out_variant(*functional);
  }
  const OpDef* functional = find(functional_name(name));
  if (functional == nullptr || functional->vocabulary != Vocabulary::Framework) return nullptr;
  // `t_` and its kin change how a tensor is viewed, not its memory, and an export gives the new view a new name.
  if (functional->has(Trait::Aliases)) return functional;
  return &declare_in_place(std::string(without_default(name)), *functional, functional->params);
}

const OpDef& OpTable::out_variant(const OpDef& functional) {
  std::string name = functional.name + std::string(kOutSuffix);
  if (const OpDef* op = find(name)) return *op;
  std::vector<Param> params = functional.params;
  params.push_back({.name = "out", .type = {AttrType::Base::Tensor}});
  return declare_in_place(std::move(name), functional, std::move(params));
}

const OpDef& OpTable::declare_in_place(std::string name, const OpDef& functional, std::vector<Param> params) {
  return declare({.name = std::move(name),
                  .vocabulary = Vocabulary::Framework,
                  .params = std::move(params),
                  .traits = Trait::InPlace | Trait::Pinned,
                  .infer =
                      [](const Call& call) {
                        const Attr& written = call.op.writes_to_out() ? call.arguments.back() : call.arguments.front();
                        return std::vector<Type>{call.operand_types[written.value().index]};
                      },
                  .functional = &functional});
}

std::vector<const OpDef*> OpTable::overloads(std::string_view name) const {
  std::vector<const OpDef*> found;
  for (const OpDef* op : all_) {
    const bool same_base =
        op->name.starts_with(name) && (op->name.size() == name.size() || op->name[name.size()] == '.');
    if (same_base && !op->has(Trait::InPlace) && find(op->name) == op) found.push_back(op);
  }
  return found;
}

OpDef& OpTable::declare(OpDef op, ParamsReader read_params) {
  op.name.resize(without_default(op.name).size());
  if (const OpDef* taken = find(op.name); taken != nullptr && taken->id < builtins().size()) {
    throw error("`{}` is a built-in op", op.name);
  }
  op.id = static_cast<std::uint32_t>(all_.size());
  Declared& declared = declared_.emplace_back();
  declared.read_params = std::move(read_params);
  OpDef& stored = declared.op = std::move(op);
  all_.push_back(&stored);
  by_name_[stored.name] = &stored;
  return stored;
}

std::vector<std::string_view> OpTable::names() const {
  return all_ | ranges::views::transform(&OpDef::name) | ranges::to<std::vector<std::string_view>>();
}

}  // namespace rewrite
