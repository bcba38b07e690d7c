// Settings of the whole process, which are a program's to make and never a library's.
#pragma once

#include <string>
#include <vector>

namespace rewrite {

/// Tunes the allocator for tensors, and turns the signals that a lost or overlong file raises into errors.
/// On Windows, it makes the standard streams binary and the console UTF-8.
void set_up_process();

/// What follows the program's name, as UTF-8, given the parameters of `main`.
[[nodiscard]] std::vector<std::string> arguments_of(int count, char** words);

/// One that understands the codes for colours.
[[nodiscard]] bool standard_error_is_terminal();

}  // namespace rewrite
