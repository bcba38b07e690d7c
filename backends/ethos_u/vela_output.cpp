#include "backends/ethos_u/vela_output.hpp"

#include <algorithm>
#include <cmath>

#include "backends/ethos_u/payload.hpp"
#include "backends/ethos_u/vela_tables.hpp"
#include "ir/support/checked.hpp"
#include "serialize/npy/npy.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kBlockAlignment = 16;
constexpr std::size_t kBlockNameBytes = 16;
constexpr std::size_t kStreamRank = 6;

/// The arrays of Vela's raw output.
class RawOutput {
 public:
  explicit RawOutput(const Bytes& npz) : arrays_(read_raw_arrays(npz, "Vela's output")) {}

  [[nodiscard]] const NpyArray& operator[](std::string_view name) const {
    const auto found = std::ranges::find(arrays_, name, &NpyArray::name);
    if (found == arrays_.end()) throw unexpected(name);
    return *found;
  }

  /// Its `count` elements. An empty array has a float type.
  [[nodiscard]] Shape integers(std::string_view name, std::size_t count) const {
    const Tensor tensor = to_tensor((*this)[name]);
    if (std::cmp_not_equal(tensor.size(), count) || (count > 0 && !is_integer(tensor.dtype()))) throw unexpected(name);
    Shape values(count);
    for (std::size_t i = 0; i < count; ++i) values[i] = tensor.at(static_cast<std::int64_t>(i)).integer();
    return values;
  }

 private:
  static Error unexpected(std::string_view name) {
    return error("Vela's output lacks `{}`, or has it in an unknown form", name)
        .with_help("install a release that is known to work: `pip install 'ethos-u-vela>=5.1,<5.3'`");
  }

  std::vector<NpyArray> arrays_;
};

void append_word(std::string& out, std::int64_t value) {
  if (value < INT32_MIN || value > UINT32_MAX) throw VendorRefusal(kVelaName, "its result needs more than 4 GiB");
  for (int shift = 0; shift < 32; shift += 8) out += static_cast<char>(value >> shift);
}

void append_block(std::string& stream, std::string_view name, std::string_view content) {
  const auto align = [&] { stream.append(-stream.size() % kBlockAlignment, '\0'); };
  stream.append(name).append(kBlockNameBytes - name.size(), '\0');
  append_word(stream, std::ssize(content));
  align();
  stream.append(content);
  align();
}

/// Where the inputs or the outputs lie. The device copies argument i to or from entry i, so the two must agree; Vela
/// drops unused inputs without a word. Shapes may differ, because it looks through reshapes.
std::string interface_block(const RawOutput& raw, const std::string& side, const std::vector<Type>& types) {
  const std::size_t count = types.size();
  if (const std::int64_t kept = product(raw[side + "_offset"].shape); std::cmp_not_equal(kept, count)) {
    throw VendorRefusal(kVelaName, fmt::format("its result has {} {}s where the graph has {}", kept, side, count));
  }
  const Shape shapes = raw.integers(side + "_shape", count * kStreamRank);
  const Shape widths = raw.integers(side + "_elem_size", count);
  const Shape offsets = raw.integers(side + "_offset", count);
  const Shape regions = raw.integers(side + "_region", count);
  std::string block;
  append_word(block, std::ssize(types));
  for (std::size_t i = 0; i < count; ++i) {
    std::int64_t elements = 1;
    for (const std::int64_t size : std::span(shapes).subspan(i * kStreamRank, kStreamRank)) {
      append_word(block, size);
      elements = checked_mul(elements, size);
    }
    if (elements != types[i].size() || std::cmp_not_equal(widths[i], byte_size(types[i].dtype()))) {
      throw VendorRefusal(kVelaName, fmt::format("its {} {} has {} elements of {} bytes where the graph has {}", side,
                                                 i, elements, widths[i], to_string(types[i])));
    }
    for (const std::int64_t word : {widths[i], offsets[i], regions[i]}) append_word(block, word);
  }
  return block;
}

