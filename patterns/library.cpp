#include "patterns/library.hpp"

#include <algorithm>
#include <filesystem>
#include <unordered_map>
#include <unordered_set>

#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "patterns/engine/builtins.hpp"
#include "patterns/engine/interpreter.hpp"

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

}  // namespace

Library::Library(const std::vector<std::string>& paths) : Library(shipped_rule_files(), paths) {}

Library::Library(const std::vector<SourceFile>& built_in, const std::vector<std::string>& paths) {
  std::vector<const SourceFile*> files;
  files.reserve(built_in.size());
  for (const SourceFile& shipped : built_in) files.push_back(&shipped);
  ReadScope scope = ReadScope::Heads;
  for (const std::string& path : paths) {
    const std::string real = real_path_of(path);
    const auto replaced = std::find_if(files.begin(), files.end(),
                                       [&](const SourceFile* file) { return real.ends_with("/" + file->name); });
    if (replaced == files.end()) continue;
    if (const SourceFile* file = open(path)) *replaced = file;
    scope = ReadScope::Whole;
  }
  load(std::move(files), {}, scope);
  load_files(paths);
}

const SourceFile* Library::open(const std::string& path) {
  std::string real = real_path_of(path);
  if (std::any_of(sources_.begin(), sources_.end(), [&](const Source& source) { return source.real_path == real; }))
    return nullptr;
  const Bytes contents = read_file(path);
  return &sources_.emplace_back(Source{{path, contents.text()}, contents, std::move(real)}).file;
}

void Library::load_files(const std::vector<std::string>& paths, const TargetParser& parse_target) {
  std::vector<const SourceFile*> files;
  for (const std::string& path : paths) {
    if (const SourceFile* file = open(path)) files.push_back(file);
  }
  if (!files.empty()) load(std::move(files), parse_target);
}

void Library::load_text(std::string name, std::string text, const TargetParser& parse_target) {
  const Bytes contents(std::move(text));
  load({&sources_.emplace_back(Source{{std::move(name), contents.text()}, contents, {}}).file}, parse_target);
}

void Library::load(std::vector<const SourceFile*> files, const TargetParser& parse_target, ReadScope scope) {
  Declarations& batch = batches_.emplace_back();
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::filesystem::path folder = std::filesystem::path(files[i]->name).parent_path();
    for (const Import& import : parse_file(*files[i], batch, parse_target, scope)) {
      try {
        if (const SourceFile* file = open(folder / import.path)) files.push_back(file);
      } catch (const Error& failure) {
        batch.errors.push_back(Diagnostic::at(import.span, failure.message()));
      }
    }
  }
  // The shipped rules must have resolved their names before new ones can hide any.
  if (!batch.ops.empty() || !batch.functions.empty()) read_all();
  for (Rule& rule : batch.rules) {
    rule.batch = static_cast<std::uint32_t>(batches_.size() - 1);
    if (scope == ReadScope::Heads) rule.library = this;
  }
  declare(batch);
  check(batch, scope);
  throw_errors(batch);
  enlist(batch);
  if (scope == ReadScope::Heads) has_unread_ = true;
}

void Library::read_all() const {
  const std::scoped_lock lock(reading_);
  if (!has_unread_) return;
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

std::vector<const Rule*> Library::rules_named(std::string_view name) const {
  std::vector<const Rule*> named = rules();
  std::erase_if(named, [&](const Rule* rule) { return rule->name.text() != name; });
  return named;
}

std::vector<std::string_view> Library::rule_names() const {
  std::vector<std::string_view> names(rules_.size());
  std::ranges::transform(rules_, names.begin(), [](const Rule* rule) { return rule->name.text(); });
  return names;
}

void Library::declare(Declarations& batch) {
  std::unordered_map<std::string_view, Span> callables;
  for (OpDeclaration& declaration : batch.ops) {
    collecting_errors(batch, declaration.span, [&] {
      OpDef& op = ops_.declare(std::move(declaration.op));
      claim(callables, op.name, declaration.span, "an op");
      if (declaration.definition == nullptr) return;
      Rule& rule = *declaration.definition;
      rule.name = Symbol(op.name);
      rule.root = &op;
      op.expand = expander_of(rule);
      checker_.declare(op, rule.body);
    });
  }
  for (Function& function : batch.functions) {
    collecting_errors(batch, function.span, [&] {
      // A user's function may hide a built-in, so that one added by a later release breaks nothing.
      if (batches_.size() == 1 && (find_builtin(function.name) != nullptr || ops_.find(function.name) != nullptr)) {
        throw error("`{}` is already an op or a built-in function", function.name);
      }
      claim(callables, function.name, function.span, "an op or a function");
      checker_.declare(function);
    });
  }
}

void Library::check(Declarations& batch, ReadScope scope) const {
  const auto check_each = [&](std::deque<Function>& functions) {
    for (Function& function : functions) collecting_errors(batch, function.span, [&] { checker_.check(function); });
  };
  if (scope == ReadScope::Whole) check_each(batch.functions);
  check_each(batch.conditions);
  std::unordered_map<std::string_view, Span> names;
  for (Rule& rule : batch.rules) {
    collecting_errors(batch, rule.span(), [&] {
      if (!rule.is_definition && scope == ReadScope::Whole) claim(names, rule.name.text(), rule.span(), "a rule");
      if (!rule.is_definition && rule.root == nullptr) checker_.check_head(rule);
      if (rule.root != nullptr && scope == ReadScope::Whole) checker_.check(rule);
    });
  }
}

void Library::enlist(Declarations& batch) {
  std::unordered_set<std::string_view> names;
  for (const Rule& rule : batch.rules) {
    if (!rule.is_definition && !rules_.empty()) names.insert(rule.name.text());
  }
  std::erase_if(rules_, [&](const Rule* rule) { return !rule->is_definition && names.contains(rule->name.text()); });
  for (const Rule& rule : batch.rules) rules_.push_back(&rule);
  std::stable_sort(rules_.begin(), rules_.end(), [](const Rule* a, const Rule* b) {
    return std::tie(b->priority, b->batch) < std::tie(a->priority, a->batch);
  });
}

const Function& Library::adopt(Function function) {
  Function& kept = adopted_.emplace_back(std::move(function));
  const std::scoped_lock lock(reading_);
  checker_.check(kept);
  return kept;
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
