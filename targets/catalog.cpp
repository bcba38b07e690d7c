#include "targets/catalog.hpp"

#include <algorithm>
#include <filesystem>

#include "ir/support/words.hpp"

namespace rewrite {
namespace {

using Base = AttrType::Base;

std::string replaced_in(std::string text, std::string_view name, std::string_view value) {
  const std::string hole = fmt::format("{{{}}}", name);
  for (std::size_t at = 0; (at = text.find(hole, at)) != std::string::npos; at += value.size())
    text.replace(at, hole.size(), value);
  return text;
}

/// The ops that a descriptor's names mean. A shipped one speaks of the ops that the shipped rules build, even where a
/// user's file has since given their names to others.
class OpNames {
 public:
  OpNames(const Descriptor& descriptor, const Library& library) : ops_(library.ops()) {
    const std::vector<SourceFile>& shipped = shipped_descriptor_files();
    if (std::none_of(shipped.begin(), shipped.end(),
                     [&](const SourceFile& file) { return &file == descriptor.span.file; }))
      return;
    for (const Rule* own : library.rule_heads()) {
      if (!own->is_definition || own->batch == 0) continue;
      for (const Rule* rule : library.rule_heads()) {
        if (rule->is_definition && rule->batch == 0 && rule->name == own->name) hidden_[own->root] = rule->root;
      }
    }
  }

