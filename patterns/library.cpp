#include "patterns/library.hpp"

#include <algorithm>
#include <unordered_map>

#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "patterns/engine/builtins.hpp"
#include "patterns/engine/interpreter.hpp"
#include "patterns/engine/rule_order.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kMostErrors = 20;

template <typename Action>
void collecting_errors(Declarations& batch, Span span, const Action& action) {
  try {
    action();
  } catch (const Error& failure) {
    Diagnostic found = failure.at(span).diagnostics().front();
    // The members of a family share their mistakes.
    const auto is_twin = [&](const Diagnostic& other) { return other.place == found.place; };
    if (std::none_of(batch.errors.begin(), batch.errors.end(), is_twin)) batch.errors.push_back(std::move(found));
  }
}

void throw_errors(Declarations& batch) {
  if (batch.errors.empty()) return;
  batch.errors.resize(std::min(batch.errors.size(), kMostErrors));
  throw Error(std::move(batch.errors));
}

OpDef::Expand expander_of(const Rule& rule) {
  return [&rule](Graph& graph, std::span<const Attr> arguments, bool fold_constants) {
    read_whole(rule);
    const Function& definition = rule.body;
    static const Capabilities kNoTarget;
    try {
      return Interpreter({graph, kNoTarget, fold_constants}).call_definition(definition, arguments).values();
    } catch (const MissSignal& signal) {
      throw error("{}: {}", definition.name, signal.reason);
    }
  };
}

/// Throws if another declaration of this batch has the name. The members of a family count as one.
void claim(std::unordered_map<std::string_view, Span>& taken, std::string_view name, Span span, std::string_view kind) {
  const auto [entry, is_new] = taken.emplace(name, span);
  if (is_new || (kind == "a rule" && entry->second.file == span.file && entry->second.offset == span.offset)) return;
  throw error("there is already {} `{}`", kind, name).with_note("the first is at " + entry->second.place());
}

std::vector<const SourceFile*> addresses_of(const std::vector<SourceFile>& files) {
  std::vector<const SourceFile*> addresses(files.size());
  std::ranges::transform(files, addresses.begin(), [](const SourceFile& file) { return &file; });
  return addresses;
}

}  // namespace

Library::Library(const std::vector<std::string>& paths) : Library(shipped_rule_files(), paths) {}

Library::Library(const std::vector<SourceFile>& built_in, const std::vector<std::string>& paths) {
  std::vector<const SourceFile*> files = addresses_of(built_in);
  ReadScope scope = ReadScope::Heads;
  for (const std::string& path : paths) {
    const std::string real = real_path_of(path);
    const auto replaced = std::find_if(files.begin(), files.end(),
                                       [&](const SourceFile* file) { return real.ends_with("/" + file->name); });
    if (replaced == files.end()) continue;
    std::vector<const SourceFile*> unread;
    *replaced = &open(path, unread);
    scope = ReadScope::Whole;
  }
  load(std::move(files), {}, scope, built_in);
  load_files(paths);
}

const SourceFile& Library::open(const std::string& path, std::vector<const SourceFile*>& unread) {
  std::string real = real_path_of(path);
  if (const auto known = std::ranges::find(sources_, real, &Source::real_path); known != sources_.end())
    return known->file;
  const Bytes contents = reader_ ? reader_(path) : read_file(path);
  return *unread.emplace_back(&sources_.emplace_back(Source{{path, contents.text()}, contents, std::move(real)}).file);
}

void Library::load_files(const std::vector<std::string>& paths, const TargetParser& parse_target) {
  std::vector<const SourceFile*> files;
  for (const std::string& path : paths) open(path, files);
  if (!files.empty()) load(std::move(files), parse_target);
}

void Library::load_text(std::string name, std::string text, const TargetParser& parse_target) {
  const Bytes contents(std::move(text));
  load({&sources_.emplace_back(Source{{std::move(name), contents.text()}, contents, {}}).file}, parse_target);
}

void Library::load_sources(const std::vector<SourceFile>& files, const TargetParser& parse_target) {
  load(addresses_of(files), parse_target);
}

void Library::load(std::vector<const SourceFile*> files, const TargetParser& parse_target, ReadScope scope,
                   const std::vector<SourceFile>& shipped) {
  Declarations& batch = batches_.emplace_back();
  std::vector<Import> shipped_uses;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const SourceFile& file = *files[i];
    const FileHead head = parse_file(file, batch, parse_target, scope);
    modules_.add(file, head.version, i < shipped.size() ? std::string_view(shipped[i].name) : "");
    for (const Import& import : head.imports) {
      try {
        if (import.is_file) {
          modules_.use(file, open(path_in(folder_of(file.name), import.path), files));
        } else {
          shipped_uses.push_back(import);
        }
      } catch (const Error& failure) {
        batch.errors.push_back(Diagnostic::at(import.span, failure.message()));
      }
    }
  }
  for (const Import& use : shipped_uses) collecting_errors(batch, use.span, [&] { modules_.use(use.path, use.span); });
  // The shipped rules must have resolved their names before new ones can hide any.
  if (!batch.ops.empty() || (!batch.functions.empty() && modules_.has_unversioned_functions())) read_all();
  for (Rule& rule : batch.rules) {
    rule.batch = static_cast<std::uint32_t>(batches_.size() - 1);
    if (scope == ReadScope::Heads) rule.library = this;
  }
  declare(batch, scope);
  check(batch, scope);
  throw_errors(batch);
  if (!batch.rules.empty())
    rules_ = merged_order(rules_, batch.rules, [&](const Rule& rule) { return priority_of(rule); });
  if (scope == ReadScope::Heads) has_unread_ = true;
}

