#include "cli/command_line.hpp"

#include <algorithm>
#include <charconv>
#include <new>
#include <sstream>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/value_semantic.hpp>

#include "cli/completion.hpp"
#include "driver/compile.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpWidth = 100;

std::vector<Verb> all_verbs() {
  return {compile_verb(), run_verb(),   opt_verb(), check_verb(), test_verb(),    show_verb(),
          targets_verb(), rules_verb(), fmt_verb(), lsp_verb(),   simulate_verb()};
}

std::string_view long_name(const Option& option) {
  const std::string_view name = option.name;
  return name.substr(0, name.find(','));
}

std::string with_suggestion(std::string message, std::string_view name,
                            const std::vector<std::string_view>& candidates) {
  const std::string suggestion = did_you_mean(name, candidates);
  return suggestion.empty() ? std::move(message) : message + "; " + suggestion;
}

po::options_description describe_options(const Verb& verb) {
  po::options_description described("Options", kHelpWidth);
  for (const Option& option : verb.options) {
    if (option.value_name == nullptr) {
      described.add_options()(option.name, option.help);
    } else {
      described.add_options()(option.name, po::value<std::string>()->value_name(option.value_name), option.help);
    }
  }
  described.add_options()("help,h", "show this help");
  return described;
}

CommandLine parse_command_line(const Verb& verb, const std::vector<std::string>& arguments) {
  CommandLine line;
  try {
    // Without guessing, a later option can't make an abbreviation in someone's script ambiguous.
    const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    const po::options_description described = describe_options(verb);
    const po::parsed_options parsed = po::command_line_parser(arguments).options(described).style(style).run();
    for (const po::option& given : parsed.options) {
      (given.position_key >= 0 ? line.operands : line.options[given.string_key])
          .push_back(given.value.empty() ? "" : given.value.front());
    }
  } catch (const po::unknown_option& unknown) {
    std::vector<std::string> spelled;
    spelled.reserve(verb.options.size());
    for (const Option& option : verb.options) spelled.push_back("--" + std::string(long_name(option)));
    const std::string name = unknown.get_option_name();
    throw UsageError(with_suggestion(unknown.what(), name.substr(0, name.find('=')), {spelled.begin(), spelled.end()}));
  } catch (const po::error& failure) {
    throw UsageError(failure.what());
  }
  for (const Option& option : verb.options) {
    if (!option.repeats && line.all(long_name(option)).size() > 1)
      throw UsageError(fmt::format("--{} is given twice", long_name(option)));
  }
  return line;
}

/// Memory may run out anywhere, so the files of the command are the nearest place that is known.
int run_on_files(const Verb& verb, const CommandLine& line, const Console& console) try {
  return verb.run(line, console);
} catch (const std::bad_alloc&) {
  throw Error("out of memory").in(joined(line.operands));
}

int run_one(const Verb& verb, const std::vector<std::string>& arguments, const Console& console) {
  try {
    const CommandLine line = parse_command_line(verb, arguments);
    if (line.has("help")) {
      std::ostringstream options;
      options << describe_options(verb);
      console.out(fmt::format("Usage: rewrite {} {}\n\n{}\n\n{}", verb.name, verb.usage, verb.summary, options.str()));
      return 0;
    }
    if (line.operands.size() < verb.least_operands) throw UsageError("a file is missing");
    if (line.operands.size() > verb.most_operands)
      throw UsageError(fmt::format("`{}` is one argument too many", line.operands.back()));
    return run_on_files(verb, line, console);
  } catch (const UsageError& wrong) {
    console.err(fmt::format("error: {0}\nUsage: rewrite {1} {2}\nSee `rewrite {1} --help`.\n",
                            printable(wrong.message()), verb.name, verb.usage));
    return 2;
  }
}

std::string overview(const std::vector<Verb>& verbs) {
  std::string text =
      "Usage: rewrite VERB [ARGUMENT]...\n\nCompiles models from PyTorch (.pt2), TFLite and ONNX for edge NPUs.\n\n";
  for (const Verb& verb : verbs)
    text += fmt::format("  {:<9}{}\n", verb.name, verb.summary.substr(0, verb.summary.find('\n')));
  return text +
         "\n`rewrite VERB --help` describes a verb; `rewrite --version` prints the version.\n"
         "`source <(rewrite --completion)` makes Bash complete verbs, options and targets.\n"
         "\nThe exit status is 0 when done, 1 after a diagnosed failure, and 2 after a wrong call.\n"
         "$REWRITE_THREADS limits the number of threads, on which no output depends.\n";
}

int dispatch(const std::vector<std::string>& arguments, const Console& console) {
  const std::vector<Verb> verbs = all_verbs();
  if (arguments.empty()) {
    console.err(overview(verbs));
    return 2;
  }
  const std::string& word = arguments.front();
  if (word == "help" && arguments.size() > 1 && arguments[1] != "help")
    return dispatch({arguments[1], "--help"}, console);
  if (word == "--help" || word == "-h" || word == "help" || word == "--version") {
    console.out(word == "--version" ? fmt::format("rewrite {}\n", version()) : overview(verbs));
    return 0;
  }
  if (word == "--completion") {
    console.out(completion_script(verbs));
    return 0;
  }
  std::vector<std::string_view> names;
  for (const Verb& verb : verbs) {
    if (verb.name == word) return run_one(verb, {arguments.begin() + 1, arguments.end()}, console);
    names.push_back(verb.name);
  }
  console.err(with_suggestion(fmt::format("error: there is no verb `{}`", printable(word)), word, names) +
              "\nSee `rewrite --help`.\n");
  return 2;
}

}  // namespace

std::vector<std::string> CommandLine::all(std::string_view option) const {
  const auto found = options.find(option);
  return found == options.end() ? std::vector<std::string>() : found->second;
}

std::optional<std::string> CommandLine::find(std::string_view option) const {
  return has(option) ? std::optional(all(option).back()) : std::nullopt;
}

std::string CommandLine::required(std::string_view option) const {
  if (!has(option)) throw UsageError(fmt::format("--{} is required", option));
  return *find(option);
}

std::optional<std::string> CommandLine::choice(std::string_view option,
                                               const std::vector<std::string_view>& choices) const {
  std::optional<std::string> value = find(option);
  if (!value || std::find(choices.begin(), choices.end(), *value) != choices.end()) return value;
  throw UsageError(fmt::format("--{} can't be `{}`; it is one of {}", option, *value, joined(choices)));
}

std::optional<std::int64_t> CommandLine::count(std::string_view option) const {
  const std::optional<std::string> text = find(option);
  if (!text) return std::nullopt;
  std::int64_t number = 0;
  const auto [end, problem] = std::from_chars(text->data(), text->data() + text->size(), number);
  if (problem != std::errc() || end != text->data() + text->size() || number < 0) {
    throw UsageError(fmt::format("--{} takes a whole number, not `{}`", option, *text));
  }
  return number;
}

int run_program(const std::vector<std::string>& arguments, const Console& console) {
  try {
    return dispatch(arguments, console);
  } catch (const Error& failure) {
    console.err(failure.what());
  } catch (const std::bad_alloc&) {
    console.err("error: out of memory\n");
  } catch (const std::exception& failure) {
    console.err(fmt::format("error: {}\n  note: this is a bug in rewrite\n", printable(failure.what())));
  }
  return 1;
}

}  // namespace rewrite
