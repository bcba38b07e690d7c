// What the registers of the Ethos-U85 mean.
#include "backends/ethos_u/simulator/decode/decode.hpp"
#include "backends/ethos_u/simulator/decode/fields.hpp"

namespace rewrite::ethos_u::npu {
namespace {

/// The output channels of a microblock, which no register holds.
struct Microblock {
  int macs;
  int code;
  int depth;
};

constexpr auto kMicroblocks = std::to_array<Microblock>({{128, 0, 16},
                                                         {128, 1, 8},
                                                         {256, 1, 16},
                                                         {256, 2, 8},
                                                         {256, 3, 8},
                                                         {512, 2, 16},
                                                         {512, 3, 16},
                                                         {1024, 2, 32},
                                                         {1024, 3, 32},
                                                         {1024, 4, 16},
                                                         {2048, 2, 64},
                                                         {2048, 3, 64},
                                                         {2048, 5, 16}});

class U85Decoder {
 public:
  U85Decoder(const Registers& registers, const Chip& chip) : registers_(registers), chip_(chip) {}

  [[nodiscard]] Convolution convolution(bool is_depthwise, bool is_matrix_product) const {
    Convolution op{.window = window(), .is_depthwise = is_depthwise, .accumulation = accumulation()};
    op.output = output_of(op.accumulation);
    const std::int64_t depth = is_depthwise ? op.output.shape.depth : registers_.count("IFM_DEPTH_M1");
    op.input = input_in_memory(op.window.input_shape(depth));
    if (op.input.type.bits() > 16) throw unknown("a convolution of {}", to_string(op.input.type));
    if (!is_matrix_product) {
      op.weights = weights(op);
      return op;
    }
    if (op.window.taps() != 1) throw unknown("a kernel larger than 1 by 1 in the second input");
    const FeatureMap matrix = input(kIfm2, {1, op.output.shape.depth, depth});
    if (matrix.type.bits() > 16 || !kInt16.range().covers(matrix.range())) throw unknown("weights beyond 16 bits");
    op.weights = matrix;
    return op;
  }

  [[nodiscard]] Pool pool(int mode) const {
    using enum Pool::Kind;
    constexpr std::array kKinds{Max, ScaledAverage, ChannelSum, Sum, None, Min, ArgMaxX, ArgMaxY};
    Pool op{.kind = kKinds.at(mode), .accumulation = accumulation()};
    op.output = output_of(op.accumulation);
    if (op.kind == None) return op;
    std::int64_t depth = op.output.shape.depth;
    if (op.kind == ChannelSum) {
      if (depth != 1) throw fault("a sum over the channels can't have {}", depth);
      if (op.accumulation.bits != 32) throw fault("the chip can't sum over channels in 48 bits");
      depth = registers_.count("IFM_DEPTH_M1");
    }
    op.window = window();
    op.input = input_in_memory(op.window.input_shape(depth));
    if (op.input->type.bits() > 32) throw unknown("a pool of {}", to_string(op.input->type));
    return op;
  }

  [[nodiscard]] Elementwise elementwise(Elementwise::Kind kind) const {
    using enum Elementwise::Kind;
    refuse_upscaling();
    Elementwise op{
        .kind = kind, .input_bits = element_type(registers_, kIfm).bits(), .shifter_bits = 64, .output = output()};
    const bool is_narrow = op.input_bits <= 16;
    const bool scales_inputs = kind == LeakyRelu || (is_narrow && kind != Multiply && kind != Divide);
    op.operands.push_back(operand(kIfm, "IFM_BROADCAST"));
    if (!op.is_unary()) op.operands.push_back(operand(kIfm2, "IFM2_BROADCAST"));
    if (scales_inputs) op.operands[0].scale = scale("IFM_SCALE");
    if (scales_inputs && !op.is_unary()) op.operands[1].scale = scale("IFM2_SCALE");
    if (kind == LeakyRelu) op.negative_scale = scale("IFM2_SCALE");
    op.scale = scale("OFM_SCALE");
    if (kind == Multiply && !is_narrow) op.scale.multiplier = 1;
    const bool is_shift = kind == ShiftLeft || kind == ShiftRight || kind == LogicalShiftRight;
    if ((is_shift || kind == Divide) && !op.scale.is_identity()) throw unknown("a scale on a shift or a division");
    return op;
  }

