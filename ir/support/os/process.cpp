#include "ir/support/os/process.hpp"

#include "ir/support/os/signals.hpp"
#include "ir/support/os/system.hpp"

namespace rewrite {

ProcessResult run_process(const std::vector<std::string>& command, std::chrono::milliseconds time_limit) {
  using Clock = std::chrono::steady_clock;
  using End = ProcessResult::End;
  const DeferredSignals signals;
  const Clock::time_point start = Clock::now();
  const auto in_time = [&] {
    return std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start) < time_limit;
  };
  const std::unique_ptr<os::Child> child = os::Child::make();
  if (const int failure = child->start(command)) return {End::NotStarted, failure, {}};
  std::string output;
  const auto read_more = [&] {
    const bool some_came = child->read_into(output);
    if (output.size() > kKeptOutputBytes) output.erase(0, output.size() - kKeptOutputBytes);
    return some_came;
  };
  while (!child->has_ended()) {
    require_not_interrupted();
    if (!in_time()) return {End::TimedOut, 0, std::move(output)};
    read_more();
  }
  const ProcessResult ended = child->finish();
  while (read_more() && in_time()) require_not_interrupted();
  return {ended.end, ended.code, std::move(output)};
}

}  // namespace rewrite
