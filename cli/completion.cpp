#include "cli/completion.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace rewrite {
namespace {

constexpr std::string_view kOpening = R"sh(# Bash completion for rewrite, from `rewrite --completion`.

# Usage: _rewrite_targets PROGRAM
_rewrite_targets() {
  "${1/#\~/$HOME}" targets 2>/dev/null | sed -n 's/^\([a-z][-a-z0-9]*\).*/\1/p'
}

_rewrite() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words=
  # Bash splits --option=value into three words.
  if [[ $word == = ]]; then
    word=
  elif [[ $before == = ]]; then
    before=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  case $COMP_CWORD,${COMP_WORDS[1]},$before,$word in
)sh";

constexpr std::string_view kClosing = R"sh(  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

# Where no word fits, file names are offered.
complete -o default -F _rewrite rewrite
)sh";

/// The name of a value that is a target, in an option or in a verb's usage.
constexpr std::string_view kTarget = "T";
constexpr std::string_view kTargetWords = R"($(_rewrite_targets "${COMP_WORDS[0]}"))";

std::string branch(std::string_view pattern, std::string_view words) {
  return fmt::format("    {}) words=\"{}\" ;;\n", pattern, words);
}

/// A value that is one of a few words is named by them, as `int8|a16w8`.
std::string choices_of(std::string value_name) {
  if (value_name == kTarget) return std::string(kTargetWords);
  if (value_name.find('|') == std::string::npos) return "";
  std::ranges::replace(value_name, '|', ' ');
  return value_name;
}

std::string branches_of(const Verb& verb) {
  std::string branches;
  std::string names = "--help";
  for (const Option& option : verb.options) {
    const std::string_view name = option.name;
    const std::size_t comma = name.find(',');
    names += fmt::format(" --{}", name.substr(0, comma));
    if (option.value_name == nullptr) continue;
    std::string pattern = fmt::format("*,{},--{},*", verb.name, name.substr(0, comma));
    if (comma != std::string_view::npos) pattern += fmt::format(" | *,{},-{},*", verb.name, name.substr(comma + 1));
    branches += branch(pattern, choices_of(option.value_name));
  }
  branches += branch(fmt::format("*,{},*,-*", verb.name), names);
  if (verb.usage.starts_with(fmt::format("[{}", kTarget)))
    branches += branch(fmt::format("*,{},*", verb.name), kTargetWords);
  return branches;
}

}  // namespace

std::string completion_script(const std::vector<Verb>& verbs) {
  std::string first_words = "--help --version --completion";
  std::string branches;
  for (const Verb& verb : verbs) {
    first_words += fmt::format(" {}", verb.name);
    branches += branches_of(verb);
  }
  return fmt::format("{}{}{}{}", kOpening, branch("1,*", first_words), branches, kClosing);
}

}  // namespace rewrite
