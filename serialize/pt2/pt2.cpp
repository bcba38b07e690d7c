#include "serialize/pt2/pt2.hpp"

#include <algorithm>
#include <unordered_map>

#include <range/v3/view/zip.hpp>

#include "ir/eval/fold.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/program.hpp"
#include "serialize/pt2/builder.hpp"
#include "serialize/pt2/listing.hpp"
#include "serialize/pt2/output_names.hpp"
#include "serialize/pt2/package.hpp"
#include "serialize/pt2/sizes.hpp"
#include "serialize/within.hpp"

namespace rewrite {
namespace {

using pt2::Listing;
using pt2::SavedTensors;

pt2::StoredTensor stored_weight(pt2::Package& package, const Listing::Value& weight, std::uint64_t room) {
  pt2::StoredTensor stored = package.weight(weight.weight, weight.attributes);
  if (stored.meta.type != weight.meta.type) {
    throw error("it is stored as {}, but the graph takes {}", to_string(stored.meta.type), to_string(weight.meta.type));
  }
  // A stride of 0, or many views of one storage, could make a small file fill all memory.
  if (std::cmp_greater(stored.meta.type.bytes(), room)) {
    throw error("{} takes the weights past the limit for a file of this size", to_string(stored.meta.type))
        .with_help("expand the tensor in forward(), or store it with contiguous()");
  }
  return stored;
}

class GraphBuilder {
 public:
  GraphBuilder(const Listing& listing, pt2::Package& package, std::uint64_t weight_limit)
      : listing_(listing), package_(package), room_for_weights_(weight_limit) {}

  ExportedModel build() && {
    for (const auto& [name, value] : listing_.inputs) add_input(name, value, {});
    for (const auto& [name, value] : listing_.weights) {
      if (listing_.values[value.index].used) add_weight(name, value);
    }
    for (const Listing::Step& step : listing_.steps) steps_.add(step);
    graph().set_provenance({});
    for (const auto& [value, updates] : listing_.results) {
      if (updates && !input_positions_[updates]) throw error("the export is damaged: an output updates no input");
      graph().add_output(steps_.value_of(value), updates ? input_positions_[updates] : std::nullopt);
    }
    Program program{std::move(graph())};
    verify_interfaces(program);
    graph() = std::move(program.main);
    return std::move(model_);
  }

 private:
  Graph& graph() { return model_.graph; }
  [[nodiscard]] Type type(ValueId listed) const { return listing_.values[listed.index].meta.type; }

  void add_input(std::string_view name, ValueId listed, Tensor state) {
    input_positions_[listed] = graph().inputs().size();
    steps_.define(listed, graph().add_input(std::string(name), type(listed), std::move(state)));
  }

  void add_weight(std::string_view name, ValueId listed) try {
    const pt2::StoredTensor stored = stored_weight(package_, listing_.values[listed.index], room_for_weights_);
    room_for_weights_ -= stored.meta.type.bytes();

    const bool written = listing_.values[listed.index].written;
    if (stored.meta.type.size() > 0) claim_storage(stored.storage, name, written);
    if (!listing_.values[listed.index].attributes.empty()) {
      if (written) throw error("it is a tensor subclass, and the model writes to it");
      steps_.define(listed, graph().add_constant(stored.load()));
    } else if (written) {
      add_input(name, listed, stored.load());
    } else {
      steps_.define(listed, graph().add_constant(model_.weights.emplace_back(name, stored.load()).second));
    }
  } catch (const Error& failure) {
    throw within(fmt::format("the weight `{}`", name), failure);
  }

  /// State gets memory of its own, so a write to it would not show in a weight that shared its storage.
  void claim_storage(const Bytes& storage, std::string_view name, bool written) {
    const auto [first, is_new] = storage_users_.try_emplace(storage.data(), name, written);
    const auto [other, other_written] = first->second;
    if (is_new || (!written && !other_written)) return;
    throw error("it shares its memory with `{}`, and the model writes to that memory", other)
        .with_help("give each its own with clone(), or take the view in forward()");
  }

