#include "backends/ethos_u/executor.hpp"

#include <range/v3/view/zip.hpp>

#include "backends/ethos_u/simulator/simulator.hpp"

namespace rewrite {
namespace {

template <typename Action>
auto in_general_terms(const Action& action) try {
  return action();
} catch (const ethos_u::UnknownCommand& unknown) {
  throw NotModelled(unknown.diagnostics());
}

std::vector<Tensor> call(const ethos_u::Simulator& simulator, std::span<const Tensor> inputs,
                         std::span<const Type> types) {
  std::vector<Bytes> arguments;
  for (const Tensor& input : inputs) arguments.push_back(input.bytes());
  const std::vector<Bytes> outputs = simulator.run(arguments);
  if (outputs.size() != types.size())
    throw error("the stream has {} outputs, but its call expects {}", outputs.size(), types.size());
  std::vector<Tensor> results;
  for (const auto& [type, bytes] : ranges::views::zip(types, outputs)) results.emplace_back(type, bytes);
  return results;
}

}  // namespace

Executor stream_executor(const Bytes& payload) {
  return [simulator = in_general_terms([&] { return ethos_u::Simulator(payload); })](std::span<const Tensor> inputs,
                                                                                     std::span<const Type> types) {
    return in_general_terms([&] { return call(simulator, inputs, types); });
  };
}

}  // namespace rewrite
