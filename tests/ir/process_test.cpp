#include "ir/support/os/process.hpp"

#include <cerrno>
#include <cstdio>
#include <span>
#include <thread>

#include "ir/support/os/native_path.hpp"
#include "ir/support/os/parallel.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/support/os/this_process.hpp"
#include "tests/support/stand_in.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {

int stand_in(const std::vector<std::string>& arguments) {
  set_up_process();
  if (arguments[1] == "echo") {
    for (const std::string& argument : std::span(arguments).subspan(2)) std::fputs((argument + "|").c_str(), stdout);
    return 0;
  }
  if (arguments[1] == "hang") std::this_thread::sleep_for(std::chrono::hours(1));
  std::fputs(std::string(3 * kKeptOutputBytes, 'x').c_str(), stdout);
  std::fflush(stdout);
  std::fputs(std::getchar() == EOF ? "no input\n" : "some input\n", stderr);
  return 3;
}

namespace {

constexpr std::chrono::minutes kAmpleTime{1};

TEST_CASE("process: a program gets its arguments as they are, from any folder") {
  const ScratchFolder folder;
  const std::string program = folder / "工具 & co.exe";
  std::filesystem::copy_file(os::native(this_program()), os::native(program));
  const ProcessResult result = run_process(
      {program, kStandIn, "echo", "a b", "", "$HOME;*", "%PATH%&", R"("q" \"r\\" s\\t u\)", "é 模型\n"}, kAmpleTime);
  CHECK(result.output == R"(a b||$HOME;*|%PATH%&|"q" \"r\\" s\\t u\|)" + std::string("é 模型\n|"));
}

TEST_CASE("process: the input is empty, and the end of the output is kept") {
  const ProcessResult result = run_process({this_program(), kStandIn, "talk"}, kAmpleTime);
  CHECK(result.end == ProcessResult::End::Exited);
  CHECK(result.code == 3);
  CHECK(result.output.size() == kKeptOutputBytes);
  CHECK(result.output.ends_with("xno input\n"));
}

TEST_CASE("process: each of several at once has its own output") {
  std::vector<std::string> outputs(4);
  parallel_for(std::ssize(outputs), [&](std::int64_t i) {
    outputs[i] = run_process({this_program(), kStandIn, "echo", std::to_string(i)}, kAmpleTime).output;
  });
  CHECK(outputs == std::vector<std::string>{"0|", "1|", "2|", "3|"});
}

TEST_CASE("process: a program that hangs is stopped") {
  CHECK(run_process({this_program(), kStandIn, "hang"}, std::chrono::milliseconds(100)).end ==
        ProcessResult::End::TimedOut);
}

TEST_CASE("process: neither a missing program nor a batch file is started") {
  const ScratchFolder folder;
  const ProcessResult missing = run_process({folder / "absent"}, kAmpleTime);
  CHECK(missing.end == ProcessResult::End::NotStarted);
  CHECK(missing.code == ENOENT);
  CHECK(run_process({folder.write("tool.bat", "echo run")}, kAmpleTime).end == ProcessResult::End::NotStarted);
}

TEST_CASE("process: a program is found beside the running one, by its name without an extension") {
  CHECK(is_same_file(program_beside_this(stem_of(this_program())), this_program()));
  CHECK(program_beside_this("absent").empty());
}

}  // namespace
}  // namespace rewrite::testing
