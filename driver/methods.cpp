#include "driver/methods.hpp"

#include <algorithm>
#include <cctype>

#include <range/v3/view/zip.hpp>

#include "driver/pass_options.hpp"
#include "ir/support/words.hpp"
#include "passes/calls.hpp"
#include "patterns/tools/test_inputs.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kLongestMethodName = 100;

/// A method before it is read for good.
struct Reading {
  std::string name;
  Source file;
  ReadOptions options;
  std::optional<Loaded> loaded;  ///< if it has been read with these options
};

bool fits_in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// Names become those of folders and of functions in C.
void check_names(const std::vector<Reading>& readings) {
  if (readings.size() > kMaxMethods) throw UsageError(fmt::format("a program has at most {} methods", kMaxMethods));
  std::set<std::string_view> names;
  for (const Reading& each : readings) {
    if (each.name.empty() || each.name.size() > kLongestMethodName || !std::ranges::all_of(each.name, fits_in_name)) {
      throw UsageError(fmt::format("`{}` can't name a method: use up to {} letters, digits and underscores", each.name,
                                   kLongestMethodName));
    }
    if (!names.insert(each.name).second) throw UsageError(fmt::format("two methods are named `{}`", each.name));
  }
}

/// Each at the first of its sizes. A file with several methods gives them all, unless the request names it.
std::vector<Reading> read_models(const Request& request, Workspace& workspace) {
  ReadOptions options;
  for (const auto& [name, values] : request.sizes) {
    if (values.empty()) throw UsageError(fmt::format("the size `{}` has no value", name));
    options.sizes[name] = values.front();
  }
  std::vector<Reading> readings;
  readings.reserve(request.methods.size());
  for (const auto& [name, file] : request.methods) readings.push_back({name, file, options});
  if (readings.empty()) readings.push_back({std::string(kForward), request.model, options});
  check_names(readings);
  for (Reading& each : readings) each.loaded = workspace.load(each.file, each.options);

  const std::vector<std::string> own = readings.front().loaded->notes.methods;
  if (!request.methods.empty() || own.size() < 2 || !readings.front().loaded->program.delegates.empty())
    return readings;
  readings.clear();
  for (std::string name : own) {
    options.method = name;
    std::ranges::replace_if(name, std::not_fn(fits_in_name), '_');
    readings.push_back({name, request.model, options});
  }
  check_names(readings);
  for (Reading& each : readings) each.loaded = workspace.load(each.file, each.options);
  return readings;
}

/// The first combination keeps the method's name, and the others add their values to it, as `forward_4`.
std::vector<Reading> at_all_sizes(Reading first, const Request& request) {
  const std::map<std::string, std::int64_t> own = first.loaded->notes.sizes;
  std::vector<Reading> all{{first.name, first.file, first.options}};
  for (const auto& [size, values] : request.sizes) {
    if (values.size() == 1 || !own.contains(size)) continue;
    if (all.size() * values.size() > kMaxMethods)
      throw UsageError(fmt::format("a program has at most {} methods", kMaxMethods));
    std::vector<Reading> combined;
    for (const Reading& before : all) {
      for (const std::int64_t value : values) {
        combined.push_back({fmt::format("{}_{}", before.name, value), before.file, before.options});
        combined.back().options.sizes[size] = value;
      }
    }
    all = std::move(combined);
  }
  all.front() = std::move(first);
  return all;
}

Method method_of(Reading& reading, Workspace& workspace) {
  Loaded model = reading.loaded ? *std::exchange(reading.loaded, {}) : workspace.load(reading.file, reading.options);
  Graph graph = workspace.functional_graph(model, reading.file.path);
  return {reading.name, reading.file.path, std::move(model), std::move(graph)};
}

/// Throws if two methods disagree on a piece of it.
std::set<std::string> names_of_state(const std::vector<Method>& methods) {
  std::map<std::string, std::pair<const Method*, Tensor>> holders;
  std::set<std::string> names;
  for (const Method& method : methods) {
    for (const Input& input : method.graph.inputs()) {
      if (!input.state) continue;
      names.insert(input.name);
      const auto& [first, contents] = holders.try_emplace(input.name, &method, input.state).first->second;
      if (first == &method || contents == input.state) continue;
      const Error failure =
          contents.type() == input.state.type()
              ? error("`{}` starts with other contents in `{}` than in `{}`", input.name, method.name, first->name)
              : error("`{}` is {} in `{}`, but {} in `{}`", input.name, to_string(input.state.type()), method.name,
                      to_string(contents.type()), first->name);
      throw failure.in(method.path)
          .with_help("buffers of one name are one piece of state: export both from the same state, or rename one");
    }
  }
  return names;
}

void check_data_for_methods(const Request& request, const std::vector<Method>& methods) {
  for (const auto* files : {&request.method_calibration, &request.method_validation}) {
    for (const auto& [name, file] : *files) {
      if (std::ranges::count(methods, name, &Method::name) > 0) continue;
      throw UsageError(fmt::format("{} is for the method `{}`, but the program has {}", file.path, name,
                                   joined(methods, [](const Method& each) { return each.name; })));
    }
  }
}

