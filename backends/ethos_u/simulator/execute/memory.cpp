#include "backends/ethos_u/simulator/execute/memory.hpp"

#include <cstring>

#include "backends/ethos_u/payload.hpp"
#include "backends/ethos_u/simulator/faults.hpp"

namespace rewrite::ethos_u::npu {

void Region::throw_out_of_bounds(std::int64_t address, std::int64_t bytes, std::string_view what) const {
  throw fault("{} covers the bytes from {:#x} to {:#x} of the {}, which ends at {:#x}", what, address, address + bytes,
              region_name(number_), size_);
}

void Region::check_written(std::int64_t address, std::int64_t bytes, std::string_view what) const {
  if (is_read_only_) return;
  const std::size_t gap = std::string_view(flags_.data() + address, bytes).find('\0');
  if (gap != std::string_view::npos) {
    throw fault("{} has a byte that nothing wrote, at {:#x} of the {}", what, address + gap, region_name(number_));
  }
}

void Region::check_writable(std::string_view what) const {
  if (is_read_only_) throw fault("{} lies in the {}, which are read-only", what, region_name(number_));
}

std::string_view Region::read(std::int64_t address, std::int64_t bytes, std::string_view what) const {
  check_bounds(address, bytes, what);
  check_written(address, bytes, what);
  return {data() + address, static_cast<std::size_t>(bytes)};
}

void Region::write(std::int64_t address, std::string_view bytes, std::string_view what) {
  check_writable(what);
  check_bounds(address, std::ssize(bytes), what);
  std::ranges::copy(bytes, own_.begin() + address);
  std::fill_n(flags_.begin() + address, bytes.size(), kWritten);
}

void Region::copy_from(const Region& source, std::int64_t source_address, std::int64_t address, std::int64_t bytes) {
  check_writable("the destination");
  if (bytes == 0) return;
  source.check_bounds(source_address, bytes, "the source");
  check_bounds(address, bytes, "the destination");
  std::memmove(&own_[address], source.data() + source_address, bytes);
  if (source.is_read_only_) {
    std::memset(&flags_[address], kWritten, bytes);
  } else {
    std::memmove(&flags_[address], &source.flags_[source_address], bytes);
  }
}

Memory::Memory(std::string_view constants, const MemorySizes& sizes)
    : constants_(kConstantsRegion, constants),
      scratch_(kScratchRegion, sizes.scratch),
      fast_scratch_(kFastScratchRegion, sizes.fast_scratch),
      internal_(kInternalRegion, sizes.internal) {}

Region& Memory::operator[](int number) {
  switch (number) {
    case kConstantsRegion: return constants_;
    case kScratchRegion: return scratch_;
    case kFastScratchRegion: return fast_scratch_;
    case kInternalRegion: return internal_;
    default: throw fault("it uses region {}, which the runtime doesn't give the chip", number);
  }
}

}  // namespace rewrite::ethos_u::npu
