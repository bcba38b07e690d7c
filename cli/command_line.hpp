// The verbs of the program, and their parsed arguments. Only command_line.cpp sees Boost.Program_options.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/support/diagnostic.hpp"

namespace rewrite {

/// Where the program's text goes.
struct Console {
  std::function<void(std::string_view)> out;
  std::function<void(std::string_view)> err;
  bool err_is_terminal = false;
  /// If set, ends the process with this status. A verb that is done may call it, to be spared freeing all that it made.
  std::function<void(int)> leave;
  /// Sends what `out` was given on its way, and waits for the next byte of input. Gives none at the end.
  std::function<std::optional<char>()> in = [] { return std::nullopt; };
};

struct Option {
  const char* name;        ///< as `output,o`
  const char* value_name;  ///< null for a switch
  const char* help;
  bool repeats = false;
};

struct CommandLine {
  std::vector<std::string> operands;
  std::map<std::string, std::vector<std::string>, std::less<>> options;

  [[nodiscard]] bool has(std::string_view option) const { return options.contains(option); }
  [[nodiscard]] std::vector<std::string> all(std::string_view option) const;
  [[nodiscard]] std::optional<std::string> find(std::string_view option) const;
  /// These throw a `UsageError` if the option is missing, is none of `choices`, or is no number from 0 up.
  [[nodiscard]] std::string required(std::string_view option) const;
  [[nodiscard]] std::optional<std::string> choice(std::string_view option,
                                                  const std::vector<std::string_view>& choices) const;
  [[nodiscard]] std::optional<std::int64_t> count(std::string_view option) const;
};

struct Verb {
  std::string_view name;
  std::string_view usage;  ///< what follows the name
  std::string_view summary;
  std::size_t least_operands;
  std::size_t most_operands;
  std::vector<Option> options;
  /// Returns the exit status.
  int (*run)(const CommandLine&, const Console&);
};

constexpr std::size_t kAnyNumber = SIZE_MAX;
constexpr Option kRulesOption{"rules", "FILE", "load this pattern file too; may be repeated", true};

Verb compile_verb();
Verb run_verb();
Verb opt_verb();
Verb check_verb();
Verb test_verb();
Verb show_verb();
Verb targets_verb();
Verb rules_verb();
Verb fmt_verb();
Verb lsp_verb();
Verb simulate_verb();

/// Runs the program with these arguments, less its own name, and returns the exit status.
int run_program(const std::vector<std::string>& arguments, const Console& console);

}  // namespace rewrite
