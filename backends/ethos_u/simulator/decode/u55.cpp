// What the registers of the Ethos-U55 and U65 mean.
#include "backends/ethos_u/simulator/decode/decode.hpp"
#include "backends/ethos_u/simulator/decode/fields.hpp"

namespace rewrite::ethos_u::npu {
namespace {

class U55Decoder {
 public:
  U55Decoder(const Registers& registers, const Chip& chip) : registers_(registers), chip_(chip) {}

  [[nodiscard]] Convolution convolution(bool is_depthwise) const {
    Convolution op{
        .window = window(), .is_depthwise = is_depthwise, .accumulation = accumulation(), .output = output()};
    op.input = narrow_input(op.window, is_depthwise ? op.output.shape.depth : registers_.count("IFM_DEPTH_M1"));
    op.weights = weights(op);
    return op;
  }

  [[nodiscard]] Pool pool(int mode) const {
    enum Mode : std::uint8_t { Max, Average, ReduceSum };
    Pool op{.window = window(), .output = output()};
    if (mode == ReduceSum) {
      if (op.output.shape.depth != 1) throw fault("a sum over the channels can't have {}", op.output.shape.depth);
      if (op.window.taps() != 1) throw unknown("a sum over the channels with a kernel");
      op.kind = Pool::Kind::ChannelSum;
      op.input = input(kIfm, op.window.input_shape(registers_.count("IFM_DEPTH_M1")));
    } else {
      op.kind = mode == Max ? Pool::Kind::Max : op.window.is_padded() ? Pool::Kind::ExactAverage : Pool::Kind::Sum;
      op.input = narrow_input(op.window, op.output.shape.depth);
    }
    if (op.kind == Pool::Kind::ExactAverage) {
      // With any padding the chip divides by itself, and reads no scale.
      if (std::max(op.window.y.span, op.window.x.span) > 8) throw fault("a padded average covers more than 8 by 8");
    } else {
      op.accumulation = accumulation();
    }
    if (op.kind == Pool::Kind::Max) check_max_pool(op);
    return op;
  }

  [[nodiscard]] Elementwise elementwise(Elementwise::Kind kind) const {
    using enum Elementwise::Kind;
    if (registers_["IFM_UPSCALE"] != 0) throw unknown("an elementwise operation that upscales");
    Elementwise op{
        .kind = kind, .input_bits = element_type(registers_, kIfm).bits(), .shifter_bits = 32, .output = output()};
    op.operands.push_back({input(kIfm, op.output.shape)});
    if (!op.is_unary()) {
      op.operands.push_back(second_operand());
      if (registers_.flag("IFM2_BROADCAST", 6)) std::ranges::reverse(op.operands);
    }
    if (kind == Add || kind == Subtract) scale_terms(op);
    if (kind == Add || kind == Subtract || kind == Multiply || kind == Abs) {
      op.scale = output_scale();
      // Only the shift applies to a product of 32-bit values. Vela's own softmax sets a multiplier all the same.
      if (kind == Multiply && op.input_bits == 32) op.scale.multiplier = 1;
      if (op.scale.multiplier != 1 && (op.input_bits == 32 || op.output.map.type.bits() == 32)) {
        throw unknown("a multiplier on a 32-bit sum or result");
      }
    } else if (kind == LeakyRelu) {
      op.negative_scale = output_scale();
      op.negative_scale.multiplier = sign_extended(op.negative_scale.multiplier, 32);
    } else if (kind == ShiftRight) {
      op.scale.rounding = rounding("OFM_PRECISION");
    }
    return op;
  }

  [[nodiscard]] Copy copy() const {
    if (registers_.field("DMA0_SRC_REGION", 9, 2) != 0 || registers_.field("DMA0_DST_REGION", 9, 2) != 0) {
      throw unknown("a strided copy on this chip");
    }
    return plain_copy(registers_);
  }

 private:
  [[nodiscard]] FeatureMap map(const MapRegisters& which, Extent shape) const {
    const FeatureMap found = feature_map(registers_, which, shape, Storage::Memory, 32);
    if (found.type.bits() == 64) throw unknown("a 64-bit {}", found.name);
    if (!found.is_bricked) return found;
    if (shape.width > 1 && found.column_stride != kBrickDepth * found.type.bytes) {
      throw unknown("bricks whose columns are {} bytes apart", found.column_stride);
    }
    const auto is_aligned = [](std::int64_t step) { return step % kBrickDepth == 0; };
    if (!std::ranges::all_of(found.bases, is_aligned) || !is_aligned(found.row_stride)) {
      throw fault("the bricks of the {} aren't aligned to {} bytes", found.name, kBrickDepth);
    }
    return found;
  }