  const OpDef& operator[](const Token& name) const {
    const OpDef* op = ops_.find(name.text());
    if (op == nullptr)
      throw error("there is no op `{}`", name.text()).at(name.span).with_help(did_you_mean(name.text(), ops_.names()));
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

void add_cost(Target& target, const Descriptor::Cost& cost, const OpDef& op, Library& library) {
  Function bytes{.name = "cost", .span = cost.bytes.span, .result = cost.bytes, .result_type = AttrType{Base::Int}};
  bytes.params = op.params;
  bytes.params.push_back({"result", op.returns_list ? AttrType{Base::Tensor, 1} : AttrType{Base::Tensor}});
  bytes.params.push_back({"layout", {Base::Int, 1}});
  target.costs[&op] = &library.adopt(std::move(bytes));
}

void add_kernel(Target& target, const Descriptor::Kernel& kernel, const OpNames& ops) {
  const std::size_t dot = kernel.name.rfind('.');
  HostKernel resolved{&ops[kernel.op], kernel.name.substr(0, dot), kernel.name.substr(dot + 1)};
  for (const Token& param : kernel.omitted) {
    if (!resolved.op->find_param(param.text()))
      throw error("`{}` has no parameter `{}`", resolved.op->name, param.text()).at(param.span);
    resolved.omitted.emplace_back(param.text());
  }
  target.accepted.insert(resolved.op);
  target.kernels.push_back(std::move(resolved));
}

/// Adds the lines of one descriptor to what its parents said.
void merge(Target& target, const Descriptor& descriptor, Library& library) {
  if (!descriptor.about.empty()) target.about = descriptor.about;
  target.vocabulary = descriptor.vocabulary.value_or(target.vocabulary);
  target.payload = descriptor.payload.value_or(target.payload);
  target.backend = descriptor.backend.value_or(target.backend);
  target.capabilities.features.insert(descriptor.features.begin(), descriptor.features.end());
  for (const std::string& feature : descriptor.lacks) target.capabilities.features.erase(feature);
  target.tries.insert(descriptor.tries.begin(), descriptor.tries.end());
  for (const auto& [name, value] : descriptor.settings) target.capabilities.settings[name] = value;
  target.notices.insert(target.notices.end(), descriptor.notices.begin(), descriptor.notices.end());
  for (const CompileSpec& spec : descriptor.specs) {
    std::erase_if(target.specs, [&](const CompileSpec& old) { return old.key == spec.key; });
    target.specs.push_back(spec);
  }
  const OpNames ops(descriptor, library);
  for (const Token& op : descriptor.accepts) target.accepted.insert(&ops[op]);
  for (const Descriptor::Kernel& kernel : descriptor.kernels) add_kernel(target, kernel, ops);
  for (const Descriptor::Cost& cost : descriptor.costs) {
    for (const Token& op : cost.ops) add_cost(target, cost, ops[op], library);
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

}  // namespace

TargetCatalog::TargetCatalog(Library& library) : library_(library) {
  for (const SourceFile& file : shipped_descriptor_files()) {
    Lexer lexer(file);
    lexer.accept_version(kRulesVersion);
    while (!lexer.at_end()) descriptors_.push_back(parse_descriptor(lexer));
  }
}

TargetParser TargetCatalog::parser() {
  return [this](Lexer& lexer) { descriptors_.push_back(parse_descriptor(lexer)); };
}

Target TargetCatalog::last_after(std::size_t count, const std::string& file_name) {
  // What the file imports is read after it, and may describe targets too.
  const auto own = std::find_if(descriptors_.rbegin(), descriptors_.rend() - static_cast<std::ptrdiff_t>(count),
                                [&](const Descriptor& each) { return each.span.file->name == file_name; });
  if (own == descriptors_.rend() - static_cast<std::ptrdiff_t>(count))
    throw error("this file has no `target` block").in(file_name);
  return resolve({&*own});
}

Target TargetCatalog::from_text(const std::string& file_name, std::string text) {
  const std::size_t count = descriptors_.size();
  library_.load_text(file_name, std::move(text), parser());
  return last_after(count, file_name);
}

Target TargetCatalog::find(const std::string& name, std::vector<std::string>* notes) {
  const std::string lowered = lower_case(name);
  if (const Named found = lookup_with_variant(name); found.descriptor != nullptr && !name.starts_with('+'))
    return resolve(found);
  std::error_code ignored;
  if (std::filesystem::exists(name, ignored) || lowered.ends_with(".target") || name.find('/') != std::string::npos) {
    library_.load_files({name}, parser());
    return last_after(0, name);
  }
  if (lowered.starts_with("tosa-")) return resolve({&composed_.emplace_back(from_tosa_string(name, notes))});
  throw no_such_target(name);
}

Descriptor TargetCatalog::from_tosa_string(const std::string& name, std::vector<std::string>* notes) const {
  const std::string lowered = lower_case(name);
  const std::string version = lowered.substr(5, lowered.find('+') - 5);
  const bool is_old = version == "0.80" || version == "0.80.0";
  if (!is_old && version != "1.0" && version != "1.0.0" && version != "1.0.1") {
    throw error("`{}` names TOSA {}, but only 1.0 is written", name, version)
        .with_help("use TOSA-1.0+INT or TOSA-1.0+FP");
  }
  std::set<const Descriptor*> chosen;
  for (std::size_t at = lowered.find('+'); at != std::string::npos; at = lowered.find('+', at + 1)) {
    std::string word = lowered.substr(at, lowered.find('+', at + 1) - at);
    if (is_old) word = word == "+mi" ? "+fp" : word == "+bi" ? "+int" : word;
    if (lookup(word) == nullptr) {
      std::string known;
      for (const Descriptor& each : descriptors_) known += each.name.starts_with('+') ? " " + each.name : "";
      throw error("`{}` has the unknown word `{}`", name, word.substr(1)).with_help("the words are" + known);
    }
    chosen.insert(lookup(word));
  }
  if (!chosen.contains(lookup("+int")) && !chosen.contains(lookup("+fp"))) {
    throw error("`{}` names no profile", name).with_help("add +INT or +FP");
  }

  Descriptor composed{.name = "TOSA-1.0", .parents = {{"tosa"}}};
  // TOSA's own words come before those that a chip's file adds.
  const SourceFile* tosa_file = lookup("tosa")->span.file;
  for (const bool is_own : {true, false}) {
    for (const Descriptor& each : descriptors_) {
      if (!chosen.contains(&each) || (each.span.file == tosa_file) != is_own) continue;
      composed.name += each.name;
      composed.parents.push_back({each.name});
    }
  }
  composed.about = lookup("tosa")->about;
  composed.settings.emplace_back("tosa_spec", Symbol(composed.name));
  if (is_old && notes != nullptr)
    notes->push_back(fmt::format("{} is taken as {}: TOSA 1.0 is written", name, composed.name));
  return composed;
}

const Descriptor* TargetCatalog::lookup(std::string_view name, const Descriptor* except) const {
  const auto found =
      std::find_if(descriptors_.rbegin(), descriptors_.rend(), [&, lowered = lower_case(name)](const Descriptor& each) {
        return &each != except && lower_case(each.name) == lowered;
      });
  return found == descriptors_.rend() ? nullptr : &*found;
}

TargetCatalog::Named TargetCatalog::lookup_with_variant(std::string_view name, const Descriptor* except) const {
  if (const Descriptor* found = lookup(name, except)) return {found};
  const std::string lowered = lower_case(name);
  for (const Descriptor& descriptor : descriptors_) {
    for (const std::int64_t variant : descriptor.variants) {
      if (&descriptor != except && lowered == fmt::format("{}-{}", lower_case(descriptor.name), variant))
        return {&descriptor, variant};
    }
  }
  return {};
}

Error TargetCatalog::no_such_target(std::string_view name) const {
  std::vector<std::string> names{"TOSA-1.0+FP", "TOSA-1.0+INT"};
  for (const Descriptor& descriptor : descriptors_) {
    names.push_back(descriptor.name);
    for (const std::int64_t variant : descriptor.variants)
      names.push_back(fmt::format("{}-{}", descriptor.name, variant));
  }
  const std::string suggestion = did_you_mean(name, {names.begin(), names.end()});
  return error("there is no target `{}`", name)
      .with_help(suggestion + (suggestion.empty() ? "" : " ") + "`rewrite targets` lists them");
}

TargetCatalog::Named TargetCatalog::parent_of(const Descriptor& descriptor, const Descriptor::Parent& parent) {
  try {
    if (const Named found = lookup_with_variant(parent.name, &descriptor); found.descriptor != nullptr) return found;
    if (!lower_case(parent.name).starts_with("tosa-")) throw no_such_target(parent.name);
    return {&composed_.emplace_back(from_tosa_string(parent.name, nullptr))};
  } catch (const Error& failure) {
    throw failure.at(parent.span);
  }
}

void TargetCatalog::collect_lineage(Named named, std::vector<Named>& lineage, int depth) {
  const Descriptor& descriptor = *named.descriptor;
  if (std::any_of(lineage.begin(), lineage.end(), [&](const Named& each) { return each.descriptor == &descriptor; }))
    return;
  if (depth == kMaxNesting) throw error("`{}` extends itself", descriptor.name).at(descriptor.span);
  for (const Descriptor::Parent& parent : descriptor.parents)
    collect_lineage(parent_of(descriptor, parent), lineage, depth + 1);
  lineage.push_back(named);
}

Target TargetCatalog::resolve(Named named) {
  const Descriptor& descriptor = *named.descriptor;
  std::vector<Named> lineage;
  collect_lineage(named, lineage, 0);
  Target target;
  std::optional<std::int64_t> variant;
  for (const Named& each : lineage) {
    merge(target, *each.descriptor, library_);
    if (!each.descriptor->variants.empty()) variant = each.variant.value_or(each.descriptor->default_variant);
  }
  target.name = descriptor.variants.empty() ? descriptor.name : fmt::format("{}-{}", descriptor.name, *variant);
  fill_in_texts(target, variant);
  if (target.vocabulary == TargetVocabulary::Tosa) {
    target.capabilities.features.emplace("tosa");
  } else if (target.payload != Payload::Graph) {
    throw error("this payload is made from TOSA, so it needs `vocabulary tosa`").at(descriptor.span);
  }
  return target;
}

}  // namespace rewrite
