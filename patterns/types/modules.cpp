#include "patterns/types/modules.hpp"

#include <algorithm>
#include <set>

#include "ir/support/os/paths.hpp"

namespace rewrite {
namespace {

/// `core.shapes` for `patterns/rules/core/shapes.rules`.
std::string module_name_of(std::string_view path) {
  constexpr std::string_view kFolder = "patterns/rules/";
  if (path.starts_with(kFolder)) path.remove_prefix(kFolder.size());
  std::string name = with_extension(path, "");
  std::ranges::replace(name, '/', '.');
  return name;
}

std::string_view kind_of(bool is_setting) { return is_setting ? "setting" : "feature"; }

}  // namespace

void Modules::add(const SourceFile& file, int version, std::string_view shipped_as) {
  Module& module = modules_[&file];
  module.version = version;
  module.uses.clear();
  if (shipped_as.empty()) return;
  module.name = module_name_of(shipped_as);
  shipped_.emplace(module.name, &module);
}

void Modules::use(std::string_view name, Span span) {
  std::vector<const Module*>& uses = modules_[span.file].uses;
  const std::size_t before = uses.size();
  for (auto entry = shipped_.lower_bound(name); entry != shipped_.end() && entry->first.starts_with(name); ++entry) {
    if (entry->first.size() == name.size() || entry->first[name.size()] == '.') uses.push_back(entry->second);
  }
  if (uses.size() > before) return;
  std::vector<std::string_view> known;
  for (const auto& entry : shipped_)
    known.insert(known.end(), {entry.first, entry.first.substr(0, entry.first.rfind('.'))});
  const std::string suggestion = did_you_mean(name, known);
  throw error("there is no shipped module `{}`", name)
      .at(span)
      .with_help(suggestion.empty() ? fmt::format("a file of yours goes in quotes: `use \"{}.rules\"`", name)
                                    : suggestion);
}

void Modules::declare(Function& function) {
  Module& module = modules_[function.span.file];
  const auto [entry, is_new] = module.functions.emplace(function.name, &function);
  if (!is_new) {
    throw error("there is already an op or a function `{}`", function.name)
        .with_note("the first is at " + entry->second->span.place());
  }
  if (module.version > 1) return;
  function.is_exported = true;
  unversioned_.functions[function.name] = &function;
}

void Modules::declare(const Capability& capability) {
  // A later release may declare what a user's file does, so saying the same again is no mistake.
  const Capability*& known = capabilities_[capability.name];
  if (known != nullptr && (known->type != capability.type || known->default_value != capability.default_value)) {
    throw error("`{}` is already declared otherwise", capability.name).with_note("that is at " + known->span.place());
  }
  if (known == nullptr) known = &capability;
}

const Module& Modules::at(Span place) const {
  const auto found = modules_.find(place.file);
  return found == modules_.end() ? unversioned_ : found->second;
}

const Module* Modules::shipped(std::string_view name) const {
  const auto found = shipped_.find(name);
  return found == shipped_.end() ? nullptr : found->second;
}

Function* Modules::find(std::string_view name, Span place) const {
  const auto declared_in = [&](const Module& module) {
    const auto found = module.functions.find(name);
    return found == module.functions.end() ? nullptr : found->second;
  };
  const Module& module = at(place);
  if (Function* own = declared_in(module.version == 1 ? unversioned_ : module)) return own;
  const Module* frozen = module.version == 1 ? shipped(kFrozenModule) : nullptr;
  Function* found = nullptr;
  for (const Module* used : module.uses) {
    if (used->name == kFrozenModule) frozen = used;
    Function* function = used == frozen ? nullptr : declared_in(*used);
    if (function == nullptr || !function->is_exported || function == found) continue;
    if (found != nullptr) {
      throw error("two modules export `{}`", name)
          .at(place)
          .with_note(fmt::format("one is at {}, and the other at {}", found->span.place(), function->span.place()));
    }
    found = function;
  }
  // Any other module hides the frozen one, so that an upgraded file can move on one module at a time.
  if (found != nullptr || frozen == nullptr) return found;
  found = declared_in(*frozen);
  return found != nullptr && found->is_exported ? found : nullptr;
}

std::vector<const Module*> Modules::seen_from(const Module& module) const {
  std::vector<const Module*> seen = module.uses;
  seen.push_back(module.version == 1 ? &unversioned_ : &module);
  if (const Module* frozen = shipped(kFrozenModule); frozen != nullptr && module.version == 1) seen.push_back(frozen);
  return seen;
}

std::vector<std::string_view> Modules::names(Span place) const {
  std::set<std::string_view> names;
  for (const Module* module : seen_from(at(place))) {
    for (const auto& [name, function] : module->functions) {
      if (function->is_exported || module == &at(place)) names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

std::string Modules::way_to(std::string_view name) const {
  std::set<std::pair<int, std::string>> ways;  // the best is first
  for (const auto& [file, module] : modules_) {
    const auto found = module.functions.find(name);
    if (found == module.functions.end()) continue;
    if (!found->second->is_exported) {
      ways.emplace(2, fmt::format("the one at {} is not exported", found->second->span.place()));
    } else if (module.name.empty()) {
      ways.emplace(0, fmt::format("`use` the file {}, which exports it", file->name));
    } else {
      ways.emplace(module.name == kFrozenModule ? 1 : 0,
                   fmt::format("add `use {}` to a file of version 2", module.name));
    }
  }
  return ways.empty() ? "" : ways.begin()->second;
}

const Capability* Modules::require(std::string_view name, bool is_setting, Span place, const OpTable& ops) const {
  const Module& module = at(place);
  if (module.version == 1 || module.name == kFrozenModule) return nullptr;
  if (!is_setting && name.starts_with(kAcceptsPrefix)) {
    (void)ops.named_at(name.substr(kAcceptsPrefix.size()), place);
    return nullptr;
  }
  const auto is_seen = [&](const Capability& capability) {
    const Module& home = at(capability.span);
    return home.name != kFrozenModule || std::ranges::count(module.uses, &home) > 0;
  };
  if (const auto found = capabilities_.find(name); found != capabilities_.end()) {
    const Capability& capability = *found->second;
    if (!is_seen(capability))
      throw error("`{}` is a feature of version 1", name)
          .at(place)
          .with_help("use the phase `arrange`, `turn` or `polish`");
    if (capability.type.has_value() == is_setting) return &capability;
    throw error("`{}` is a {}, and not a {}", name, kind_of(!is_setting), kind_of(is_setting)).at(place);
  }
  std::vector<std::string_view> known;
  for (const auto& [each, capability] : capabilities_) {
    if (capability->type.has_value() == is_setting && is_seen(*capability)) known.push_back(each);
  }
  const std::string suggestion = did_you_mean(name, known);
  const std::string declaration =
      fmt::format("{} {}{}", kind_of(is_setting), name, is_setting ? ": TYPE = DEFAULT" : "");
  throw error("there is no {} `{}`", kind_of(is_setting), name)
      .at(place)
      .with_help(suggestion.empty() ? fmt::format("declare it with `{}`, under a `///` comment", declaration)
                                    : suggestion);
}

void Modules::check(const CapabilityUse& use, const OpTable& ops) const {
  const Capability* declared = require(use.name, use.value.has_value(), use.span, ops);
  if (declared == nullptr || !declared->type || !use.value || conforms(*use.value, *declared->type)) return;
  if (use.value->is_int() && declared->type->is(AttrType::Base::Float)) return;
  throw error("`{}` must be {}, but this is {}", use.name, to_string(*declared->type), abridged(*use.value))
      .at(use.span);
}

}  // namespace rewrite
