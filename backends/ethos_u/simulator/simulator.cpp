#include "backends/ethos_u/simulator/simulator.hpp"

#include "backends/ethos_u/simulator/decode/decode.hpp"
#include "backends/ethos_u/simulator/demands.hpp"
#include "backends/ethos_u/simulator/execute/machine.hpp"
#include "backends/ethos_u/simulator/overlap.hpp"
#include "backends/ethos_u/simulator/weights/unpack.hpp"

namespace rewrite::ethos_u {
namespace npu {

/// The runtime aligns and pads each region to this, and Vela counts on it.
constexpr std::int64_t kRegionAlignment = 16;

struct StreamStep {
  std::size_t index;
  Command command;
  Operation operation;
};

Block block_of(const Port& port) { return {port.region, port.offset, port.bytes()}; }

/// How far into each scratch a stream reaches.
class ScratchReach {
 public:
  explicit ScratchReach(const Payload& payload) : declared_scratch_(payload.scratch_bytes) {
    for (const Port& port : payload.inputs) add(block_of(port));
    for (const Port& port : payload.outputs) add(block_of(port));
  }

  void add(const Block& block) {
    if (block.region == kScratchRegion) scratch_ = std::max(scratch_, block.end());
    if (block.region == kFastScratchRegion) fast_scratch_ = std::max(fast_scratch_, block.end());
  }

  /// What lies past the size that the payload declares is out of bounds.
  [[nodiscard]] std::int64_t scratch() const { return std::min(scratch_, declared_scratch_); }
  [[nodiscard]] std::int64_t fast_scratch() const {
    return ceil_div(fast_scratch_, kRegionAlignment) * kRegionAlignment;
  }

 private:
  std::int64_t declared_scratch_;
  std::int64_t scratch_ = 0;
  std::int64_t fast_scratch_ = 0;
};

}  // namespace npu

namespace {

std::string describe_step(std::size_t index, const npu::Command& command) {
  return fmt::format("operation {} ({})", index, command.describe());
}

/// Calls `visit(step)` for each operation, and names it in any failure.
template <typename Visit>
void for_each_step(const Payload& payload, const Visit& visit) {
  npu::CommandReader reader(payload);
  std::size_t index = 0;
  for (npu::Command command = reader.next(); command.opcode != npu::Opcode::Stop; command = reader.next()) {
    if (!command.is_operation()) continue;
    blaming([&] { return describe_step(index, command); },
            [&] { visit(npu::StreamStep{index, command, npu::decode(command, reader.registers(), payload.chip)}); });
    ++index;
  }
}

void check_limit(double amount, std::int64_t limit, std::string_view unit) {
  if (amount > static_cast<double>(limit)) throw unknown("more than {} {}", limit, unit);
}

npu::Accumulation* accumulation_of(npu::Operation& operation) {
  if (auto* convolution = std::get_if<npu::Convolution>(&operation)) return &convolution->accumulation;
  if (auto* pool = std::get_if<npu::Pool>(&operation)) return &pool->accumulation;
  return nullptr;
}

Bytes padded_constants(const Bytes& constants) {
  if (constants.size() % npu::kRegionAlignment == 0) return constants;
  std::string padded(constants.text());
  padded.resize(aligned(padded.size(), npu::kRegionAlignment));
  return Bytes(std::move(padded));
}

}  // namespace

class Simulator::Program {
 public:
  Program(Payload read, const SimulatorLimits& limits)
      : payload(std::move(read)),
        reach(payload),
        constants_(padded_constants(payload.weights)),
        kernels_(2 * limits.region_bytes) {
    double steps = 0;
    for_each_step(payload, [&](npu::StreamStep step) {
      const npu::Demands demands = npu::demands_of(step.operation);
      steps += demands.steps;
      check_limit(static_cast<double>(step.index + 1), limits.operations, "operations");
      check_limit(demands.elements, limits.elements, "elements in one array");
      check_limit(steps, limits.steps, "steps of work");
      for (const npu::Block& block : demands.blocks) reach.add(block);
      // Vela lets the U85 work in place in more ways, and which of them are safe isn't known.
      if (payload.chip.product != Product::U85) npu::check_overlap(step.operation);
      steps_.push_back(std::move(step));
    });
    check_limit(static_cast<double>(std::max(reach.scratch(), reach.fast_scratch())), limits.region_bytes,
                "bytes of scratch");
    double output_bytes = 0;
    for (const Port& port : payload.outputs) output_bytes += static_cast<double>(port.bytes());
    check_limit(output_bytes, limits.region_bytes, "bytes of outputs");
    mark_continued_accumulators();
  }

