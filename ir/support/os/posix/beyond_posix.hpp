// What POSIX has no call for. `linux/` defines these, `os::usable_cores` and `this_program`, and another system of the
// kind needs a folder like it.
#pragma once

#include <array>
#include <cstdint>

namespace rewrite::os {

/// Both ends close when a program is started, also by another thread at the same moment. A failure sets `errno`.
[[nodiscard]] bool open_private_pipe(std::array<int, 2>& ends);
[[nodiscard]] char** environment();

/// These two only save time, so they may do nothing.
void reserve_blocks(int file, std::int64_t bytes);
void tune_allocator();

}  // namespace rewrite::os