std::int64_t Library::priority_of(const Rule& rule) const {
  if (rule.version == 1) return rule.priority;
  const Module* frozen = modules_.shipped(kFrozenModule);
  if (rule.batch > 0 || frozen == nullptr) return 0;
  const std::scoped_lock lock(reading_);
  if (!old_priorities_) {
    Function& listed = *frozen->functions.at("old_priorities");
    checker_.check(listed);
    Graph nothing;
    const Attr groups = Interpreter({nothing, {}}).call(listed, {});
    old_priorities_.emplace();
    for (const Attr& group : groups.list()) {
      for (const Attr& name : group.list().back().list())
        old_priorities_->emplace(name.string(), group.list().front().integer());
    }
  }
  const auto found = old_priorities_->find(rule.name.text());
  return found == old_priorities_->end() ? 0 : found->second;
}

void Library::read_all() const {
  const std::scoped_lock lock(reading_);
  if (!has_unread_) return;
  (void)ops_.all();
  check(batches_.front(), ReadScope::Whole);
  throw_errors(batches_.front());
  has_unread_ = false;
}

void read_whole(const Rule& rule) {
  const Library* library = rule.library;
  if (library == nullptr || !library->has_unread_) return;
  const std::scoped_lock lock(library->reading_);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the library owns the rule, and only lends it out as const
  library->checker_.check(const_cast<Rule&>(rule));
}

const std::vector<const Rule*>& Library::rules() const {
  read_all();
  return rules_;
}

const std::deque<Declarations>& Library::batches() const {
  read_all();
  return batches_;
}

std::vector<const Rule*> Library::rules_named(std::string_view name) const {
  std::vector<const Rule*> named = rules();
  std::erase_if(named, [&](const Rule* rule) { return rule->name.text() != name; });
  if (named.empty()) return named;
  const std::uint32_t latest = std::ranges::max(named, {}, &Rule::batch)->batch;
  std::erase_if(named, [&](const Rule* rule) { return !rule->is_definition && rule->batch != latest; });
  return named;
}

std::vector<std::string_view> Library::rule_names() const {
  std::vector<std::string_view> names(rules_.size());
  std::ranges::transform(rules_, names.begin(), [](const Rule* rule) { return rule->name.text(); });
  return names;
}

void Library::declare(Declarations& batch, ReadScope scope) {
  // Shipped files are searched when one is read in the place of its built-in copy, as their tests do.
  const bool seeks_clashes = scope == ReadScope::Whole;
  std::unordered_map<std::string_view, Span> callables;
  for (OpDeclaration& declaration : batch.ops) {
    collecting_errors(batch, declaration.span, [&] {
      OpDef& op = ops_.declare(std::move(declaration.op), std::move(declaration.read_params));
      if (seeks_clashes) claim(callables, op.name, declaration.span, "an op");
      if (declaration.definition == nullptr) return;
      Rule& rule = *declaration.definition;
      rule.name = Symbol(op.name);
      rule.root = rule.roots.emplace_back(&op);
      op.expand = expander_of(rule);
      checker_.declare(op, rule.body);
    });
  }
  for (Function& function : batch.functions) {
    collecting_errors(batch, function.span, [&] {
      if (!seeks_clashes) return modules_.declare(function);
      // A user's function may hide a built-in, so that one added by a later release breaks nothing.
      const Module& module = modules_.at(function.span);
      if (batches_.size() == 1 && module.name != kFrozenModule &&
          (find_builtin(function.name) != nullptr || ops_.find(function.name) != nullptr)) {
        throw error("`{}` is already an op or a built-in function", function.name);
      }
      const auto op = callables.find(function.name);
      if (module.version == 1 || (op != callables.end() && op->second.file == function.span.file))
        claim(callables, function.name, function.span, "an op or a function");
      modules_.declare(function);
    });
  }
  for (const Capability& capability : batch.capabilities)
    collecting_errors(batch, capability.span, [&] { modules_.declare(capability); });
}

void Library::check(Declarations& batch, ReadScope scope) const {
  const auto check_each = [&](std::deque<Function>& functions) {
    for (Function& function : functions) collecting_errors(batch, function.span, [&] { checker_.check(function); });
  };
  if (scope == ReadScope::Whole) {
    check_each(batch.functions);
    for (const CapabilityUse& use : batch.capability_uses)
      collecting_errors(batch, use.span, [&] { modules_.check(use, ops_); });
  }
  check_each(batch.conditions);
  std::unordered_map<std::string_view, Span> names;
  for (Rule& rule : batch.rules) {
    collecting_errors(batch, rule.span(), [&] {
      if (!rule.is_definition && scope == ReadScope::Whole) claim(names, rule.name.text(), rule.span(), "a rule");
      // A claim never runs in a phase.
      if (rule.is_claim && scope == ReadScope::Heads) return;
      if (!rule.is_definition && rule.root == nullptr) checker_.check_head(rule);
      if (rule.root != nullptr && scope == ReadScope::Whole) checker_.check(rule);
    });
  }
}

const Function& Library::adopt(Function function) {
  Function& kept = adopted_.emplace_back(std::move(function));
  const std::scoped_lock lock(reading_);
  checker_.check(kept);
  return kept;
}

const Function& Library::function(std::string_view module, std::string_view name) const {
  const Module* found = modules_.shipped(module);
  if (found == nullptr || !found->functions.contains(name))
    throw error("the compiler needs the function `{}` of the module `{}`", name, module);
  const std::scoped_lock lock(reading_);
  checker_.check(*found->functions.at(name));
  return *found->functions.at(name);
}

std::vector<const RuleTest*> Library::tests() const {
  read_all();
  std::vector<const RuleTest*> all;
  for (const Declarations& batch : batches_) {
    for (const RuleTest& test : batch.tests) all.push_back(&test);
  }
  return all;
}

}  // namespace rewrite
