#include "serialize/pt2/pt2.hpp"

#include <algorithm>
#include <unordered_map>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/transform.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/program.hpp"
#include "serialize/pt2/listing.hpp"
#include "serialize/pt2/package.hpp"
#include "serialize/within.hpp"

namespace rewrite {
namespace {

using pt2::Listing;
using pt2::SavedTensors;

class GraphBuilder {
 public:
  GraphBuilder(const Listing& listing, pt2::Package& package, std::uint64_t weight_limit)
      : listing_(listing), package_(package), room_for_weights_(weight_limit) {}

  ExportedModel build() && {
    for (const auto& [name, value] : listing_.inputs) add_input(name, value, {});
    for (const auto& [name, value] : listing_.weights) {
      if (listing_.values[value.index].used) add_weight(name, value);
    }
    for (const Listing::Step& step : listing_.steps) add_step(step);
    graph().set_provenance({});
    for (const auto& [value, updates] : listing_.results) {
      if (updates && !input_positions_[updates]) throw error("the export is damaged: an output updates no input");
      graph().add_output(added_[value], updates ? input_positions_[updates] : std::nullopt);
    }
    Program program{std::move(graph())};
    verify_interfaces(program);
    graph() = std::move(program.main);
    return std::move(model_);
  }

 private:
  Graph& graph() { return model_.graph; }
  [[nodiscard]] Type type(ValueId listed) const { return listing_.values[listed.index].meta.type; }

  void define(ValueId listed, ValueId value) {
    added_[listed] = value;
    model_.strides[value] = listing_.values[listed.index].meta.strides;
    model_.storage_offsets[value] = listing_.values[listed.index].meta.offset;
  }

  void add_input(std::string_view name, ValueId listed, Tensor state) {
    input_positions_[listed] = graph().inputs().size();
    define(listed, graph().add_input(std::string(name), type(listed), std::move(state)));
  }

  void add_weight(std::string_view name, ValueId listed) try {
    const pt2::StoredTensor stored = package_.weight(name);
    if (stored.meta.type != type(listed)) {
      throw error("it is stored as {}, but the graph takes {}", to_string(stored.meta.type), to_string(type(listed)));
    }
    // A stride of 0, or many views of one storage, could make a small file fill all memory.
    if (std::cmp_greater(stored.meta.type.bytes(), room_for_weights_)) {
      throw error("{} takes the weights past the limit for a file of this size", to_string(stored.meta.type))
          .with_help("expand the tensor in forward(), or store it with contiguous()");
    }
    room_for_weights_ -= stored.meta.type.bytes();

    const bool written = listing_.values[listed.index].written;
    if (stored.meta.type.size() > 0) claim_storage(stored.storage, name, written);
    if (written) {
      add_input(name, listed, stored.load());
    } else {
      define(listed, graph().add_constant(model_.weights.emplace_back(name, stored.load()).second));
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

  void add_step(const Listing::Step& step) try {
    std::vector<Attr> arguments = step.arguments;
    for (Attr& argument : arguments) argument = argument.map_values([&](ValueId listed) { return added_[listed]; });
    const auto types =
        step.results | ranges::views::transform([&](ValueId each) { return type(each); }) | ranges::to_vector;
    graph().set_provenance(graph().add_origin(step.origin));
    const auto is_open = [&](ValueId each) { return listing_.values[each.index].sized_by_data; };
    const NodeId node = std::ranges::any_of(step.results, is_open) ? add_by_definition(step, std::move(arguments))
                                                                   : graph().add(*step.op, std::move(arguments), types);
    for (const auto& [i, listed] : ranges::views::enumerate(step.results)) define(listed, graph().result(node, i));
  } catch (const Error& failure) {
    throw within(to_string(step.origin), failure);
  }

  /// The definition knows the sizes that follow from constants. It doesn't know the strides, which a write needs.
  NodeId add_by_definition(const Listing::Step& step, std::vector<Attr> arguments) {
    const auto is_written = [&](ValueId each) {
      return listing_.values[listing_.values[each.index].base.index].written;
    };
    if (!step.op->expand || std::ranges::any_of(step.results, is_written)) throw pt2::sized_by_data_error();
    const NodeId node = graph().add(*step.op, std::move(arguments));
    if (graph().results(node).size() != step.results.size()) throw pt2::sized_by_data_error();
    return node;
  }

  const Listing& listing_;
  pt2::Package& package_;
  std::uint64_t room_for_weights_;
  ExportedModel model_;
  IdMap<ValueId, ValueId> added_;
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

std::vector<Tensor> load_samples(const ExportedModel& model) {
  std::vector<Tensor> tensors;
  if (count_user_inputs(model.graph) > 0) {
    if (model.samples.empty()) throw error("the archive has none");
    SavedTensors saved(model.samples);
    for (const SavedTensors::Handle handle : sample_handles(saved, model.graph)) {
      const pt2::StoredTensor stored = saved.tensor(handle);
      const Input& input = model.graph.inputs()[tensors.size()];
      if (const Type type = model.graph.type(input.value); stored.meta.type != type) {
        throw error("`{}` is {}, but the model takes {}", input.name, to_string(stored.meta.type), to_string(type));
      }
      if (std::cmp_greater(stored.meta.type.bytes(), expansion_limit(stored.storage.size()))) {
        throw error("`{}` expands past the limit for a file of this size", input.name);
      }
      tensors.push_back(stored.load());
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
  Listing listing = pt2::list_program(package.program(), ops);
  for (const auto& [name, value] : listing.weights) {
    if (options.state.contains(std::string(name))) listing.values[value.index].written = true;
  }
  ExportedModel model = GraphBuilder(listing, package, expansion_limit(file.size())).build();
  model.samples = package.samples();
  model.file = file;
  model.file_name = file_name;
  model.notes.warnings = warn_of_repeated_samples(model);
  return model;
} catch (const Error& failure) {
  throw failure.in(file_name);
}

std::vector<Tensor> read_samples(const ExportedModel& model) try {
  return load_samples(model);
} catch (const Error& failure) {
  throw within("cannot read the example inputs", failure)
      .in(model.file_name)
      .with_help("pass the data in an .npz file");
}

}  // namespace rewrite
