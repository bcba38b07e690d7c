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

const rewrite::testing::Reader* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names

void* operator new(std::size_t size) {
  if (size > rewrite::kMaxAllocatedBytes) std::abort();
  if (size > kLargestAllocation) throw std::bad_alloc();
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
  try {
    // libFuzzer's buffer has exactly this size, so ASan sees any read past it.
    chosen->read(rewrite::Bytes(nullptr, std::as_bytes(std::span(data, size))));
  } catch (const rewrite::Error&) {
    return 0;
  } catch (const std::bad_alloc&) {
    return -1;  // not worth keeping in the corpus
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming)