std::optional<Source> data_for(const Method& method, const std::map<std::string, Source>& own,
                               const std::optional<Source>& common) {
  return own.contains(method.name) ? own.at(method.name) : common;
}

/// Real data if there is any, since that is what the scales suit.
std::function<std::vector<Tensor>()> sample_for(const Method& method, bool has_data, const CompileOptions& options) {
  if (has_data) return [calibration = options.calibration] { return calibration().at(0); };
  Graph inputs;
  for (const Input& input : method.graph.inputs())
    inputs.add_input(input.name, method.graph.type(input.value), input.state);
  return [examples = method.model.samples, inputs = std::move(inputs)] {
    try {
      if (examples) return examples();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an export need not have examples
    }
    return test_inputs(inputs, 0);
  };
}

/// Gives each method the names of its outputs. A port that the options name must be in one method at least.
void assign_ports(const std::vector<Method>& methods, std::vector<CompileOptions>& options) {
  std::vector<std::string> known;
  for (auto&& [method, own] : ranges::views::zip(methods, options)) {
    if (own.ports.output_names.empty()) own.ports.output_names = method.model.notes.output_names;
    if (!own.ports.each.empty()) std::ranges::move(names_of_ports(method.graph, own.ports), std::back_inserter(known));
  }
  for (const PortChoice& choice : options.front().ports.each) {
    if (std::ranges::count(known, choice.name) > 0) continue;
    constexpr std::size_t kMostListed = 12;
    throw error("the model has no input or output `{}`", choice.name)
        .in(methods.front().path)
        .with_help(fmt::format("it has {}{}", joined(std::span(known).first(std::min(known.size(), kMostListed))),
                               known.size() > kMostListed ? ", and more" : ""));
  }
}

/// Each method is calibrated with the state that the others leave, and all keep it on the same grids.
void calibrate_together(const std::vector<Method>& methods, std::vector<CompileOptions>& options) {
  std::vector<const Graph*> graphs;
  std::vector<Samples> samples;
  for (const auto& [method, own] : ranges::views::zip(methods, options)) {
    graphs.push_back(&method.graph);
    samples.push_back(about_file(method.path, own.calibration));
  }
  samples = in_sequence(graphs, samples);
  const StateCodings grids = choose_shared_grids(graphs, samples, options.front().quantize == Scheme::A16W8);
  for (auto&& [own, sequenced] : ranges::views::zip(options, samples)) {
    own.calibration = [given = sequenced] { return given; };
    own.state = grids;
  }
}

}  // namespace

std::vector<Method> load_methods(const Request& request, Workspace& workspace) {
  std::vector<Reading> readings;
  std::map<std::string, std::int64_t> sizes;
  for (Reading& each : read_models(request, workspace)) {
    sizes.insert(each.loaded->notes.sizes.begin(), each.loaded->notes.sizes.end());
    std::ranges::move(at_all_sizes(std::move(each), request), std::back_inserter(readings));
  }
  for (const auto& [name, values] : request.sizes)
    about_file(readings.front().file.path, [&] { require_size(name, sizes); });
  check_names(readings);

  std::vector<Method> methods;
  methods.reserve(readings.size());
  for (Reading& each : readings) methods.push_back(method_of(each, workspace));
  check_data_for_methods(request, methods);
  // A method that only reads a buffer took it for a constant.
  if (const std::set<std::string> state = names_of_state(methods); !state.empty() && methods.size() > 1) {
    for (auto&& [reading, method] : ranges::views::zip(readings, methods)) {
      reading.options.state = state;
      method = method_of(reading, workspace);
    }
    (void)names_of_state(methods);
  }
  return methods;
}

std::vector<CompileOptions> options_for_each(const std::vector<Method>& methods, const Request& request,
                                             const CompileOptions& common, const Workspace& workspace) {
  std::vector<CompileOptions> all;
  for (const Method& method : methods) {
    CompileOptions& options = all.emplace_back(common);
    const std::optional<Source> data = data_for(method, request.method_calibration, request.calibration);
    options.calibration = calibration_of(data, workspace, method.model, method.graph);
    options.validation = validation_of(data_for(method, request.method_validation, request.validation), method.graph);
    options.sample = sample_for(method, data.has_value(), options);
    // A pattern that suits no method at all stays, to be refused.
    std::erase_if(options.precision.modules, [&](const ModulePrecision& choice) {
      const auto is_covered = [&](const Method& each) { return covers_any_layer(choice.pattern, each.graph); };
      return !is_covered(method) && std::ranges::any_of(methods, is_covered);
    });
  }
  assign_ports(methods, all);
  const auto is_stateful = [](const Method& method) { return has_state(method.graph); };
  if (common.quantize && std::ranges::count_if(methods, is_stateful) > 1) calibrate_together(methods, all);
  return all;
}

}  // namespace rewrite
