// Settings of the whole process, which are a program's to make and never a library's.
#pragma once

namespace rewrite {

/// Tunes the allocator for tensors, and turns the signals that a lost or overlong file raises into errors.
void set_up_process();

[[nodiscard]] bool standard_error_is_terminal();

}  // namespace rewrite
