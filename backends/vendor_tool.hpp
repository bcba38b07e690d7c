// What running any vendor's compiler involves: the ways it can fail, in the user's terms.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/support/os/process.hpp"

namespace rewrite {

/// The vendor's compiler died, or ended without a result or a reason. The graph may be to blame, or the installation.
class VendorCrash : public Error {
 public:
  using Error::Error;
};

/// The vendor's compiler works, but can't take this graph, which may still run on the host.
/// A missing compiler, a wrong option and a hang are plain `Error`s.
class VendorRefusal : public Error {
 public:
  VendorRefusal(std::string_view tool, std::string reason);
  explicit VendorRefusal(const VendorCrash& crash) : Error(crash), reason_(crash.message()) {}

  /// One printable line.
  [[nodiscard]] const std::string& reason() const { return reason_; }

 private:
  std::string reason_;
};

struct VendorTool {
  std::string_view name;     ///< for messages
  std::string_view package;  ///< what to give to `pip install`; empty for a program of the user's

  /// Returns only if the program exited by itself, with whatever status.
  [[nodiscard]] ProcessResult run(const std::vector<std::string>& command, std::chrono::milliseconds time_limit) const;
  /// From the record that pip keeps beside `program`, since starting it to ask takes as long as a small compile.
  [[nodiscard]] ToolVersion version(const std::string& program) const;
  /// For a program that ended by this signal.
  [[noreturn]] void throw_killed(int signal) const;
  /// For an exit that is no refusal. It quotes the last line of the output.
  [[nodiscard]] VendorCrash failed(const ProcessResult& result) const;
};

/// `text` as one short printable line.
[[nodiscard]] std::string one_line(std::string_view text);
/// The same for its last line that holds anything.
[[nodiscard]] std::string last_line(std::string_view text);

}  // namespace rewrite
