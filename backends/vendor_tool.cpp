#include "backends/vendor_tool.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>

#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kMaxLineLength = 400;

/// pip puts a tool in the folder of this program, which need not be on `PATH`.
std::string on_path_or_beside(const std::string& program) {
  if (names_a_folder(program) || !locate_program(program).empty()) return program;
  const std::string beside = program_beside_this(program);
  return beside.empty() ? program : beside;
}

}  // namespace

VendorRefusal::VendorRefusal(std::string_view tool, std::string reason)
    : Error(fmt::format("{} refuses the graph: {}", tool, reason)), reason_(std::move(reason)) {}

ProcessResult VendorTool::run(const std::vector<std::string>& command, std::chrono::milliseconds time_limit) const {
  std::vector<std::string> resolved = command;
  resolved.front() = on_path_or_beside(command.front());
  ProcessResult result = run_process(resolved, time_limit);
  switch (result.end) {
    case ProcessResult::End::Exited: break;
    case ProcessResult::End::Signalled: throw_killed(result.code);
    case ProcessResult::End::TimedOut:
      throw error("{} was stopped because it had not finished after {} seconds", name,
                  std::chrono::duration<double>(time_limit).count());
    case ProcessResult::End::NotStarted:
      throw error("this target needs {}, but `{}` {}", name, printable(command.front()),
                  result.code == ENOENT ? "was not found" : fmt::format("can't be run: {}", std::strerror(result.code)))
          .with_help(package.empty()
                         ? "check its path, and that it may be executed"
                         : fmt::format("install it with `pip install {}`, and check that it is on PATH", package));
  }
  return result;
}

ToolVersion VendorTool::version(const std::string& program) const {
  std::string prefix = std::string(package.substr(0, package.find('='))) + "-";
  std::replace(prefix.begin(), prefix.end() - 1, '-', '_');
  std::vector<std::string> versions;
  const std::string file = locate_program(on_path_or_beside(program));
  if (file.empty()) return {std::string(name)};
  // The packages are in `lib/python3.N/site-packages`, or on Windows in `Lib/site-packages`.
  const std::string lib = path_in(folder_of(real_path_of(file)), "../lib");
  std::vector<std::string> folders = entries_of(lib, "python");
  folders.push_back(lib);
  for (const std::string& folder : folders) {
    for (const char* packages : {"/site-packages", "/dist-packages"}) {
      for (const std::string& record : entries_of(folder + packages, prefix)) {
        if (extension_of(record) == ".dist-info") versions.push_back(stem_of(record).substr(prefix.size()));
      }
    }
  }
  return {std::string(name), versions.size() == 1 ? versions.front() : ""};
}

void VendorTool::throw_killed(int signal) const {
  if (signal == kKillSignal)
    throw error("{} was killed", name).with_help("check whether the machine ran out of memory");
  throw VendorCrash(fmt::format("{} crashed: {} (signal {})", name, signal_name(signal), signal));
}

VendorCrash VendorTool::failed(const ProcessResult& result) const {
  const std::string said = last_line(result.output);
  return VendorCrash(fmt::format(
      "{} {}{}", name, result.code == 0 ? "wrote no result" : fmt::format("failed with status {}", result.code),
      said.empty() ? "" : ": " + said));
}

std::string last_line(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  return one_line(text.substr(text.rfind('\n') + 1));
}

std::string one_line(std::string_view text) {
  std::string line;
  for (const char letter : text) {
    const bool space = std::isspace(static_cast<unsigned char>(letter)) != 0;
    if (!space || (!line.empty() && line.back() != ' ')) line += space ? ' ' : letter;
  }
  if (line.ends_with(' ')) line.pop_back();
  return printable(line.size() > kMaxLineLength ? line.substr(0, kMaxLineLength) + "..." : line);
}

}  // namespace rewrite
