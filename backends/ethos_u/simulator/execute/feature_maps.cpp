#include "backends/ethos_u/simulator/execute/feature_maps.hpp"

#include <cstring>

#include "backends/ethos_u/simulator/faults.hpp"
#include "ir/eval/vectors.hpp"
#include "ir/type.hpp"

namespace rewrite::ethos_u::npu {
namespace {

/// Calls `action` with a value of the type.
template <typename Action>
void with_element_type(ElementType type, const Action& action) {
  switch (type.bytes) {
    case 1: return type.is_signed ? action(std::int8_t{}) : action(std::uint8_t{});
    case 2: return type.is_signed ? action(std::int16_t{}) : action(std::uint16_t{});
    case 4: return type.is_signed ? action(std::int32_t{}) : action(std::uint32_t{});
    default: return action(std::int64_t{});
  }
}

/// Calls `action(count, channel, offset)` for a pixel's channels: a brick at a time, and then one by one. The count is
/// a constant, so that a brick takes a few vector instructions.
template <typename Action>
void for_channel_runs(const FeatureMap& map, const Action& action) {
  const std::int64_t depth = map.shape.depth;
  const std::int64_t brick_stride = map.brick_stride;
  const std::int64_t bytes = map.type.bytes;
  std::int64_t channel = 0;
  std::int64_t offset = 0;
  for (; channel + kBrickDepth <= depth; channel += kBrickDepth, offset += brick_stride) {
    action(std::integral_constant<std::size_t, kBrickDepth>(), channel, offset);
  }
  for (; channel < depth; ++channel, offset += bytes) action(std::integral_constant<std::size_t, 1>(), channel, offset);
}

constexpr auto kWrittenBrick = [] {
  std::array<char, kBrickDepth * sizeof(std::int64_t)> flags{};
  flags.fill(Region::kWritten);
  return flags;
}();

/// Returns whether all its bytes were written.
template <typename Element, typename T>
bool load_pixel(const FeatureMap& map, const char* data, const char* flags, T* to) {
  using Unsigned = std::make_unsigned_t<T>;
  const auto zero_point = static_cast<Unsigned>(map.zero_point);
  bool is_written = true;
  for_channel_runs(map, [&](auto count, std::int64_t channel, std::int64_t offset) {
    std::array<Element, count> elements;
    std::memcpy(elements.data(), data + offset, sizeof elements);
    if (flags != nullptr) is_written &= std::memcmp(flags + offset, kWrittenBrick.data(), sizeof elements) == 0;
    for (std::size_t i = 0; i < count; ++i) {
      to[channel + i] = static_cast<T>(static_cast<Unsigned>(T(elements[i])) - zero_point);
    }
  });
  return is_written;
}

template <typename Element>
void store_pixel(const FeatureMap& map, char* data, char* flags, const std::int64_t* from) {
  for_channel_runs(map, [&](auto count, std::int64_t channel, std::int64_t offset) {
    std::array<Element, count> elements;
    for (std::size_t i = 0; i < count; ++i) elements[i] = static_cast<Element>(from[channel + i]);
    std::memcpy(data + offset, elements.data(), sizeof elements);
    std::memset(flags + offset, Region::kWritten, sizeof elements);
  });
}

std::string role_of(const FeatureMap& map) { return "the " + std::string(map.name); }

[[gnu::noinline]] void blame_unwritten(const Region& region, const FeatureMap& map, std::int64_t address) {
  for (std::int64_t channel = 0; channel < map.shape.depth; ++channel) {
    region.check_written(address + map.channel_offset(channel), map.type.bytes, role_of(map));
  }
}

template <typename Element, typename T>
void gather_row(const Region& region, const FeatureMap& map, std::int64_t row, std::span<const std::int64_t> columns,
                std::int64_t depth, T padding, T* to) {
  const Block pixel = map.pixel_bounds();
  const std::string role = role_of(map);
  vectorized([&] {
    for (const std::int64_t column : columns) {
      if (row >= 0 && column >= 0) {
        const std::int64_t address = map.address(row, column);
        region.check_bounds(address + pixel.address, pixel.bytes, role);
        const char* const flags = region.flags() == nullptr ? nullptr : region.flags() + address;
        if (!load_pixel<Element>(map, region.data() + address, flags, to)) blame_unwritten(region, map, address);
      } else if (padding != 0 && (row == kPadding || column == kPadding)) {
        std::fill_n(to, depth, padding);
      }
      to += depth;
    }
  });
}

Values load_chained(const Machine& machine, const FeatureMap& map) {
  const auto& buffer = machine.chain.at(map.region);
  if (!buffer) throw fault("the {} is chain buffer {}, which nothing wrote", map.name, map.region);
  if (buffer->values.shape != map.shape || buffer->type.bytes != map.type.bytes) {
    throw fault("the {} is chained as {}{}, but was made as {}{}", map.name, to_string(map.type), to_string(map.shape),
                to_string(buffer->type), to_string(buffer->values.shape));
  }
  Values values = buffer->values;
  vectorized([&, type = map.type, zero_point = map.zero_point] {
    for (std::int64_t& value : values.elements) value = wrapping_difference(type.wrap(value), zero_point);
  });
  return values;
}

/// On one thread, because the elements of a wrong stream may overlap each other.
void store_in_memory(Region& region, const FeatureMap& map, const Values& values) {
  const Block bounds = map.bounds();
  region.check_writable(role_of(map));
  region.check_bounds(bounds.address, bounds.bytes, role_of(map));
  with_element_type({map.type.bytes, true}, [&]<typename Element>(Element) {
    vectorized([&, data = region.writable_data(), flags = region.writable_flags()] {
      for (std::int64_t row = 0; row < map.shape.height; ++row) {
        for (std::int64_t column = 0; column < map.shape.width; ++column) {
          const std::int64_t address = map.address(row, column);
          store_pixel<Element>(map, data + address, flags + address, values.at(row, column));
        }
      }
    });
  });
}

}  // namespace

template <typename T>
Grid<T> gather(Memory& memory, const FeatureMap& map, std::span<const std::int64_t> rows,
               std::span<const std::int64_t> columns, std::int64_t depth, T padding) {
  const Region& region = memory[map.region];
  Grid<T> grid({std::ssize(rows), std::ssize(columns), depth});
  for_ranges(std::ssize(rows), std::ssize(columns) * depth, [&](IndexRange range) {
    with_element_type(map.type, [&]<typename Element>(Element) {
      for (std::int64_t row = range.first; row < range.last; ++row) {
        gather_row<Element>(region, map, rows[row], columns, depth, padding, grid.at(row, 0));
      }
    });
  });
  return grid;
}

using Places = std::span<const std::int64_t>;
template Grid<std::int16_t> gather(Memory&, const FeatureMap&, Places, Places, std::int64_t, std::int16_t);
template Grid<std::int32_t> gather(Memory&, const FeatureMap&, Places, Places, std::int64_t, std::int32_t);
template Grid<std::int64_t> gather(Memory&, const FeatureMap&, Places, Places, std::int64_t, std::int64_t);

Values load(Machine& machine, const FeatureMap& map) {
  if (map.storage == Storage::Chained) return load_chained(machine, map);
  return gather<std::int64_t>(machine.memory, map, counting(map.shape.height), counting(map.shape.width),
                              map.shape.depth);
}

void store(Machine& machine, const FeatureMap& map, Values values) {
  if (map.storage == Storage::Chained) {
    machine.chain.at(map.region) = {map.type, std::move(values)};
  } else if (map.storage == Storage::Memory) {
    store_in_memory(machine.memory[map.region], map, values);
    machine.chain = {};
  }
}

}  // namespace rewrite::ethos_u::npu
