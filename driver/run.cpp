#include "driver/run.hpp"

#include <algorithm>

#include <range/v3/view/zip.hpp>

#include "backends/table.hpp"
#include "driver/workspace.hpp"
#include "ir/eval/flow.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "passes/ports.hpp"
#include "serialize/npy/bind.hpp"
#include "serialize/onnx/onnx.hpp"

namespace rewrite {
namespace {

/// Samples without elements take no room, so a tiny file could ask for any number of calls.
constexpr std::int64_t kMostSamples = 1 << 24;

/// An ONNX model has no example inputs, so the sizes that it leaves open come from those that it is run on.
/// A pipe can be read only once, so the request keeps what is read here.
RunRequest with_sizes_of_inputs(RunRequest request) {
  Source& model = request.program.file;
  model.contents = contents_of(model);
  if (!is_onnx(*model.contents)) return request;
  std::map<std::string, Shape> shapes;
  for (const Tensor& input : request.inputs) shapes.emplace(fmt::format("arr_{}", shapes.size()), input.shape());
  if (std::optional<Source>& data = request.input_file; data && shapes.empty()) {
    data->contents = contents_of(*data);
    for (const NpyArray& array : read_raw_arrays(*data->contents, data->path)) shapes[array.name] = array.shape;
  }
  request.program.sizes.merge(about_file(model.path, [&] { return onnx_sizes_in(*model.contents, shapes); }));
  return request;
}

/// A tensor for each of the graph's inputs, state included.
std::vector<Tensor> arguments_for(const Loaded& loaded, const RunRequest& request, const Workspace& workspace) {
  const Graph& graph = loaded.program.main;
  const std::string& path = request.program.file.path;
  if (request.inputs.empty() && request.input_file)
    return bind_inputs(graph, contents_of(*request.input_file), request.input_file->path);
  if (request.inputs.empty() && loaded.samples) {
    std::vector<Tensor> samples = loaded.samples();
    workspace.warn(Diagnostic::warning("running on the model's example inputs", "give others with --input X.npz"));
    return samples;
  }
  std::vector<Tensor> arguments;
  auto given = request.inputs.begin();
  for (const Input& input : graph.inputs()) {
    if (!input.state && given == request.inputs.end())
      throw error("input `{}` has no value", input.name).in(path).with_help("give the inputs with --input X.npz");
    arguments.push_back(input.state ? input.state : *given++);
  }
  if (given != request.inputs.end())
    throw error("it takes {} inputs, but is given {}", given - request.inputs.begin(), request.inputs.size()).in(path);
  return arguments;
}

/// A delegate is evaluated from its graph if it has one, and otherwise its payload is executed.
std::vector<Executor> executors_for(const Loaded& loaded, const std::string& path) {
  std::vector<Executor> executors;
  executors.reserve(loaded.program.delegates.size());
  for (const Delegate& delegate : loaded.program.delegates) executors.push_back(executor_of(delegate.graph));
  for (const std::size_t index : loaded.opaque_delegates) {
    const std::string place = fmt::format("{}, delegate {}", path, index);
    const Bytes& payload = loaded.program.delegates[index].payload;
    const Executor executor = about_file(place, [&] {
      return from_any_backend([&](const Backend& backend) { return backend.executor(payload, loaded.named_data); });
    });
    if (!executor)
      throw Error(describe_opaque(loaded.program, index))
          .in(path)
          .with_help("compile with --artifacts DIR, and give that option here too");
    executors[index] = [executor, place](std::span<const Tensor> inputs, std::span<const Type> types) {
      return about_file(place, [&] { return executor(inputs, types); });
    };
  }
  return executors;
}

/// How many samples the arguments hold along a leading axis; nothing if they are those of one call.
std::optional<std::int64_t> samples_in(const Graph& graph, std::span<const Tensor> arguments) {
  const auto has_axis = [&](const Input& input, const Tensor& tensor) {
    return tensor.type().rank() == graph.type(input.value).rank() + 1;
  };
  std::optional<std::int64_t> count;
  for (const auto& [input, tensor] : ranges::views::zip(graph.inputs(), arguments)) {
    if (!count && has_axis(input, tensor)) count = tensor.type().dim(0);
  }
  for (const auto& [input, tensor] : ranges::views::zip(graph.inputs(), arguments)) {
    if (count && !input.state && (!has_axis(input, tensor) || tensor.type().dim(0) != *count))
      throw error("one input has {} samples along its first axis, but `{}` is {}", *count, input.name,
                  to_string(tensor.type()));
  }
  if (count > kMostSamples) throw error("{} samples are past the limit of {}", *count, kMostSamples);
  return count;
}

void put_state(const Graph& graph, const std::vector<NamedTensor>& state, std::vector<Tensor>& arguments) {
  for (auto&& [input, argument] : ranges::views::zip(graph.inputs(), arguments)) {
    const auto given = std::ranges::find(state, input.name, &NamedTensor::name);
    if (!input.state || given == state.end()) continue;
    if (given->tensor.type() != input.state.type()) {
      throw error("its state `{}` is {}, but is given as {}", input.name, to_string(input.state.type()),
                  to_string(given->tensor.type()))
          .with_help("give the state that a call of this very program has left");
    }
    argument = given->tensor;
  }
}

std::vector<NamedTensor> state_after(const Graph& graph, std::vector<Tensor> arguments,
                                     const std::vector<Tensor>& results, std::vector<NamedTensor> state) {
  for (const auto& [output, result] : ranges::views::zip(graph.outputs(), results)) {
    if (output.updates) arguments[*output.updates] = result;
  }
  for (const auto& [input, contents] : ranges::views::zip(graph.inputs(), arguments)) {
    if (!input.state) continue;
    const auto known = std::ranges::find(state, input.name, &NamedTensor::name);
    (known != state.end() ? *known : state.emplace_back()) = {input.name, contents};
  }
  return state;
}

/// One result for each of the graph's outputs, with the samples' axis; an update is the last call's. Each call gets the
/// state that the one before it left.
std::vector<Tensor> call_in_turn(const Graph& graph, std::span<const Tensor> samples, std::int64_t count,
                                 std::span<const Executor> executors, const ProgressListener& listener) {
  std::vector<Tensor> stacks;
  for (const Output& output : graph.outputs()) {
    const Type type = graph.type(graph.value_of(output));
    Shape shape = type.shape();
    shape.insert(shape.begin(), count);
    stacks.push_back(output.updates ? samples[*output.updates] : Tensor::allocate(type.with_shape(shape)));
  }
  std::vector<Tensor> arguments(samples.begin(), samples.end());
  Progress progress(listener, "running", static_cast<std::size_t>(count));
  for (std::int64_t index = 0; index < count; ++index, progress.step()) {
    for (auto&& [input, all, argument] : ranges::views::zip(graph.inputs(), samples, arguments)) {
      if (!input.state) argument = row_of(all, index);
    }
    const std::vector<Tensor> results = evaluate_calling(graph, arguments, executors);
    for (auto&& [output, result, stack] : ranges::views::zip(graph.outputs(), results, stacks)) {
      if (output.updates) {
        stack = arguments[*output.updates] = result;
      } else {
        std::ranges::copy(result.bytes().span(),
                          stack.mutable_data<std::byte>().begin() + (index * result.type().bytes()));
      }
    }
  }
  return stacks;
}

}  // namespace

RunResult run(const RunRequest& original) {
  const RunRequest request = with_sizes_of_inputs(original);
  const LoadRequest& file = request.program;
  const std::string& path = file.file.path;
  Workspace workspace(file.rules, file.target, file.listener);
  Loaded loaded = workspace.load(file);
  const std::vector<Executor> executors = executors_for(loaded, path);
  if (file.artifacts) workspace.note("this simulates the delegates from their graphs; the vendor's code is not run");
  if (loaded.program.delegates.empty()) loaded.program.main = workspace.functional_graph(loaded, path);

  const Graph& main = loaded.program.main;
  std::vector<Tensor> arguments = arguments_for(loaded, request, workspace);
  about_file(path, [&] { put_state(main, request.state, arguments); });
  const std::optional<std::int64_t> samples =
      about_file(request.input_file ? request.input_file->path : path, [&] { return samples_in(main, arguments); });
  RunResult result;
  std::vector<Tensor> results;
  about_file(path, [&] {
    // An executor checks its own call.
    verify_interfaces(loaded.program, loaded.opaque_delegates);
    Stopwatch stopwatch;
    do {
      results = samples ? call_in_turn(main, arguments, *samples, executors, file.listener.progress)
                        : evaluate_calling(main, arguments, executors);
      if (request.timed_runs > 0) result.times.push_back(stopwatch.lap());
    } while (std::ssize(result.times) < request.timed_runs);
  });
  for (const auto& [output, tensor] : ranges::views::zip(main.outputs(), results)) {
    if (!output.updates) result.outputs.push_back(tensor);
  }
  result.names = names_of_outputs(main, loaded.notes.output_names);
  result.state = state_after(main, arguments, results, request.state);
  return result;
}

void save_by_name(const RunResult& result, const std::string& path) {
  std::vector<NamedTensor> named;
  for (const auto& [name, tensor] : ranges::views::zip(result.names, result.outputs)) named.push_back({name, tensor});
  write_file(path, {write_npz(named)});
}

std::vector<NamedTensor> load_state(const std::string& path) {
  return path_exists(path) ? read_arrays(read_file(path), path) : std::vector<NamedTensor>();
}

void save_state(const std::vector<NamedTensor>& state, const std::string& path) {
  write_file(path, {write_npz(state)});
}

std::vector<std::string> inputs_of(const RunRequest& request) {
  std::vector<std::string> paths = inputs_of(request.program);
  if (request.input_file && !request.input_file->contents) paths.push_back(request.input_file->path);
  return paths;
}

}  // namespace rewrite
