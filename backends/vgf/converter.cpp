#include "backends/vgf/converter.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <set>

#include "ir/support/os/file.hpp"
#include "ir/support/os/temporary_folder.hpp"
#include "vgf_generated.h"

namespace rewrite {
namespace {

constexpr VendorTool kConverter{"Arm's model converter", "ai-ml-sdk-model-converter==0.9.0"};
constexpr std::string_view kOutputName = "graph.vgf";

/// The converter exits with this for a bad graph and a bad option alike.
constexpr int kDiagnosedStatus = 255;
/// Where the file's header holds the major and the minor number of its format, a byte each.
constexpr std::size_t kFormatEntry = 8;
/// Where it holds the offset and the size of the section with the code, and of that with the interface.
constexpr std::size_t kModulesEntry = 16;
constexpr std::size_t kInterfaceEntry = 32;

[[noreturn]] void throw_converter_failure(const ProcessResult& result) {
  const std::string_view output = result.output;
  const auto line_from = [&](std::size_t start) {
    return one_line(output.substr(start, output.find('\n', start) - start));
  };
  if (result.code != kDiagnosedStatus) {
    // The installed program is a Python wrapper, which exits with minus the signal that ended the converter.
    if (const int signal = 256 - result.code; signal <= SIGTERM) kConverter.throw_killed(signal);
    throw kConverter.failed(result);
  }
  constexpr std::string_view kDiagnostic = " error: ";
  if (const std::size_t start = output.find(kDiagnostic); start != std::string_view::npos) {
    throw VendorRefusal(kConverter.name, line_from(start + kDiagnostic.size()));
  }
  if (output.find("Error creating parser") != std::string_view::npos) {
    throw error("{} rejects its options: {}", kConverter.name, line_from(0));
  }
  throw kConverter.failed(result);
}

/// Null if the file is damaged, or in a format that we don't know.
template <typename Section>
const Section* section_of(const Bytes& vgf, std::size_t header_entry) {
  std::array<std::uint64_t, 2> entry{};
  if (!vgf.text().starts_with("VGF1") || vgf.size() < header_entry + sizeof(entry)) return nullptr;
  std::memcpy(entry.data(), vgf.data() + header_entry, sizeof(entry));
  const auto [offset, size] = entry;
  if (offset > vgf.size() || size > vgf.size() - offset || size >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      offset % alignof(std::uint32_t) != 0) {
    return nullptr;
  }
  const auto* section = reinterpret_cast<const std::uint8_t*>(vgf.data() + offset);
  flatbuffers::Verifier verifier(section, size);
  return verifier.VerifyBuffer<Section>(nullptr) ? flatbuffers::GetRoot<Section>(section) : nullptr;
}

/// Adds the bindings' numbers to `seen`, and returns how many were not in it.
std::size_t count_new(const flatbuffers::Vector<flatbuffers::Offset<vgf_file::Binding>>* bindings,
                      std::set<std::uint32_t>& seen) {
  const std::size_t before = seen.size();
  for (flatbuffers::uoffset_t i = 0; i < flatbuffers::VectorLength(bindings); ++i)
    seen.insert(bindings->Get(i)->number());
  return seen.size() - before;
}

/// Release 0.11 of the converter gives an output the binding of an input or another output that it finds equal,
/// without a word.
void check_bindings(const Bytes& vgf, const Graph& graph) {
  const auto* bindings = section_of<vgf_file::Interface>(vgf, kInterfaceEntry);
  if (bindings == nullptr) {
    throw error("{} wrote a file that is damaged or in an unknown format", kConverter.name)
        .with_help(fmt::format("install a release that is known to work: `{}`", converter_install_command()));
  }
  std::set<std::uint32_t> numbers;
  const std::size_t inputs = count_new(bindings->inputs(), numbers);
  const std::size_t outputs = count_new(bindings->outputs(), numbers);
  if (inputs != graph.inputs().size() || outputs != graph.outputs().size()) {
    throw VendorRefusal(kConverter.name,
                        fmt::format("its result has {} inputs and {} outputs where the graph has {} and {}", inputs,
                                    outputs, graph.inputs().size(), graph.outputs().size()));
  }
}

bool returns_a_value_twice(const flatbuffers::Vector<std::uint32_t>& spirv) {
  constexpr std::size_t kHeaderWords = 5;
  constexpr std::uint32_t kGraphSetOutput = 4185;  // its first operand is the value
  constexpr std::uint32_t kGraphEnd = 4186;
  std::set<std::uint32_t> returned;
  // The first word of an instruction holds its length in words, above its opcode.
  for (std::size_t at = kHeaderWords; at + 1 < spirv.size(); at += std::max(spirv[at] >> 16, 1U)) {
    const std::uint32_t opcode = spirv[at] & 0xffff;
    if (opcode == kGraphEnd) returned.clear();
    if (opcode == kGraphSetOutput && !returned.insert(spirv[at + 1]).second) return true;
  }
  return false;
}

/// Release 0.9 keeps both bindings, and returns one value for them. Arm's emulation layer then writes only one.
void check_returned_values(const Bytes& vgf) {
  const auto* code = section_of<vgf_file::Modules>(vgf, kModulesEntry);
  if (code == nullptr || code->modules() == nullptr) return;
  for (const vgf_file::Module* each : *code->modules()) {
    const vgf_file::Spirv* spirv = each->code_as_Spirv();
    if (spirv != nullptr && spirv->words() != nullptr && returns_a_value_twice(*spirv->words()))
      throw VendorRefusal(kConverter.name, "its result gives two of the graph's outputs one value");
  }
}

}  // namespace

Bytes convert_to_vgf(const Bytes& tosa, const Graph& graph, const VgfOptions& options) {
  const TemporaryFolder folder;
  const std::string input = folder / "graph.tosa";
  write_file(input, std::vector{tosa});
  std::vector<std::string> command{options.program};
  command.insert(command.end(), options.extra_arguments.begin(), options.extra_arguments.end());
  command.insert(command.end(), {"-i", input, "-o", folder / kOutputName});
  const ProcessResult result = kConverter.run(command, options.timeout);
  if (result.code != 0) throw_converter_failure(result);
  if (std::ranges::count(folder.files(), kOutputName) == 0) throw kConverter.failed(result);
  Bytes vgf = read_file(folder / kOutputName);
  check_bindings(vgf, graph);
  check_returned_values(vgf);
  return vgf;
}

VgfFormat format_of(const Bytes& vgf) {
  const auto number_at = [&](std::size_t offset) { return static_cast<unsigned char>(vgf.text().at(offset)); };
  return {number_at(kFormatEntry), number_at(kFormatEntry + 1)};
}

std::string converter_install_command() { return fmt::format("pip install {}", kConverter.package); }

ToolVersion converter_version(const VgfOptions& options) { return kConverter.version(options.program); }

}  // namespace rewrite
