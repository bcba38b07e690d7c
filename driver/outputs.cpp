#include "driver/outputs.hpp"

#include <algorithm>

#include "backends/table.hpp"
#include "driver/board_formats.hpp"
#include "driver/workspace.hpp"
#include "ir/regions.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/support/words.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {
namespace {

const Delegate& only_delegate(const Compiled& compiled, const std::string& output) {
  const std::vector<Delegate>& delegates = compiled.program.delegates;
  if (delegates.size() != 1 || !compiled.host_ops.empty()) {
    throw error("this format holds one delegate and nothing else, but the model makes {} and leaves {} ops on the host",
                delegates.size(), compiled.host_ops.size())
        .in(output)
        .with_help("write a .pte, whose summary says why; --artifacts keeps the graph of each delegate");
  }
  const Graph& model = compiled.program.main;
  const Graph& delegate = delegates.front().graph;
  const bool has_state = compiled.ports.outputs.size() != model.outputs().size();
  if (!nodes_with_regions(model).empty())
    throw error("this format can't hold control flow").in(output).with_help("write a .pte");
  if (has_state || delegate.inputs().size() != model.inputs().size() ||
      delegate.outputs().size() != model.outputs().size()) {
    throw error("this format can't hold state, an unused input, or an output that is an input or is returned twice")
        .in(output)
        .with_help("write a .pte");
  }
  return delegates.front();
}

}  // namespace

void check_file_names(const Request& request) {
  const bool is_for_board = board_format_of(request.output) != nullptr;
  for (const auto& [is_refused, option] :
       {std::pair{request.budget.sram && !is_for_board, "sram"},
        std::pair{request.budget.flash && !is_for_board, "flash"},
        std::pair{request.header && extension_of(request.output) != ".pte", "header"}}) {
    if (is_refused) throw UsageError(fmt::format("--{} needs a .pte as the output", option));
  }
  if (request.header && !is_among(extension_of(*request.header), {".h", ".hpp"}))
    throw UsageError("the header must end in .h or .hpp");
  const std::vector<std::string> inputs = inputs_of(request);
  refuse_to_overwrite(inputs, request.output);
  for (const std::string& report : request.reports) {
    if (!is_among(extension_of(report), {".json", ".html"})) throw UsageError("the report must end in .json or .html");
    refuse_to_overwrite(inputs, report);
  }
}

bool holds_whole_program(const std::string& output) {
  return board_format_of(output) != nullptr || is_among(extension_of(output), {".rwb", ".rir"});
}

void check_output_format(const std::string& output, const Target& target) {
  const std::string extension = extension_of(output);
  if (const BoardFormat* format = board_format_of(output); format != nullptr && format->calls_driver &&
                                                           target.vocabulary != TargetVocabulary::Host &&
                                                           !backend_for(target).about.has_driver) {
    throw UsageError(fmt::format(
        "the payloads of {} need ExecuTorch to load them, so write a .pte; a {} file is for an Ethos-U or the host",
        target.name, extension));
  }
  if (holds_whole_program(output)) return;
  std::vector<std::string_view> known;
  for (const BoardFormat& format : board_formats()) known.push_back(format.extension);
  known.insert(known.end(), {".rwb", ".rir", ".tosa"});
  for (const Backend* backend : all_backends()) {
    if (!backend->about.extension.empty()) known.push_back(backend->about.extension);
  }
  if (std::ranges::count(known, extension) == 0)
    throw UsageError(
        fmt::format("the output must end in {} or {}", joined(std::span(known).first(known.size() - 1)), known.back()));
  if (extension == ".tosa" ? target.vocabulary != TargetVocabulary::Tosa
                           : extension != backend_for(target).about.extension)
    throw UsageError(fmt::format("{} makes no {} file", target.name, extension));
}

std::vector<Bytes> plain_output(const std::string& path, const Compiled& compiled, const PayloadMaker& payloads) {
  if (std::optional<std::vector<Bytes>> parts = in_own_format(path, compiled.program)) return std::move(*parts);
  const Delegate& delegate = only_delegate(compiled, path);
  if (extension_of(path) != ".tosa") return {delegate.payload};
  return {payloads.backend().about.format == Backend::GraphFormat::Tosa ? payloads.of(delegate).graph
                                                                        : write_tosa(delegate.graph)};
}

}  // namespace rewrite