  const Listing& listing_;
  pt2::Package& package_;
  std::uint64_t room_for_weights_;
  ExportedModel model_;
  pt2::StepBuilder steps_{listing_, model_.graph, model_.layouts};
  IdMap<ValueId, std::optional<std::size_t>> input_positions_;
  std::unordered_map<const std::byte*, std::pair<std::string_view, bool>> storage_users_;
};

std::size_t count_user_inputs(const Graph& graph) {
  return std::ranges::count_if(graph.inputs(), [](const Input& input) { return !input.state; });
}

/// One for each of the user's inputs.
std::vector<SavedTensors::Handle> sample_handles(const SavedTensors& saved, const Graph& graph) {
  std::vector<SavedTensors::Handle> handles = saved.flattened();
  if (const std::size_t inputs = count_user_inputs(graph); handles.size() != inputs) {
    throw error("they hold {} tensors, but the model takes {}", handles.size(), inputs);
  }
  return handles;
}

/// Given one tensor for two arguments, PyTorch records `a - b` as `b - b`. Only the example inputs show it.
std::vector<Diagnostic> warn_of_repeated_samples(const ExportedModel& model) {
  const std::vector<Input>& inputs = model.graph.inputs();
  const auto is_used = [&](const Input& input) { return model.graph.is_used(input.value); };
  if (std::ranges::all_of(inputs, is_used)) return {};
  std::vector<SavedTensors::Handle> handles;
  try {
    handles = sample_handles(SavedTensors(model.samples), model.graph);
  } catch (const Error&) {
    return {};  // a model needs no example inputs
  }
  std::unordered_map<SavedTensors::Handle, std::string_view> used_inputs;
  for (const auto& [input, handle] : ranges::views::zip(inputs, handles)) {
    if (is_used(input)) used_inputs.emplace(handle, input.name);
  }
  std::vector<Diagnostic> warnings;
  for (const auto& [input, handle] : ranges::views::zip(inputs, handles)) {
    if (is_used(input) || !used_inputs.contains(handle)) continue;
    warnings.push_back(Diagnostic::warning(
        fmt::format("`{0}` and `{1}` were one tensor in the example inputs, so the export reads `{1}` for both",
                    input.name, used_inputs.at(handle)),
        "export the model with a separate tensor for each input"));
    warnings.back().place = model.file_name;
  }
  return warnings;
}

/// Even in eval mode, PyTorch lets the range of such a fake quantizer follow each input.
void warn_of_live_observers(ExportedModel& model) {
  const Graph& graph = model.graph;
  for (NodeId node{0}; node < graph.next_node(); ++node.index) {
    if (!graph.is_live(node) || !graph.op(node).find_param("observer_on")) continue;
    const Attr flag = graph.argument(node, "observer_on");
    if (!flag.is_value() || !is_splat(graph, flag.value()) || first_element(graph, flag.value()).real() == 0) continue;
    model.notes.warnings.push_back(Diagnostic::warning(
        "the observers of the model's fake quantizers are still on; their ranges are frozen as they were saved",
        "call model.apply(disable_observer) before exporting it, so that PyTorch gives the same results"));
    model.notes.warnings.back().place = model.file_name;
    return;
  }
}

std::vector<Tensor> load_samples(const ExportedModel& model) {
  std::vector<Tensor> tensors;
  if (count_user_inputs(model.graph) > 0) {
    if (model.samples.empty()) throw error("the archive has none");
    SavedTensors saved(model.samples);
    for (const SavedTensors::Handle handle : sample_handles(saved, model.graph)) {
      const pt2::StoredTensor stored = saved.tensor(handle);
      const Input& input = model.graph.inputs()[tensors.size()];
      const Type type = model.graph.type(input.value);
      Shape in_example = type.shape();
      for (int axis = 0; axis < std::min(type.rank(), stored.meta.type.rank()); ++axis) {
        if (is_symbolic(model.notes, input, axis)) in_example[axis] = stored.meta.type.dim(axis);
      }
      if (stored.meta.type != type.with_shape(in_example)) {
        throw error("`{}` is {}, but the model takes {}", input.name, to_string(stored.meta.type), to_string(type));
      }
      if (std::cmp_greater(stored.meta.type.bytes(), expansion_limit(stored.storage.size()))) {
        throw error("`{}` expands past the limit for a file of this size", input.name);
      }
      tensors.push_back(cut_or_repeated(stored.load(), type.shape()));
    }
  }
  for (const Input& input : model.graph.inputs()) {
    if (input.state) tensors.push_back(input.state);
  }
  return tensors;
}

}  // namespace

ExportedModel read_pt2(const Bytes& file, const std::string& file_name, OpTable& ops, const ReadOptions& options) try {
  pt2::Package package(file);
  const std::uint64_t limit = expansion_limit(file.size());
  ModelNotes notes;
  const pt2::Symbols symbols = pt2::choose_sizes(package.program(), options, file_name, notes);
  const auto load_weight = [&](const Listing::Value& weight) { return stored_weight(package, weight, limit).load(); };
  const Listing listing = pt2::list_program(package.program(), ops, {symbols, options.state, load_weight});
  ExportedModel model = GraphBuilder(listing, package, limit).build();
  model.notes = std::move(notes);
  model.is_resized = !symbols.is_at_example();
  model.samples = package.samples();
  model.file = file;
  model.notes.output_names = pt2::returned_names(package.program()["graph_module"]);
  // A returned number may have become a tensor, and then the names would be out of step.
  const auto is_returned = [](const Output& output) { return !output.updates; };
  if (std::ranges::count_if(model.graph.outputs(), is_returned) != std::ssize(model.notes.output_names))
    model.notes.output_names.clear();
  model.file_name = file_name;
  std::ranges::move(warn_of_repeated_samples(model), std::back_inserter(model.notes.warnings));
  warn_of_live_observers(model);
  return model;
} catch (const Error& failure) {
  throw failure.in(file_name);
}

bool is_symbolic(const ModelNotes& notes, const Input& input, int axis) {
  return notes.sizes.contains(fmt::format("{}.{}", input.name, axis));
}

Tensor cut_or_repeated(Tensor tensor, const Shape& shape) {
  for (int axis = 0; axis < tensor.type().rank(); ++axis) {
    const std::int64_t size = tensor.type().dim(axis);
    if (size == shape[axis]) continue;
    if (size == 0) throw error("{} has nothing to repeat", to_string(tensor.type()));
    Tensor positions = Tensor::allocate(Type(DType::I64, {shape[axis]}));
    std::ranges::generate(positions.mutable_data<std::int64_t>(),
                          [size, next = std::int64_t{0}]() mutable { return next++ % size; });
    tensor = take(tensor, positions, axis);
  }
  return tensor;
}

std::vector<Tensor> read_samples(const ExportedModel& model) try {
  return load_samples(model);
} catch (const Error& failure) {
  throw within("cannot read the example inputs", failure)
      .in(model.file_name)
      .with_help("pass the data in an .npz file");
}

}  // namespace rewrite
