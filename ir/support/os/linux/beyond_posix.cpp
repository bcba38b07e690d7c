#include "ir/support/os/posix/beyond_posix.hpp"

#include <filesystem>
#include <memory>

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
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
  // Reading the rules fills the start of the heap. In small pages, its faults take a third of a short compile.
  constexpr std::size_t kHugePage = 2 << 20;
  constexpr std::size_t kFirstBytes = 8 * kHugePage;
  void* const start = ::operator new(kFirstBytes);
  void* aligned = start;
  std::size_t room = kFirstBytes;
  if (std::align(kHugePage, kHugePage, aligned, room) != nullptr) (void)::madvise(aligned, room, MADV_HUGEPAGE);
  ::operator delete(start);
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