  [[nodiscard]] FeatureMap input(const MapRegisters& which, Extent shape) const {
    const FeatureMap found = map(which, shape);
    if (found.type.bits() == 32 && found.zero_point != 0) throw unknown("a 32-bit {} with a zero point", found.name);
    return found;
  }

  [[nodiscard]] FeatureMap narrow_input(const Window& window, std::int64_t depth) const {
    const FeatureMap found = input(kIfm, window.input_shape(depth));
    if (found.type.bits() == 32) throw fault("only a sum over channels or an elementwise operation can read 32 bits");
    return found;
  }

  [[nodiscard]] Window window() const {
    const Window found = window_of(registers_);
    if (found.input_shape(1).size() == 0) throw fault("it has no input: all its taps lie in the padding");
    return found;
  }

  [[nodiscard]] Rounding rounding(Register precision) const {
    constexpr std::array kModes{Rounding::Double, Rounding::TowardZero, Rounding::HalfUp};
    const std::int64_t mode = registers_.field(precision, 14, 2);
    if (mode >= std::ssize(kModes)) throw unknown("rounding mode {}", mode);
    return kModes[mode];
  }

  [[nodiscard]] Scale scale(Register which, Register precision) const {
    return {registers_.field(which, 0, 32), registers_.small_field(which, 32, 6), rounding(precision)};
  }

  [[nodiscard]] Scale output_scale() const { return scale("OFM_SCALE", "OFM_PRECISION"); }

  [[nodiscard]] std::int64_t cores() const {
    const std::int64_t count = registers_.or_zero("PARALLEL_MODE") + 1;
    if (count > chip_.cores) throw fault("it uses a second core, which this chip lacks");
    return count;
  }

  [[nodiscard]] Accumulation accumulation() const {
    if (registers_["ACC_FORMAT"] > 1) throw unknown("accumulators of format {}", registers_["ACC_FORMAT"]);
    Accumulation sums{.bits = registers_["ACC_FORMAT"] == 0 ? 32 : 40};
    if (registers_.flag("OFM_PRECISION", 8)) {
      sums.scaling = output_scale();
      return sums;
    }
    const std::int64_t channels = registers_.count("OFM_DEPTH_M1");
    const std::int64_t seconds = cores() == 2 ? channels / 2 : 0;
    ChannelScales scales{
        .bias_bits = 40, .multiplier_bits = 32, .shift_byte = 9, .rounding = rounding("OFM_PRECISION")};
    scales.streams.push_back(scale_stream(registers_, "SCALE_BASE", "SCALE_LENGTH", channels - seconds));
    if (seconds > 0) scales.streams.push_back(scale_stream(registers_, "SCALE1_BASE", "SCALE1_LENGTH", seconds));
    sums.scaling = std::move(scales);
    return sums;
  }

  [[nodiscard]] Weights weights(const Convolution& op) const {
    const bool is_wide = op.input.type.bits() == 16;
    const bool is_kernel_first = registers_.flag("KERNEL_STRIDE", 2) && !op.is_depthwise;
    WeightLayout layout = outer_weight_layout(registers_, op);
    layout.cores = cores();
    layout.input_block = is_kernel_first || is_wide ? 16 : 32;
    layout.tap_group = op.is_depthwise ? 4 : !is_kernel_first ? 1 : is_wide ? 2 : 4;
    layout.order = U55Order{.output_group = chip_.macs == 32 ? 4 : 8, .is_kernel_first = is_kernel_first};
    const auto region = static_cast<int>(registers_["WEIGHT_REGION"]);
    Weights found{layout, {{region, registers_["WEIGHT_BASE"], registers_["WEIGHT_LENGTH"]}}};
    if (layout.cores == 2 && layout.shape.outputs > 1) {
      found.streams.push_back({region, registers_["WEIGHT1_BASE"], registers_["WEIGHT1_LENGTH"]});
    }
    return found;
  }

  /// Vela 5.1 asks for a scaled one. The notes of 5.2 say that the results were wrong, and that release no longer does.
  static void check_max_pool(const Pool& op) {
    const auto* scale = std::get_if<Scale>(&op.accumulation.scaling);
    if (scale == nullptr || scale->shift > 31 || scale->multiplier != std::int64_t{1} << scale->shift) {
      throw fault("a max pool can't scale its results");
    }
    for (const Slide& slide : {op.window.y, op.window.x}) {
      if (std::max(slide.before, slide.after) >= slide.span) throw fault("a window lies wholly in the padding");
    }
  }

