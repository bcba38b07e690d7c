// Reading the declarations of a pattern file.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "ir/op_table.hpp"
#include "patterns/syntax/rule.hpp"

namespace rewrite {

constexpr std::int64_t kRulesVersion = 2;

struct OpDeclaration {
  OpDef op;
  Span span;
  Rule* definition = nullptr;
  OpTable::ParamsReader read_params;  ///< set if `op` lacks them
};

/// What a set of files declares. Deques, because the entries point to each other.
struct Declarations {
  std::vector<OpDeclaration> ops;
  std::deque<Function> functions;  ///< with named patterns and analyses
  std::deque<Function> conditions;
  std::deque<Rule> rules;
  std::vector<RuleTest> tests;
  std::deque<Capability> capabilities;
  std::vector<CapabilityUse> capability_uses;  ///< in tests
  std::vector<Diagnostic> errors;
};

struct Import {
  std::string path;  ///< of a file, or else the name of a shipped module or folder
  Span span;
  bool is_file = true;
};

struct FileHead {
  int version = 1;
  std::vector<Import> imports;
};

/// Reads a `target` block, which pattern files know nothing about.
using TargetParser = std::function<void(Lexer&)>;

/// `Heads` reads little more than names and the ops at the roots of rules, and leaves the rest for later. It finds the
/// ends by the layout alone, so it suits only files in which every line of a declaration but the first is indented.
enum class ReadScope : std::uint8_t { Whole, Heads };

/// Appends to `declarations`. After a mistake it goes on at the next declaration.
FileHead parse_file(const SourceFile& file, Declarations& declarations, const TargetParser& parse_target,
                    ReadScope scope = ReadScope::Whole);

/// Each parses what `ReadScope::Heads` left, if anything.
void parse_unread(Function& function);
void parse_unread(Rule& rule);

}  // namespace rewrite
