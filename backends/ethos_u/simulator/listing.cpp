#include "backends/ethos_u/simulator/listing.hpp"

#include <fmt/format.h>

#include "backends/ethos_u/simulator/decode/decode.hpp"

namespace rewrite::ethos_u {
namespace npu {
namespace {

std::string place_text(int region, std::int64_t address) {
  return fmt::format("{}+{:#x}", region_name(region), address);
}

std::string streams_text(const std::vector<Block>& streams) {
  std::vector<std::string> parts;
  parts.reserve(streams.size());
  for (const Block& stream : streams) {
    parts.push_back(fmt::format("{} bytes at {}", stream.bytes, place_text(stream.region, stream.address)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string_view rounding_text(Rounding rounding) {
  constexpr std::array<std::string_view, 6> kNames{"twice",       "half up", "twice and up", "half away from zero",
                                                   "toward zero", "down"};
  return kNames.at(static_cast<std::size_t>(rounding));
}

std::string scale_text(const Scale& scale) {
  if (scale.shift == 0) return fmt::format("times {}", scale.multiplier);
  return fmt::format("times {} >> {}, rounded {}", scale.multiplier, scale.shift, rounding_text(scale.rounding));
}

std::string map_text(const FeatureMap& map) {
  std::string text = to_string(map.type) + to_string(map.shape);
  if (map.zero_point != 0) text += fmt::format(" zero {}", map.zero_point);
  if (map.storage == Storage::None) return text + ", not stored";
  if (map.storage == Storage::Chained) return text + fmt::format(" in chain buffer {}", map.region);
  text += fmt::format(" at {}, strides {},{}", place_text(map.region, map.bases[0]), map.row_stride, map.column_stride);
  if (map.is_bricked) text += fmt::format(", bricks {} apart", map.brick_stride);
  for (std::size_t tile = 1; tile < map.bases.size(); ++tile) {
    if (map.tile_shape(tile).size() == 0) continue;
    text += fmt::format(", from ({},{}) at {:#x}", tile < 2 ? 0 : map.top_heights[tile % 2],
                        tile % 2 == 0 ? 0 : map.left_width, map.bases[tile]);
  }
  return text;
}

std::string window_text(const Window& window) {
  const auto& [y, x] = window;
  std::string text = fmt::format("{}x{}", y.taps(), x.taps());
  if (y.stride * x.stride > 1) text += fmt::format(", stride {},{}", y.stride, x.stride);
  if (y.dilation * x.dilation > 1) text += fmt::format(", dilation {},{}", y.dilation, x.dilation);
  if (window.is_padded())
    text += fmt::format(", padding top {} bottom {} left {} right {}", y.before, y.after, x.before, x.after);
  if (y.upscaling != Upscaling::None)
    text += y.upscaling == Upscaling::Nearest ? ", upscaled by repeating" : ", upscaled with zeros";
  return text;
}

/// Appends a labelled line for each part of an operation.
class OperationPrinter {
 public:
  explicit OperationPrinter(std::string& text) : text_(text) {}

  void operator()(const Convolution& op) {
    line("kernel", window_text(op.window));
    map(op.input);
    if (const auto* weights = std::get_if<Weights>(&op.weights)) {
      line("weights", streams_text(weights->streams) + (weights->layout.is_fast() ? ", in the fast format" : ""));
    } else {
      map(std::get<FeatureMap>(op.weights));
    }
    sums(op.accumulation, op.output);
  }

  void operator()(const Pool& op) {
    if (op.input) {
      line("kernel", window_text(op.window));
      map(*op.input);
    }
    sums(op.accumulation, op.output);
  }

  void operator()(const Elementwise& op) {
    for (const Operand& operand : op.operands) {
      const auto* stored = std::get_if<FeatureMap>(&operand.source);
      std::string text = stored != nullptr ? map_text(*stored) : std::to_string(std::get<std::int64_t>(operand.source));
      if (!operand.scale.is_identity()) text += "; " + scale_text(operand.scale);
      line(stored != nullptr ? stored->name : "scalar", text);
    }
    if (op.kind == Elementwise::Kind::LeakyRelu) line("below 0", scale_text(op.negative_scale));
    scale(op.scale);
    output(op.output);
  }

  void operator()(const Resize& op) {
    for (const auto& [label, axis] : {std::pair("rows", op.y), std::pair("columns", op.x)}) {
      line(label, fmt::format("from {0}/{2} in steps of {1}/{2}", axis.offset, axis.step, axis.parts));
    }
    map(op.input);
    scale(op.scale);
    output(op.output);
  }

  void operator()(const Copy& op) {
    const bool has_loops = op.inner_count * op.outer_count > 1 || op.indices;
    line("bytes", has_loops ? fmt::format("{} x {} runs of {}", op.outer_count, op.inner_count, op.run_bytes)
                            : std::to_string(op.run_bytes));
    for (const auto& [label, side] : {std::pair("from", op.source), std::pair("to", op.destination)}) {
      std::string text = place_text(side.region, side.address);
      if (has_loops)
        text +=
            fmt::format(", strides {},{}{}", side.outer_stride, side.inner_stride, side.is_indexed ? ", indexed" : "");
      line(label, text);
    }
    if (op.indices)
      line("indices",
           fmt::format("up to {}, at {}", op.indices->highest, place_text(op.indices->region, op.indices->address)));
  }

  void line(std::string_view label, std::string_view content) { text_ += fmt::format("    {:<8}{}\n", label, content); }

 private:
  void map(const FeatureMap& which) { line(which.name, map_text(which)); }

  void scale(const Scale& factor) {
    if (!factor.is_identity()) line("scale", scale_text(factor));
  }

  void sums(const Accumulation& accumulation, const Output& out) {
    if (accumulation.start) map(*accumulation.start);
    if (accumulation.continues) line("start", "the last operation's sums");
    if (!accumulation.has_output) return line("keep", to_string(out.shape));
    if (const auto* scales = std::get_if<ChannelScales>(&accumulation.scaling)) {
      line("scales", fmt::format("{}, rounded {}", streams_text(scales->streams), rounding_text(scales->rounding)));
    } else {
      scale(std::get<Scale>(accumulation.scaling));
    }
    output(out);
  }

  void output(const Output& out) {
    constexpr std::string_view kAxes = "HWC";
    if (out.clamp && (out.map.type.bits() > 16 || !out.clamp->covers(out.map.type.range()))) {
      line("clamp", fmt::format("{} to {}", out.clamp->low, out.clamp->high));
    }
    if (out.table)
      line("table",
           fmt::format("of {} at {}", to_string(out.table->entry), place_text(kInternalRegion, out.table->address)));
    if (out.reversed_axis) line("reverse", kAxes.substr(*out.reversed_axis, 1));
    if (!std::ranges::is_sorted(out.axes))
      line("order", std::string{kAxes[out.axes[0]], kAxes[out.axes[1]], kAxes[out.axes[2]]});
    map(out.map);
  }

  std::string& text_;
};

void list_ports(std::string_view side, const std::vector<Port>& ports, std::string& text) {
  for (std::size_t index = 0; const Port& port : ports) {
    const auto first_axis =
        std::find_if(port.shape.begin(), port.shape.end() - 1, [](std::int64_t size) { return size != 1; });
    text += fmt::format("{} {}: [{}] of {} bits at {}\n", side, index++, fmt::join(first_axis, port.shape.end(), ","),
                        8 * port.element_bytes, place_text(port.region, port.offset));
  }
}

void list_operation(const Command& command, const Registers& registers, const Chip& chip, std::string& text) {
  OperationPrinter printer(text);
  try {
    std::visit(printer, decode(command, registers, chip));
  } catch (const Error& failure) {
    printer.line("error", failure.message());
  }
}

void list_commands(const Payload& payload, std::string& text) {
  CommandReader reader(payload);
  for (std::size_t index = 0;;) {
    try {
      const Command command = reader.next();
      if (command.is_operation()) {
        text += fmt::format("{}: {}\n", index++, command.describe());
        list_operation(command, reader.registers(), payload.chip, text);
      } else {
        text += command.describe() + "\n";
      }
      if (command.opcode == Opcode::Stop) return;
    } catch (const UnknownCommand& failure) {
      text += "error: " + failure.message() + "\n";
    } catch (const StreamFault& failure) {
      text += "error: " + failure.message() + "\n";
      return;
    }
  }
}

}  // namespace
}  // namespace npu

std::string disassemble(const Payload& payload) {
  std::string text = fmt::format("{}: {} bytes of commands, {} of constants, {} of scratch\n", payload.chip.name(),
                                 payload.commands.size(), payload.weights.size(), payload.scratch_bytes);
  npu::list_ports("input", payload.inputs, text);
  npu::list_ports("output", payload.outputs, text);
  npu::list_commands(payload, text);
  return text;
}

}  // namespace rewrite::ethos_u
