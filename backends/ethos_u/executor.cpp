#include "backends/ethos_u/executor.hpp"

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "backends/ethos_u/simulator/simulator.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

template <typename Action>
auto in_general_terms(const Action& action) try {
  return action();
} catch (const ethos_u::UnknownCommand& unknown) {
  throw NotModelled(unknown.diagnostics());
}

Error misfit(std::string_view side, std::size_t index, const ethos_u::Port& port, Type type) {
  return error("{} {} of the stream has {} bytes in elements of {}, but that of its call is {}", side, index,
               port.bytes(), port.element_bytes, to_string(type));
}

/// The runtime copies bytes, so shapes needn't agree. It does check the width of each input's integers.
void check_call(const ethos_u::Payload& stream, std::span<const Tensor> inputs, std::span<const Type> outputs) {
  if (stream.inputs.size() != inputs.size() || stream.outputs.size() != outputs.size()) {
    throw error("the stream has {} and {}, but its call has {} and {}", counted(stream.inputs.size(), "input"),
                counted(stream.outputs.size(), "output"), inputs.size(), outputs.size());
  }
  for (const auto& [index, port] : ranges::views::enumerate(stream.inputs)) {
    const Type type = inputs[index].type();
    if (is_float(type.dtype()))
      throw error("input {} of the call is {}, but a stream takes only integers", index, to_string(type));
    if (port.bytes() != type.bytes() || std::cmp_not_equal(port.element_bytes, byte_size(type.dtype())))
      throw misfit("input", index, port, type);
  }
  for (const auto& [index, port] : ranges::views::enumerate(stream.outputs)) {
    if (port.bytes() != outputs[index].bytes()) throw misfit("output", index, port, outputs[index]);
  }
}

std::vector<Tensor> call(const ethos_u::Simulator& simulator, std::span<const Tensor> inputs,
                         std::span<const Type> types) {
  check_call(simulator.payload(), inputs, types);
  std::vector<Bytes> arguments;
  for (const Tensor& input : inputs) arguments.push_back(input.bytes());
  const std::vector<Bytes> outputs = simulator.run(arguments);
  std::vector<Tensor> results;
  for (const auto& [type, bytes] : ranges::views::zip(types, outputs)) results.emplace_back(type, bytes);
  return results;
}

}  // namespace

ethos_u::Payload read_stream(const Bytes& payload, const NamedDataTable& data) {
  return ethos_u::read_payload(payload, [&](std::string_view key) { return data.at(key); });
}

Bytes simulate_call(const DriverCall& call, const Bytes& scratch) {
  ethos_u::Payload stream = ethos_u::read_commands(call.commands);
  stream.weights = call.constants;
  stream.scratch_bytes = static_cast<std::int64_t>(scratch.size());
  stream.inputs = stream.outputs = {{{stream.scratch_bytes, 1, 1, 1, 1, 1}, 1, ethos_u::kScratchRegion, 0}};
  const ethos_u::Simulator simulator(std::move(stream));
  if (simulator.fast_scratch_bytes() > call.fast_scratch_bytes) {
    throw error("the stream uses {} bytes of fast scratch, but is given {}", simulator.fast_scratch_bytes(),
                call.fast_scratch_bytes);
  }
  return simulator.run({&scratch, 1}).front();
}

Executor stream_executor(const Bytes& payload, const NamedDataTable& data) {
  return [simulator = in_general_terms([&] { return ethos_u::Simulator(read_stream(payload, data)); })](
             std::span<const Tensor> inputs, std::span<const Type> types) {
    return in_general_terms([&] { return call(simulator, inputs, types); });
  };
}

}  // namespace rewrite