  [[nodiscard]] Resize resize(bool is_bilinear) const {
    constexpr std::int64_t kFraction = 1 << 16;
    refuse_upscaling();
    Resize op{.is_bilinear = is_bilinear,
              .y = sampling("RESIZE_Y_SCALE_N_M1", "RESIZE_Y_OFFSET", "RESIZE_Y", "OFM_BLK_HEIGHT_M1"),
              .x = sampling("RESIZE_X_SCALE_N_M1", "RESIZE_X_OFFSET", "RESIZE_X", "OFM_BLK_WIDTH_M1"),
              .scale = scale("OFM_SCALE"),
              .output = output()};
    op.scale.multiplier = kFraction;
    // The kernel's registers hold the size of the input.
    op.input = input_in_memory(
        {registers_.count("KERNEL_HEIGHT_M1"), registers_.count("KERNEL_WIDTH_M1"), op.output.shape.depth});
    if (op.input.type.bits() > 32) throw unknown("a resize of {}", to_string(op.input.type));
    return op;
  }

  [[nodiscard]] Copy copy() const {
    Copy op = plain_copy(registers_);
    const std::int64_t loops = registers_.field("DMA0_SRC_REGION", 9, 2);
    if (loops > 2) throw unknown("a copy with {} loops", loops);
    if (loops > 0) op.inner_count = registers_["DMA0_SIZE0"];
    if (loops > 1) op.outer_count = registers_["DMA0_SIZE1"];
    if (op.inner_count * op.outer_count == 0) throw unknown("a copy with an empty loop");
    const auto read_strides = [&](Copy::Side& side, Register region, Register inner, Register outer) {
      side.is_indexed = registers_.flag(region, 11);
      if (side.is_indexed || op.inner_count > 1) side.inner_stride = registers_.as_signed(inner, 40);
      if (std::abs(side.inner_stride) > kLongestCopyStep) throw unknown("a stride of {} bytes", side.inner_stride);
      if (op.outer_count > 1) side.outer_stride = registers_.as_signed(outer, 40);
    };
    read_strides(op.source, "DMA0_SRC_REGION", "DMA0_SRC_STRIDE0", "DMA0_SRC_STRIDE1");
    read_strides(op.destination, "DMA0_DST_REGION", "DMA0_DST_STRIDE0", "DMA0_DST_STRIDE1");
    if (op.source.is_indexed || op.destination.is_indexed) {
      const std::int64_t gap = op.outer_count > 1 ? registers_.as_signed("DMA0_IDX_SKIP1", 40) : 0;
      op.indices = {static_cast<int>(registers_["DMA0_IDX_REGION"]), registers_["DMA0_IDX"],
                    (op.inner_count * kInt32.bytes) + gap, registers_["DMA0_IDX_MAX"]};
      if ((op.indices->address | gap) % kInt32.bytes != 0) throw fault("its indices aren't aligned");
    }
    return op;
  }

 private:
  [[nodiscard]] FeatureMap map(const MapRegisters& which, Extent shape) const {
    constexpr std::array<std::optional<Storage>, 4> kStorages{Storage::Memory, std::nullopt, Storage::Chained,
                                                              Storage::None};
    const std::optional<Storage> storage = kStorages[registers_.field(which.precision, 14, 2)];
    if (!storage) throw unknown("an {} in three tiles", which.name);
    return feature_map(registers_, which, shape, *storage, 40);
  }

  [[nodiscard]] FeatureMap input(const MapRegisters& which, Extent shape) const {
    const FeatureMap found = map(which, shape);
    if (found.storage == Storage::None) throw unknown("an {} that is stored nowhere", found.name);
    return found;
  }

  [[nodiscard]] FeatureMap input_in_memory(Extent shape) const {
    const FeatureMap found = input(kIfm, shape);
    if (found.storage != Storage::Memory) throw unknown("a kernel that moves over a chained input");
    return found;
  }

  [[nodiscard]] Operand operand(const MapRegisters& which, Register broadcast) const {
    constexpr std::int64_t kScalar = 8;
    if (registers_[broadcast] < kScalar) return {input(which, broadcast_shape(registers_, broadcast))};
    if (registers_[broadcast] > kScalar) throw unknown("broadcast mode {}", registers_[broadcast]);
    return {registers_.as_signed("OP_SCALAR", 32) -
            registers_.as_type(which.zero_point, element_type(registers_, which))};
  }

  void refuse_upscaling() const {
    if (registers_.or_zero("IFM_UPSCALE") != 0) throw unknown("upscaling on this chip");
  }

