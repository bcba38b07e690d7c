// What the portable code of this folder asks of an operating system. `posix/` and `windows/` each define all of it,
// and what the public headers declare but the portable code leaves out. All text is UTF-8.
#pragma once

#include <cerrno>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/support/diagnostic.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/process.hpp"

namespace rewrite::os {

/// From `errno`.
[[nodiscard]] inline Error file_failure(const std::string& path, std::string_view action) {
  return error("cannot {} the file: {}", action, std::strerror(errno)).in(path);
}

/// For the systems' own `read_file`. It calls `read_some` until that gives no more bytes.
[[nodiscard]] Bytes read_stream(const std::string& path, const std::function<std::size_t(std::span<char>)>& read_some);

/// Writes it in place if it is a device or a pipe, which renaming a file over it would replace.
bool write_if_special(const OutputFile& output);
/// Writes it under another name, unless that name is taken.
[[nodiscard]] bool write_draft(const std::string& name, const OutputFile& output);

/// The folders of `PATH`.
[[nodiscard]] std::vector<std::string> program_folders();
/// The program that this path names, with any extension that the system adds, or empty.
[[nodiscard]] std::string program_at(const std::string& path);
/// A new one, for this user alone.
[[nodiscard]] std::string make_temporary_folder();

[[nodiscard]] int usable_cores();

/// Of the signals that ask a program to stop, those that it doesn't ignore go to `handler` until they are restored.
void divert_stop_signals(void (*handler)(int));
void restore_stop_signals();

/// Another program. Whatever it starts ends with it, because the vendors' programs are wrappers that start others.
class Child {
 public:
  [[nodiscard]] static std::unique_ptr<Child> make();
  virtual ~Child() = default;

  /// Returns 0, or an `errno`.
  [[nodiscard]] virtual int start(const std::vector<std::string>& command) = 0;
  /// Waits a moment for output, and tells whether any came.
  virtual bool read_into(std::string& text) = 0;
  [[nodiscard]] virtual bool has_ended() = 0;
  /// Kills what is left of it, and tells how it ended.
  [[nodiscard]] virtual ProcessResult finish() = 0;
};

}  // namespace rewrite::os
