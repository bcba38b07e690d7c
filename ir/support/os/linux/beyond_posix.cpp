#include "ir/support/os/posix/beyond_posix.hpp"

#include <filesystem>

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include "ir/support/os/paths.hpp"
#include "ir/support/os/system.hpp"

namespace rewrite {

bool os::open_private_pipe(std::array<int, 2>& ends) { return ::pipe2(ends.data(), O_CLOEXEC) == 0; }

char** os::environment() { return environ; }

// Where this fails, the writes tell.
void os::reserve_blocks(int file, std::int64_t bytes) { (void)::fallocate(file, 0, 0, bytes); }

void os::tune_allocator() {
  // Tensors come and go quickly, and handing each back to the kernel costs more than computing it.
  constexpr int kKeptBytes = 32 << 20;
  ::mallopt(M_MMAP_THRESHOLD, kKeptBytes);
  ::mallopt(M_TRIM_THRESHOLD, 2 * kKeptBytes);
}

int os::usable_cores() {
  cpu_set_t allowed;
  return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

std::string this_program() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

}  // namespace rewrite