/// The same for tensors that lie in the scratch.
std::string interface_block(std::span<const Type> types, std::span<const std::int64_t> offsets) {
  std::string block;
  append_word(block, std::ssize(types));
  for (std::size_t i = 0; i < types.size(); ++i) {
    for (std::size_t axis = 1; axis < kStreamRank; ++axis) append_word(block, 1);
    append_word(block, types[i].size());
    append_word(block, static_cast<std::int64_t>(byte_size(types[i].dtype())));
    append_word(block, offsets[i]);
    append_word(block, ethos_u::kScratchRegion);
  }
  return block;
}

std::string start_of_stream(const Bytes& commands, const Bytes& weights) {
  std::string stream;
  append_block(stream, "vela_bin_stream", {});
  append_block(stream, "cmd_data", commands.text());
  append_block(stream, "weight_data", weights.text());
  return stream;
}

std::string start_of_stream(const RawOutput& raw) {
  return start_of_stream(raw["cmd_data"].data, raw["weight_data"].data);
}

Bytes finished_stream(std::string stream, std::int64_t scratch_bytes, std::string_view inputs,
                      std::string_view outputs) {
  std::string scratch;
  append_word(scratch, scratch_bytes);
  append_block(stream, "scratch_size", scratch);
  append_block(stream, "inputs", inputs);
  append_block(stream, "outputs", outputs);
  append_block(stream, "vela_end_stream", {});
  return Bytes(std::move(stream));
}

Bytes stream_of(const RawOutput& raw, const Graph& graph, std::int64_t scratch_bytes) {
  const std::string inputs = interface_block(raw, "input", graph.input_types());
  return finished_stream(start_of_stream(raw), scratch_bytes, inputs,
                         interface_block(raw, "output", graph.output_types()));
}

Bytes find_file(const std::vector<VendorFile>& files, std::string_view prefix) {
  const auto found = std::ranges::find_if(files, [&](const VendorFile& file) { return file.name.starts_with(prefix); });
  return found == files.end() ? Bytes() : found->content;
}

}  // namespace

void read_vela_output(const Graph& graph, VelaResult& compiled) {
  const RawOutput raw(find_file(compiled.files, kVelaArrays));
  const Bytes summary = find_file(compiled.files, "summary_");
  const std::int64_t fast_scratch_bytes = raw.integers("scratch_fast_shape", 1).front();
  compiled.costs = {
      .cycles = std::llround(summary_figure(summary.text(), "cycles_total")),
      .seconds = summary_figure(summary.text(), "inference_time"),
      .scratch_bytes = raw.integers("scratch_shape", 1).front(),
      .fast_scratch_bytes = fast_scratch_bytes,
      .flash_bytes = static_cast<std::int64_t>(raw["cmd_data"].data.size() + raw["weight_data"].data.size()),
      .layers = layers_of(find_file(compiled.files, "debug.xml").text()),
      .setup = {.clock_hz = std::llround(summary_figure(summary.text(), "core_clock")),
                .program_memory = summary_memory(summary.text(), "weights_storage_area"),
                .scratch_memory = summary_memory(summary.text(), "feature_map_storage_area"),
                .fast_scratch_memory = fast_scratch_bytes > 0 ? "SRAM" : ""},
  };
  compiled.payload = stream_of(raw, graph, compiled.costs.scratch_bytes);
}

Bytes payload_making(const DriverCall& call, std::span<const Type> inputs, std::span<const Type> outputs) {
  if (call.scratch_bytes > INT32_MAX)
    throw error("a scratch of {} bytes is past the limit of 2 GiB", call.scratch_bytes);
  return finished_stream(start_of_stream(call.commands, call.constants), call.scratch_bytes,
                         interface_block(inputs, call.input_offsets), interface_block(outputs, call.output_offsets));
}

bool is_vela_output_of(const Bytes& arrays, const Bytes& payload) {
  return payload.text().starts_with(start_of_stream(RawOutput(arrays)));
}

}  // namespace rewrite