  [[nodiscard]] Window window() const {
    refuse_upscaling();
    return window_of(registers_);
  }

  [[nodiscard]] Scale scale(Register which) const {
    const int mode = registers_.small_field(which, 45, 3);
    if (mode > static_cast<int>(Rounding::Down)) throw unknown("rounding mode {}", mode);
    return {registers_.field(which, 0, 31), registers_.small_field(which, 32, 6), static_cast<Rounding>(mode),
            31 - registers_.small_field(which, 38, 5)};
  }

  [[nodiscard]] Resize::Sampling sampling(Register parts, Register offset, Register steps, Register block) const {
    const std::int64_t unit = registers_.count(parts);
    const std::int64_t step = (registers_.field(steps, 32, 4) * unit) + registers_.field(steps, 0, 11);
    const std::int64_t within_block = (registers_.field(steps, 36, 11) * unit) + registers_.field(steps, 16, 11);
    return {unit, registers_.as_signed(offset, 12), step, registers_.count(block), within_block + step};
  }

  [[nodiscard]] Accumulation accumulation() const {
    enum Start : std::uint8_t { Zero, Kept, SecondInput };
    const Extent shape = output_shape(registers_);
    const std::int64_t start = registers_.field("ACC_FORMAT", 4, 2);
    if (start > SecondInput) throw unknown("accumulators that start from source {}", start);
    Accumulation sums{.continues = start == Kept,
                      .has_output = !registers_.flag("ACC_FORMAT", 6),
                      .bits = registers_.flag("ACC_FORMAT", 0) ? 48 : 32,
                      .wraps = true};
    if (start == SecondInput) sums.start = input(kIfm2, shape);
    if (sums.continues) check_fits_block(shape);
    if (!sums.has_output) return sums;
    if (registers_.flag("OFM_PRECISION", 8)) {
      sums.scaling = scale("OFM_SCALE");
    } else {
      sums.scaling = ChannelScales{.streams = {scale_stream(registers_, "SCALE_BASE", "SCALE_LENGTH", shape.depth)},
                                   .bias_bits = sums.bits,
                                   .multiplier_bits = 63 - sums.bits,
                                   .shift_byte = 8,
                                   .rounding = scale("OFM_SCALE").rounding};
    }
    return sums;
  }

  void check_fits_block(Extent shape) const {
    const Extent block{registers_.count("OFM_BLK_HEIGHT_M1"), registers_.count("OFM_BLK_WIDTH_M1"),
                       registers_.count("OFM_BLK_DEPTH_M1")};
    if (shape.height > block.height || shape.width > block.width || shape.depth > block.depth) {
      throw fault("it keeps accumulators for {}, but they hold one block of {}", to_string(shape), to_string(block));
    }
  }

  [[nodiscard]] std::int64_t microblock_depth() const {
    const std::int64_t code = registers_.field("ACC_FORMAT", 8, 3);
    for (const Microblock& block : kMicroblocks) {
      if (block.macs == chip_.macs && block.code == code && block.depth >= 4 * chip_.cores) return block.depth;
    }
    throw unknown("microblock {} on this chip", code);
  }

  [[nodiscard]] WeightLayout weight_layout(const Convolution& op) const {
    const bool is_wide = op.input.type.bits() == 16;
    const bool is_sparse = registers_.flag("WEIGHT_FORMAT", 4);
    const bool is_kernel_first = registers_.flag("KERNEL_STRIDE", 2);
    WeightLayout layout = outer_weight_layout(registers_, op);
    if (registers_.flag("KERNEL_STRIDE", 5)) throw unknown("subkernels of 4 by 4 on this chip");
    U85Order order{.output_unit = microblock_depth(),
                   .input_run = is_sparse ? 16 : 8,
                   .is_fast = registers_.flag("WEIGHT_FORMAT", 0)};
    if (op.is_depthwise) {
      layout.input_block = order.input_unit = order.input_run = 1;
      layout.tap_group = 10;
      order.tap_gap = chip_.macs <= 256 && !is_wide ? 0 : chip_.macs <= 512 ? 2 : 6;
    } else if (is_kernel_first) {
      layout.input_block = 16;
      layout.tap_group = is_wide || is_sparse ? 10 : 5;
      order.input_unit = is_wide && !is_sparse ? 8 : 16;
    } else if (is_sparse) {
      layout.input_block = order.input_unit = is_wide ? 64 : 128;
    } else {
      layout.input_block = order.input_unit = chip_.macs <= 256 && order.output_unit == 16 ? 32 : 64;
    }
    if (op.is_depthwise || is_kernel_first) {
      order.row_phases = op.window.y.stride;
      order.column_phases = op.window.x.stride;
    }
    layout.cores = chip_.cores;
    layout.order = order;
    return layout;
  }

