// All that is loaded from pattern files: ops, functions, rules and tests.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "ir/op_table.hpp"
#include "ir/support/bytes.hpp"
#include "patterns/syntax/file_parser.hpp"
#include "patterns/types/type_checker.hpp"

namespace rewrite {

/// The files of `patterns/rules`, as built into the program.
const std::vector<SourceFile>& shipped_rule_files();

/// Graphs point to its ops, so it must outlive them. Loading throws one `Error` with every mistake that it finds.
/// A model needs few of the shipped rules, so only their heads are read at first, and the rest on first use.
class Library {
 public:
  struct Source {
    SourceFile file;
    Bytes contents;
    std::string real_path;  ///< empty for text that no file holds
  };
  using Reader = std::function<Bytes(const std::string& path)>;

  /// Loads the shipped files, and then `paths`. A path that ends in the name of a shipped file is read in its place.
  explicit Library(const std::vector<std::string>& paths = {});
  /// The same, with `built_in` in place of the shipped files. They must outlive it.
  Library(const std::vector<SourceFile>& built_in, const std::vector<std::string>& paths);

  /// What is loaded later may use what was loaded before, and override its rules and ops.
  void load_files(const std::vector<std::string>& paths, const TargetParser& parse_target = {});
  void load_text(std::string name, std::string text, const TargetParser& parse_target = {});
  /// For files that outlive the library, such as the shipped descriptors.
  void load_sources(const std::vector<SourceFile>& files, const TargetParser& parse_target);
  /// From now on files come from `reader`, such as an editor's unsaved ones. Without one they come from the disk.
  void read_with(Reader reader) { reader_ = std::move(reader); }
  /// Checks a function that no file declares, such as a descriptor's limit, and keeps it.
  const Function& adopt(Function function);

  [[nodiscard]] OpTable& ops() { return ops_; }
  [[nodiscard]] const OpTable& ops() const { return ops_; }
  [[nodiscard]] const Modules& modules() const { return modules_; }
  /// Rules, definitions and the claims of analyses that are not overridden, in the order in which they are tried.
  [[nodiscard]] const std::vector<const Rule*>& rules() const;
  /// Several for a family, and none for an unknown name. Of two rules with one name, the later is meant.
  [[nodiscard]] std::vector<const Rule*> rules_named(std::string_view name) const;
  [[nodiscard]] std::vector<std::string_view> rule_names() const;
  /// As `rules`, without waiting for all to be read. Until `read_whole`, a rule has only its name, its phase and its
  /// roots, whose parameters may be missing too, and a claim has no roots.
  [[nodiscard]] const std::vector<const Rule*>& rule_outlines() const { return rules_; }
  /// For programs that were written against version 0.1.
  [[nodiscard]] const std::vector<const Rule*>& rule_heads() const { return rules(); }
  [[nodiscard]] std::vector<const RuleTest*> tests() const;
  /// Of a shipped module, ready to be called. Throws if there is none.
  [[nodiscard]] const Function& function(std::string_view module, std::string_view name) const;
  /// How a rule ranks against those of version 1: by its own priority, or by the one that it had in that version.
  [[nodiscard]] std::int64_t priority_of(const Rule& rule) const;

  /// For tools: the files that were opened, and what each load declared, even one that failed.
  [[nodiscard]] const std::deque<Source>& sources() const { return sources_; }
  [[nodiscard]] const std::deque<Declarations>& batches() const;
  [[nodiscard]] const std::deque<Function>& adopted() const { return adopted_; }

 private:
  /// Also adds the file to `unread`, unless it has been opened before.
  const SourceFile& open(const std::string& path, std::vector<const SourceFile*>& unread);
  /// The first of `files` are those in `shipped`, or stand in for them.
  void load(std::vector<const SourceFile*> files, const TargetParser& parse_target, ReadScope scope = ReadScope::Whole,
            const std::vector<SourceFile>& shipped = {});
  void declare(Declarations& batch, ReadScope scope);
  void check(Declarations& batch, ReadScope scope) const;
  void read_all() const;

  Reader reader_;
  OpTable ops_;
  Modules modules_;
  mutable TypeChecker checker_{ops_, modules_};
  std::deque<Source> sources_;
  mutable std::deque<Declarations> batches_;
  std::deque<Function> adopted_;
  std::vector<const Rule*> rules_;
  mutable std::optional<std::unordered_map<std::string_view, std::int64_t>> old_priorities_;
  mutable std::mutex reading_;
  mutable std::atomic<bool> has_unread_ = false;

  friend void read_whole(const Rule& rule);
};

/// Makes sure that the rule has its pattern and body, and so has all that it calls. Any thread may call it.
void read_whole(const Rule& rule);

}  // namespace rewrite