  [[nodiscard]] std::vector<Bytes> run(std::span<const Bytes> inputs) const {
    const npu::MemorySizes sizes{reach.scratch(), reach.fast_scratch(), payload.chip.internal_bytes};
    npu::Machine machine{npu::Memory(constants_.text(), sizes), kernels_};
    write_inputs(inputs, machine.memory);
    for (const npu::StreamStep& step : steps_) {
      blaming([&] { return describe_step(step.index, step.command); },
              [&] { std::visit([&](const auto& operation) { npu::execute(operation, machine); }, step.operation); });
    }
    return read_outputs(machine.memory);
  }

  Payload payload;
  npu::ScratchReach reach;

 private:
  /// So that the others needn't keep a copy of theirs.
  void mark_continued_accumulators() {
    npu::Accumulation* last = nullptr;
    for (npu::StreamStep& step : steps_) {
      npu::Accumulation* const current = accumulation_of(step.operation);
      if (current == nullptr) continue;
      if (current->continues && last != nullptr) last->is_continued = true;
      last = current;
    }
  }

  void write_inputs(std::span<const Bytes> inputs, npu::Memory& memory) const {
    if (inputs.size() != payload.inputs.size()) {
      throw error("the stream takes {} inputs, not {}", payload.inputs.size(), inputs.size());
    }
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const Port& port = payload.inputs[index];
      if (std::cmp_not_equal(inputs[index].size(), port.bytes())) {
        throw error("input {} of the stream has {} bytes, not {}", index, port.bytes(), inputs[index].size());
      }
      memory[port.region].write(port.offset, inputs[index].text(), fmt::format("input {}", index));
    }
  }

  [[nodiscard]] std::vector<Bytes> read_outputs(npu::Memory& memory) const {
    const auto at_end = [&] {
      return steps_.empty() ? "with no operation"
                            : "after " + describe_step(steps_.back().index, steps_.back().command) + ", the last";
    };
    std::vector<Bytes> outputs;
    for (const Port& port : payload.outputs) {
      const std::string_view bytes =
          blaming(at_end, [&] { return memory.read(npu::block_of(port), fmt::format("output {}", outputs.size())); });
      outputs.emplace_back(std::string(bytes));
    }
    return outputs;
  }

  Bytes constants_;
  std::vector<npu::StreamStep> steps_;
  mutable npu::KernelCache kernels_;
};

Simulator::Simulator(Payload payload, const SimulatorLimits& limits)
    : program_(std::make_shared<Program>(std::move(payload), limits)) {}

const Payload& Simulator::payload() const { return program_->payload; }

std::int64_t Simulator::fast_scratch_bytes() const { return program_->reach.fast_scratch(); }

std::vector<Bytes> Simulator::run(std::span<const Bytes> inputs) const { return program_->run(inputs); }

std::int64_t fast_scratch_bytes(const Payload& payload) {
  npu::ScratchReach reach(payload);
  for_each_step(payload, [&](const npu::StreamStep& step) {
    for (const npu::Block& block : npu::demands_of(step.operation).blocks) reach.add(block);
  });
  return reach.fast_scratch();
}

}  // namespace rewrite::ethos_u
