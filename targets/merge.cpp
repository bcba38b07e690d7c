#include "targets/merge.hpp"

#include <algorithm>

#include <boost/algorithm/string/replace.hpp>

#include "targets/catalog.hpp"

namespace rewrite {
namespace {

using Base = AttrType::Base;

std::string replaced_in(std::string text, std::string_view name, std::string_view value) {
  boost::replace_all(text, fmt::format("{{{}}}", name), value);
  return text;
}

/// The ops that a descriptor's names mean. A shipped one speaks of the ops that the shipped rules build, even where a
/// user's file has since given their names to others.
class OpNames {
 public:
  OpNames(const Descriptor& descriptor, const Library& library) : ops_(library.ops()) {
    const std::vector<SourceFile>& shipped = shipped_descriptor_files();
    if (std::ranges::none_of(shipped, [&](const SourceFile& file) { return &file == descriptor.span.file; })) return;
    for (const Rule* own : library.rule_outlines()) {
      if (!own->is_definition || own->batch == 0) continue;
      for (const Rule* rule : library.rule_outlines()) {
        if (rule->is_definition && rule->batch == 0 && rule->name == own->name) hidden_[own->root] = rule->root;
      }
    }
  }

  const OpDef& operator[](const Token& name) const {
    const OpDef* op = &ops_.named_at(name.text(), name.span);
    return hidden_.contains(op) ? *hidden_.at(op) : *op;
  }

 private:
  const OpTable& ops_;
  std::unordered_map<const OpDef*, const OpDef*> hidden_;  ///< by the op that hides it
};

void add_limit(Target& target, const Descriptor::Limit& limit, const OpDef* op, Library& library) {
  Function condition{
      .name = "limit", .span = limit.span, .result = limit.condition, .result_type = AttrType{Base::Bool}};
  if (op == nullptr) {
    condition.params = {
        {"dtype", {Base::DType}}, {"shape", {Base::Int, 1}}, {"rank", {Base::Int}}, {"size", {Base::Int}}};
  } else {
    condition.params = op->params;
    condition.params.push_back({"result", op->returns_list ? AttrType{Base::Tensor, 1} : AttrType{Base::Tensor}});
  }
  target.add_limit({op, &library.adopt(std::move(condition)), limit.reason, limit.span, limit.soft});
}

/// A function of the op's parameters, `result` and then `more`.
const Function* bytes_function(const Descriptor::Cost& line, const OpDef& op, const std::vector<Param>& more,
                               Library& library) {
  Function bytes{.name = "cost", .span = line.bytes.span, .result = line.bytes, .result_type = AttrType{Base::Int}};
  bytes.params = op.params;
  bytes.params.push_back({"result", op.returns_list ? AttrType{Base::Tensor, 1} : AttrType{Base::Tensor}});
  bytes.params.insert(bytes.params.end(), more.begin(), more.end());
  return &library.adopt(std::move(bytes));
}

void add_kernel(Target& target, const Descriptor::Kernel& kernel, const OpNames& ops) {
  const std::size_t dot = kernel.name.rfind('.');
  HostKernel resolved{&ops[kernel.op], kernel.name.substr(0, dot), kernel.name.substr(dot + 1), {}, kernel.in_place};
  for (const Token& param : kernel.omitted) {
    if (!resolved.op->find_param(param.text()))
      throw error("`{}` has no parameter `{}`", resolved.op->name, param.text()).at(param.span);
    resolved.omitted.emplace_back(param.text());
  }
  target.accepted.insert(resolved.op);
  target.kernels.push_back(std::move(resolved));
}

}  // namespace

void merge(Target& target, const Descriptor& descriptor, Library& library) {
  for (const CapabilityUse& use : descriptor.capability_uses) library.modules().check(use, library.ops());
  if (!descriptor.about.empty()) target.about = descriptor.about;
  target.vocabulary = descriptor.vocabulary.value_or(target.vocabulary);
  target.payload = descriptor.payload.value_or(target.payload);
  target.backend = descriptor.backend.value_or(target.backend);
  target.capabilities.features.insert(descriptor.features.begin(), descriptor.features.end());
  for (const std::string& feature : descriptor.lacks) target.capabilities.features.erase(feature);
  target.tries.insert(descriptor.tries.begin(), descriptor.tries.end());
  target.repairs.insert(descriptor.repairs.begin(), descriptor.repairs.end());
  for (const auto& [name, value] : descriptor.settings) target.capabilities.settings[name] = value;
  target.notices.insert(target.notices.end(), descriptor.notices.begin(), descriptor.notices.end());
  for (const CompileSpec& spec : descriptor.specs) {
    std::erase_if(target.specs, [&](const CompileSpec& old) { return old.key == spec.key; });
    target.specs.push_back(spec);
  }
  const OpNames ops(descriptor, library);
  for (const Token& op : descriptor.accepts) {
    target.accepted.insert(&ops[op]);
    target.capabilities.features.insert(std::string(kAcceptsPrefix) + ops[op].name);
  }
  for (const Descriptor::Kernel& kernel : descriptor.kernels) add_kernel(target, kernel, ops);
  for (const Descriptor::Cost& cost : descriptor.costs) {
    for (const Token& op : cost.ops)
      target.costs[&ops[op]] = bytes_function(cost, ops[op], {{"layout", {Base::Int, 1}}}, library);
  }
  for (const Descriptor::Cost& line : descriptor.cycles) {
    for (const Token& op : line.ops) target.capabilities.cycles[&ops[op]] = bytes_function(line, ops[op], {}, library);
  }
  for (const Descriptor::Cost& need : descriptor.temporaries) {
    for (const Token& op : need.ops) target.temporaries[&ops[op]] = bytes_function(need, ops[op], {}, library);
  }
  for (const Descriptor::Limit& limit : descriptor.limits) {
    if (limit.ops.empty()) add_limit(target, limit, nullptr, library);
    for (const Token& op : limit.ops) add_limit(target, limit, &ops[op], library);
  }
}

void fill_in_texts(Target& target, std::optional<std::int64_t> variant) {
  for (auto& [name, value] : target.capabilities.settings) {
    if (variant && value.kind() == Attr::Kind::String && value.string() == "{variant}") value = *variant;
    const bool is_text = value.kind() == Attr::Kind::String;
    if (is_text && variant)
      value = Symbol(replaced_in(std::string(value.string()), "variant", std::to_string(*variant)));
    const std::string text = is_text ? std::string(value.string()) : to_string(value);
    for (CompileSpec& spec : target.specs) spec.value = replaced_in(std::move(spec.value), name, text);
  }
}

}  // namespace rewrite
