// The libFuzzer program: `rewrite_fuzz --reader=NAME [CORPUS | FILE]...`. Without a name, it lists the readers.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "ir/support/diagnostic.hpp"
#include "ir/tensor.hpp"
#include "tests/fuzz/readers.hpp"

namespace {

/// A small file may rightly ask for a large tensor, which would only be slow, so that fails as under a memory cap.
constexpr std::size_t kLargestAllocation = std::size_t{16} << 20;
constexpr std::size_t kRoomToAlign = 4096;

const rewrite::testing::Reader* chosen = nullptr;
/// libFuzzer itself allocates more, between the inputs.
bool is_reading = false;

bool fits_in_memory(const rewrite::Bytes& file) {
  try {
    chosen->read(file);
    return true;
  } catch (const rewrite::Error&) {
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names

void* operator new(std::size_t size) {
  if (size > rewrite::kMaxAllocatedBytes + kRoomToAlign) std::abort();
  if (is_reading && size > kLargestAllocation) throw std::bad_alloc();
  return std::malloc(size);
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return std::malloc(size); }
void operator delete(void* start) noexcept { std::free(start); }
void operator delete(void* start, std::size_t /*size*/) noexcept { std::free(start); }

extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  for (const rewrite::testing::Reader& reader : rewrite::testing::all_readers()) {
    if (std::count(*words, *words + *count, fmt::format("--reader={}", reader.name)) > 0) chosen = &reader;
  }
  if (chosen != nullptr) return 0;
  for (const rewrite::testing::Reader& reader : rewrite::testing::all_readers()) fmt::print("{}\n", reader.name);
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  is_reading = true;
  const bool is_worth_keeping = fits_in_memory(rewrite::Bytes(nullptr, std::as_bytes(std::span(data, size))));
  is_reading = false;
  return is_worth_keeping ? 0 : -1;
}

// NOLINTEND(readability-identifier-naming)
