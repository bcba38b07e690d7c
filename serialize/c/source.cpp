#include <algorithm>
#include <map>
#include <unordered_map>

#include "ir/support/checked.hpp"
#include "ir/support/words.hpp"
#include "serialize/c/names.hpp"
#include "serialize/c/scalar.hpp"
#include "serialize/c/spelling.hpp"

namespace rewrite::c {
namespace {

/// Names of our own have no underscore, or only capitals, so none is among those that start with the user's prefix.
constexpr std::string_view kSource = R"(/* Written by rewrite. Compile it as C99 or later, without -ffast-math. */
#include "{file}.h"

#include <math.h>
#include <string.h>

#if {NAME}_C_VERSION != 1
#error "the header is from another release of rewrite"
#endif

/* Define these to choose the sections of what the NPU reads, and of the constants that the host reads. */
#ifndef {NAME}_PROGRAM_ATTRIBUTES
#define {NAME}_PROGRAM_ATTRIBUTES
#endif
#ifndef {NAME}_CONSTANT_ATTRIBUTES
#define {NAME}_CONSTANT_ATTRIBUTES
#endif

/* Loops that use the same memory for different types must stay apart. */
#if defined(__GNUC__) || defined(__ICCARM__)
#define NOT_INLINED __attribute__((noinline))
#else
#define NOT_INLINED
#endif

#define ARENA(offset) ((void *)((uint8_t *)memory->arena + (offset)))
#define STATE(offset) ((void *)((uint8_t *)memory->state + (offset)))
#define IS_MISPLACED(region) (memory->region == NULL || (uintptr_t)memory->region % {NAME}_ALIGNMENT != 0)
#define TRY(call) do {{ const int failure = (call); if (failure != {NAME}_OK) return failure; }} while (0)

enum {{ badIndex = {NAME}_BAD_INDEX, zeroDivisor = {NAME}_ZERO_DIVISOR }};
{code}
#ifdef {NAME}_SELF_TEST
{test}
#endif
)";

/// Generous sizes in Thumb-2, at -O2 or -Os: of the call of the driver, and of each line and argument of the rest.
constexpr std::int64_t kBytesOfDriverCall = 256;
constexpr std::int64_t kBytesOfLine = 20;
constexpr std::int64_t kBytesOfArgument = 8;
constexpr std::int64_t kBytesOfDelegate = 24;

std::int64_t lines_in(std::string_view text) { return std::ranges::count(text, '\n'); }

/// The NPU is little-endian, and so is each processor that it is sold with.
Tensor as_words(const Bytes& bytes) {
  std::string padded(bytes.text());
  padded.resize(aligned(std::max<std::size_t>(padded.size(), 1), DriverCall::kAlignment));
  const Type type(DType::I32, {std::ssize(padded) / 4});
  return {type, Bytes(std::move(padded))};
}

class SourceWriter {
 public:
  explicit SourceWriter(const Contents& contents) : contents_(contents), names_(contents) {}

  Source run() && {
    std::string functions = reset_function();
    for (std::size_t i = 0; i < contents_.methods.size(); ++i) functions += method_function(i);
    const std::string helpers = functions_called_by(nests_);
    source_.code_bytes += kBytesOfLine * (lines_in(helpers) + lines_in(nests_) + lines_in(functions));
    if (delegate_count_ > 0) source_.code_bytes += kBytesOfDriverCall;
    const std::string driver = delegate_count_ > 0 ? ethos_u_calls(names_, contents_.fast_scratch_bytes > 0) : "";
    const std::string test = self_test(contents_, names_);
    source_.text = fmt::format(kSource, fmt::arg("file", contents_.name), fmt::arg("NAME", names_.macro),
                               fmt::arg("code", driver + data_ + helpers + nests_ + functions),
                               fmt::arg("test", functions_called_by(test, helpers) + test));
    return std::move(source_);
  }

 private:
  struct Array {
    Tensor contents;
    bool is_for_npu;
    std::string name;
  };

  /// Equal arrays are stored once.
  std::string array(const Tensor& tensor, bool is_for_npu = false) {
    const Tensor flat = tensor.reshaped({tensor.size()});
    std::vector<Array>& alike = arrays_[flat.bytes().fingerprint()];
    for (const Array& each : alike) {
      if (each.is_for_npu == is_for_npu && each.contents == flat) return each.name;
    }
    std::string name = fmt::format("data{}", array_count_++);
    const std::string attributes = is_for_npu ? fmt::format("__attribute__((aligned({}))) {}_PROGRAM_ATTRIBUTES",
                                                            DriverCall::kAlignment, names_.macro)
                                              : names_.macro + "_CONSTANT_ATTRIBUTES";
    source_.data_bytes += static_cast<std::int64_t>(aligned(flat.bytes().size(), sizeof(double)));
    if (source_.data_bytes > kMostDataBytes)
      throw error("the weights are past the limit of {} MiB for a C file", kMostDataBytes >> 20);
    data_ += "\n" + array_of(fmt::format("{} {}[] {}", element_type(flat.dtype()), name, attributes), flat);
    alike.push_back({flat, is_for_npu, name});
    return name;
  }

  std::string address(const Buffer& buffer) {
    source_.code_bytes += kBytesOfArgument;
    return buffer.constant ? array(buffer.constant)
                           : fmt::format("{}({})", buffer.lies_in_state ? "STATE" : "ARENA", buffer.offset);
  }