  [[nodiscard]] Weights weights(const Convolution& op) const {
    constexpr std::array<Register, 4> kBases{"WEIGHT_BASE", "WEIGHT1_BASE", "WEIGHT2_BASE", "WEIGHT3_BASE"};
    constexpr std::array<Register, 4> kLengths{"WEIGHT_LENGTH", "WEIGHT1_LENGTH", "WEIGHT2_LENGTH", "WEIGHT3_LENGTH"};
    if (chip_.cores > std::ssize(kBases)) throw unknown("a chip with {} cores", chip_.cores);
    Weights found{weight_layout(op)};
    const int streams = found.layout.is_fast() ? 1 : chip_.cores;
    for (int core = 0; core < streams; ++core) {
      const std::int64_t bytes = registers_[kLengths[core]];
      found.streams.push_back(
          {static_cast<int>(registers_["WEIGHT_REGION"]), bytes == 0 ? 0 : registers_[kBases[core]], bytes});
    }
    return found;
  }

  [[nodiscard]] std::optional<Table> table() const {
    const auto direct = [&](ElementType index, ElementType entry) {
      return Table{Table::Kind::Direct, registers_.field("ACTIVATION", 5, 3) * 256 * entry.bytes, index, entry};
    };
    const auto interpolated = [&](Table::Kind kind) {
      return Table{kind, registers_.field("ACTIVATION", 5, 3) * 2048, kInt16, kInt16};
    };
    switch (const std::int64_t function = registers_.field("ACTIVATION", 0, 5)) {
      case 0: return std::nullopt;
      case 1: return direct(kUint8, kUint8);
      case 4: return direct(kInt8, kInt8);
      case 5: return direct(kInt8, kInt16);
      case 7: return direct(kInt8, kInt32);
      case 8: return interpolated(Table::Kind::Rounded);
      case 9: return interpolated(Table::Kind::Fractional);
      default: throw unknown("the built-in activation function {}", function);
    }
  }

  [[nodiscard]] std::array<std::size_t, 3> transposition() const {
    switch (const std::int64_t code = registers_.field("OFM_PRECISION", 11, 3)) {
      case 0: return {0, 1, 2};
      case 1: return {1, 0, 2};
      case 2: return {0, 2, 1};
      case 3: return {1, 2, 0};
      case 6: return {2, 0, 1};
      case 7: return {2, 1, 0};
      default: throw unknown("transposition {}", code);
    }
  }

  [[nodiscard]] Output output() const {
    Output out{.shape = output_shape(registers_), .table = table(), .axes = transposition()};
    const std::array<std::int64_t, 3> sizes = out.shape.sizes();
    out.map = map(kOfm, {sizes[out.axes[0]], sizes[out.axes[1]], sizes[out.axes[2]]});
    if (!registers_.flag("ACTIVATION", 12)) {
      out.clamp = {registers_.as_type("ACTIVATION_MIN", out.map.type),
                   registers_.as_type("ACTIVATION_MAX", out.map.type)};
    }
    if (const std::int64_t axis = registers_.field("OFM_PRECISION", 9, 2); axis > 0) out.reversed_axis = axis - 1;
    return out;
  }

  [[nodiscard]] Output output_of(const Accumulation& sums) const {
    if (sums.has_output) return output();
    const Extent shape = output_shape(registers_);
    return {.shape = shape, .map = {.name = kOfm.name, .shape = shape, .storage = Storage::None}};
  }

  const Registers& registers_;
  const Chip& chip_;
};

}  // namespace

Operation decode_for_u85(const Command& command, const Registers& registers, const Chip& chip) {
  const U85Decoder decoder(registers, chip);
  switch (command.opcode) {
    case Opcode::Convolution: return decoder.convolution(false, command.parameter == 1);
    case Opcode::Depthwise: return decoder.convolution(true, false);
    case Opcode::Pool: return decoder.pool(command.parameter);
    case Opcode::Elementwise: return decoder.elementwise(static_cast<Elementwise::Kind>(command.parameter));
    case Opcode::Resize: return decoder.resize(command.parameter == 0);
    default: return decoder.copy();
  }
}

}  // namespace rewrite::ethos_u::npu
