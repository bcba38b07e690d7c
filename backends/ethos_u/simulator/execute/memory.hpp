// The memory that a stream sees, with a record of which bytes have been written.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "backends/ethos_u/simulator/geometry.hpp"

namespace rewrite::ethos_u::npu {

class Region {
 public:
  /// Each byte has a flag, which is this or zero.
  static constexpr char kWritten = -1;

  /// Nothing has written it yet.
  Region(int number, std::int64_t size) : number_(number), size_(size), own_(size), flags_(size) {}
  /// Read-only. The contents must outlive it.
  Region(int number, std::string_view contents)
      : number_(number), size_(std::ssize(contents)), constants_(contents), is_read_only_(true) {}

  /// Each of these is a fault if its check fails. `what` names the reader or writer, as "the IFM".
  void check_bounds(std::int64_t address, std::int64_t bytes, std::string_view what) const {
    if (address < 0 || address + bytes > size_) throw_out_of_bounds(address, bytes, what);
  }
  void check_written(std::int64_t address, std::int64_t bytes, std::string_view what) const;
  void check_writable(std::string_view what) const;

  [[nodiscard]] std::string_view read(std::int64_t address, std::int64_t bytes, std::string_view what) const;
  void write(std::int64_t address, std::string_view bytes, std::string_view what);
  /// Unwritten bytes may be copied, and stay unwritten: Vela rounds a copy up to 16 bytes, which does no harm.
  void copy_from(const Region& source, std::int64_t source_address, std::int64_t address, std::int64_t bytes);
  /// Makes all of it unwritten again.
  void forget() { std::ranges::fill(flags_, 0); }

  /// For loops that make the checks themselves. A read-only region has no flags.
  [[nodiscard]] const char* data() const { return is_read_only_ ? constants_.data() : own_.data(); }
  [[nodiscard]] const char* flags() const { return is_read_only_ ? nullptr : flags_.data(); }
  [[nodiscard]] char* writable_data() { return own_.data(); }
  [[nodiscard]] char* writable_flags() { return flags_.data(); }

 private:
  [[noreturn]] void throw_out_of_bounds(std::int64_t address, std::int64_t bytes, std::string_view what) const;

  int number_;
  std::int64_t size_;
  std::vector<char> own_;
  std::vector<char> flags_;
  std::string_view constants_;
  bool is_read_only_ = false;
};

struct MemorySizes {
  std::int64_t scratch = 0;
  std::int64_t fast_scratch = 0;
  std::int64_t internal = 0;
};

class Memory {
 public:
  Memory(std::string_view constants, const MemorySizes& sizes);

  /// A region that the runtime doesn't give the chip is a fault.
  [[nodiscard]] Region& operator[](int number);
  [[nodiscard]] std::string_view read(const Block& block, std::string_view what) {
    return (*this)[block.region].read(block.address, block.bytes, what);
  }

 private:
  Region constants_;
  Region scratch_;
  Region fast_scratch_;
  Region internal_;
};

}  // namespace rewrite::ethos_u::npu