  /// Equal nests are one function.
  std::string call_of_nest(const Step& step, const std::vector<Buffer>& buffers) {
    const auto [nest, is_new] = nest_numbers_.try_emplace(step.code.text, nest_numbers_.size());
    if (is_new)
      nests_ += fmt::format("\nNOT_INLINED static {} loops{}{}", step.code.may_fail ? "int" : "void", nest->second,
                            step.code.text);
    std::vector<std::string> arguments;
    for (const auto* ids : {&step.reads, &step.writes}) {
      for (const BufferId id : *ids) arguments.push_back(address(buffers[id]));
    }
    const std::string call = fmt::format("loops{}({})", nest->second, joined(arguments));
    return fmt::format("{}; /* {} */", step.code.may_fail ? "TRY(" + call + ")" : call, for_comment(step.origin));
  }

  std::string call_of_delegate(const DriverCall& call, const Buffer& scratch) {
    const std::string commands = array(as_words(call.commands), true);
    const std::string weights = array(as_words(call.constants), true);
    data_ +=
        fmt::format("\nstatic const Delegate delegate{0} = {{{1}, {2}, {3}, sizeof {3}, {4}, {5}}};\n", delegate_count_,
                    commands, call.commands.size(), weights, call.scratch_bytes, call.fast_scratch_bytes);
    source_.data_bytes += kBytesOfDelegate;
    return fmt::format("TRY(runNpu(memory, &delegate{}, {}));", delegate_count_++, address(scratch));
  }

  std::string statement(const Method& method, const Step& step) {
    const std::vector<Buffer>& buffers = method.steps.buffers;
    const auto read = [&] { return address(buffers[step.reads.front()]); };
    switch (step.kind) {
      case Step::Kind::Nest: return call_of_nest(step, buffers);
      case Step::Kind::Delegate:
        return call_of_delegate(method.delegates.at(step.delegate), buffers[step.writes.front()]);
      case Step::Kind::Copy:
      case Step::Kind::Update: {
        const Buffer& to = buffers[step.writes.front()];
        const std::string from = read();
        return fmt::format("memcpy({}, {}, {});", address(to), from, to.type.bytes());
      }
      case Step::Kind::If: return fmt::format("if (*(const uint8_t *){}) {{", read());
      case Step::Kind::Else: return "} else {";
      case Step::Kind::Repeat: return "for (;;) {";
      case Step::Kind::BreakUnless: return fmt::format("if (!*(const uint8_t *){}) break;", read());
      case Step::Kind::End: return "}";
      case Step::Kind::Start:
      case Step::Kind::Finish: break;
    }
    return "";
  }

  [[nodiscard]] std::string function(const std::string& name, const std::string& body) const {
    std::string checks;
    for (const auto& [region, bytes] :
         {std::pair{"arena", contents_.arena_bytes}, std::pair{"state", contents_.state_bytes},
          std::pair{"fast_scratch", contents_.fast_scratch_bytes}}) {
      if (bytes > 0) checks += fmt::format(" || IS_MISPLACED({})", region);
    }
    return fmt::format(
        "\nint {0}(const {1}_memory_t *memory) {{\n  if (memory == NULL{2}) return {3}_BAD_MEMORY;\n{4}  return "
        "{3}_OK;\n}}\n",
        name, names_.prefix, checks, names_.macro, body);
  }

  std::string method_function(std::size_t index) {
    const Method& method = contents_.methods[index];
    std::string body;
    std::size_t depth = 1;
    for (const Step& step : method.steps.steps) {
      const std::string line = statement(method, step);
      if (line.starts_with('}')) --depth;
      if (!line.empty()) body += std::string(2 * depth, ' ') + line + "\n";
      if (line.ends_with('{')) ++depth;
    }
    return function(names_.methods[index].function, body);
  }

  std::string reset_function() {
    std::string body;
    for (const auto& [offset, initial] : contents_.state) {
      const std::string_view bytes = initial.bytes().text();
      if (bytes.empty()) continue;
      body += bytes.find_first_not_of(bytes.front()) == std::string_view::npos
                  ? fmt::format("  memset(STATE({}), {}, {});\n", offset, static_cast<unsigned char>(bytes.front()) + 0,
                                bytes.size())
                  : fmt::format("  memcpy(STATE({}), {}, {});\n", offset, array(initial), bytes.size());
    }
    return function(names_.prefix + "_reset_state", body);
  }

  /// As text, they take several times as much, and a C compiler many times that.
  static constexpr std::int64_t kMostDataBytes = 1 << 29;

  const Contents& contents_;
  Names names_;
  Source source_;
  std::string data_;
  std::string nests_;
  std::unordered_map<std::size_t, std::vector<Array>> arrays_;  ///< by fingerprint
  std::map<std::string_view, std::size_t> nest_numbers_;
  std::size_t array_count_ = 0;
  std::size_t delegate_count_ = 0;
};

}  // namespace

Source write_source(const Contents& contents) {
  // An `#include` has no way to escape a character.
  const auto is_unfit = [](unsigned char letter) {
    return letter < ' ' || std::string_view("\"'\\?").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (std::ranges::any_of(contents.name, is_unfit))
    throw error("C can't include a header whose name has a quote, `\\`, `?` or a control character")
        .with_help("choose another name for the output");
  return SourceWriter(contents).run();
}

}  // namespace rewrite::c