  [[nodiscard]] Operand second_operand() const {
    if (!registers_.flag("IFM2_BROADCAST", 7)) return {input(kIfm2, broadcast_shape(registers_, "IFM2_BROADCAST"))};
    const ElementType type = element_type(registers_, kIfm2);
    return {registers_.as_type("IFM2_SCALAR", type) - registers_.as_type("IFM2_ZERO_POINT", type)};
  }

  void scale_terms(Elementwise& op) const {
    enum Mode : std::uint8_t { Both, First, Second };
    const std::int64_t mode = registers_.field("IFM_PRECISION", 8, 2);
    if (mode == Both) {
      op.operands[0].scale.multiplier = registers_.field("OPA_SCALE", 0, 16);
      op.operands[1].scale.multiplier = registers_["OPB_SCALE"];
      if (op.input_bits == 32 && !(op.operands[0].scale.is_identity() && op.operands[1].scale.is_identity())) {
        throw unknown("scaled 32-bit terms");
      }
      return;
    }
    if (op.input_bits == 32 || mode > Second) throw unknown("scale mode {} on {}-bit terms", mode, op.input_bits);
    // One term gets OPA_SCALE, whichever it is. The other gets a fixed shift, and OPB_SCALE isn't read.
    const int headroom = op.input_bits == 8 ? 20 : 15;
    const Scale fine = scale("OPA_SCALE", "IFM_PRECISION");
    op.operands[mode == First ? 0 : 1].scale = {fine.multiplier << headroom, fine.shift + headroom, fine.rounding};
    op.operands[mode == First ? 1 : 0].scale = {std::int64_t{1} << (headroom - 1)};
  }

  /// The type to whose range the results are clamped.
  [[nodiscard]] ElementType clamped_type(ElementType stored) const {
    switch (const std::int64_t code = registers_.field("ACTIVATION", 12, 3)) {
      case 0: return stored;
      case 2: return kUint8;
      case 3: return kInt8;
      case 5: return kInt16;
      default: throw unknown("the range of activation {}", code);
    }
  }

  [[nodiscard]] std::optional<Table> table(ElementType index, ElementType stored) const {
    constexpr std::int64_t kFirstTable = 16;
    constexpr std::int64_t kSlots = 8;
    constexpr std::int64_t kSlotBytes = 256;
    const std::int64_t function = registers_.field("ACTIVATION", 0, 5);
    if (function == 0) return std::nullopt;
    const std::int64_t slot = function - kFirstTable;
    if (slot < 0 || slot >= kSlots) throw unknown("the built-in activation function {}", function);
    const std::int64_t address = chip_.internal_bytes - ((kSlots - slot) * kSlotBytes);
    if (index.bits() == 8 && stored.bits() != 16) return Table{Table::Kind::Direct, address, index, stored};
    if (index == kInt16 && stored == kInt16) return Table{Table::Kind::RoundedAndClamped, address, index, stored};
    throw unknown("a table from {} to {}", to_string(index), to_string(stored));
  }

  [[nodiscard]] Output output() const {
    constexpr int kMostBytesWithoutRoomForTables = 16 * 1024;
    Output out{.shape = output_shape(registers_)};
    out.map = map(kOfm, out.shape);
    const ElementType type = clamped_type(out.map.type);
    if (type.bits() < 32) {
      out.clamp = {std::max(type.range().low, registers_.as_type("ACTIVATION_MIN", type)),
                   std::min(type.range().high, registers_.as_type("ACTIVATION_MAX", type))};
    } else {
      // A 32-bit result ignores the limits, which Vela leaves at 16 bits.
      if (out.map.zero_point != 0) throw unknown("a 32-bit OFM with a zero point");
      out.must_fit = true;
    }
    out.table = table(type, out.map.type);
    out.destroys_tables = !out.table && chip_.internal_bytes <= kMostBytesWithoutRoomForTables;
    return out;
  }

  const Registers& registers_;
  const Chip& chip_;
};

}  // namespace

Operation decode_for_u55(const Command& command, const Registers& registers, const Chip& chip) {
  const U55Decoder decoder(registers, chip);
  switch (command.opcode) {
    case Opcode::Convolution: return decoder.convolution(false);
    case Opcode::Depthwise: return decoder.convolution(true);
    case Opcode::Pool: return decoder.pool(command.parameter);
    case Opcode::Elementwise: return decoder.elementwise(static_cast<Elementwise::Kind>(command.parameter));
    default: return decoder.copy();
  }
}

}  // namespace rewrite::ethos_u::npu
