// The vendors' compilers are played by small shell scripts here.
#include <csignal>

#include <sys/stat.h>
#include <unistd.h>

#include "backends/ethos_u/vela.hpp"
#include "backends/vgf/converter.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/signals.hpp"
#include "serialize/npy/npy.hpp"
#include "tests/support/testing.hpp"
#include "vgf_generated.h"

namespace rewrite::testing {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

/// A script that knows its own folder as `$here`, its last argument as `$last`, and that one's folder as `$work`.
class FakeTool {
 public:
  explicit FakeTool(const std::string& body)
      : program_(folder.write("tool",
                              "#!/bin/sh\nfor last; do :; done\nhere=${0%/*}; work=${last%/*}\n"
                              "printf '%s\\n' \"$@\" > \"$here/arguments\"\n"
                              "printf %s \"$work\" > \"$here/work\"\n" +
                                  body + "\n")) {
    ::chmod(program_.c_str(), 0700);
  }

  [[nodiscard]] const std::string& program() const { return program_; }
  [[nodiscard]] std::string noted(std::string_view name) const { return std::string(read_file(folder / name).text()); }
  [[nodiscard]] bool left_its_folder() const { return ::access(noted("work").c_str(), F_OK) == 0; }

  ScratchFolder folder;

 private:
  std::string program_;
};

constexpr std::string_view kOneCast = "(x: i16[2,3]) -> tosa.cast(x, i8)";

VelaOptions vela_options(const std::string& program) {
  return {.program = program, .accelerator = "ethos-u55-128", .system_config = "S", .memory_mode = "M"};
}

/// The rendered error, or the reason of a refusal after "refused: ".
std::string outcome_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const VendorRefusal& refusal) {
    return "refused: " + refusal.reason();
  } catch (const Error& failure) {
    return failure.what();
  }
  return "no error";
}

std::string vela_outcome(const VelaOptions& options, std::string_view graph = kOneCast) {
  return outcome_of([&] { (void)compile_with_vela(Bytes("tosa"s), graph_of(graph), options); });
}

std::string vgf_outcome(const std::string& program, std::string_view graph = kOneCast) {
  return outcome_of([&] { (void)convert_to_vgf(Bytes("tosa"s), graph_of(graph), {.program = program}); });
}

constexpr const char* kWorkingVela = R"(cp "$here/raw.npz" "$work/graph_vela.npz"
printf 'network,inference_time,cycles_total\r\ngraph,2.5e-05,1234.0\r\n' > "$work/graph_summary_S.csv")";

void give_raw_output(const FakeTool& vela) {
  std::vector<NamedTensor> arrays;
  for (const auto& [name, text] :
       std::vector<std::pair<const char*, const char*>>{{"cmd_data", "u8[5]{67, 79, 80, 49, 0}"},
                                                        {"weight_data", "u8[16]{119}"},
                                                        {"scratch_fast_shape", "i64[1]{0}"},
                                                        {"scratch_shape", "i64[1]{288}"},
                                                        {"input_shape", "i64[1,6]{1, 1, 1, 1, 2, 3}"},
                                                        {"input_elem_size", "i64[1]{2}"},
                                                        {"input_offset", "i64[1]{16}"},
                                                        {"input_region", "i64[1]{1}"},
                                                        {"output_shape", "i64[1,6]{1, 1, 1, 1, 1, 6}"},
                                                        {"output_elem_size", "i64[1]{1}"},
                                                        {"output_offset", "i64[1]{32}"},
                                                        {"output_region", "i64[1]{1}"}}) {
    arrays.push_back({name, tensor_of(text)});
  }
  vela.folder.write("raw.npz", std::string(write_npz(arrays).text()));
}

std::string words(const std::vector<std::uint32_t>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * 4};
}

std::string block(std::string name, std::string content) {
  name.resize(16);
  const std::string header = name + words({static_cast<std::uint32_t>(content.size()), 0, 0, 0});
  content.resize((content.size() + 15) / 16 * 16);
  return header + content;
}

TEST_CASE("vendor: Vela's raw output becomes the stream") {
  const FakeTool vela(kWorkingVela);
  give_raw_output(vela);
  VelaOptions options = vela_options(vela.program());
  options.optimise = Aim::Goal::Size;
  options.extra_arguments = {"--arena-cache-size=9"};
  const VelaResult result = compile_with_vela(Bytes("tosa"s), graph_of(kOneCast), options);

  CHECK(result.payload.text() ==
        block("vela_bin_stream", "") + block("cmd_data", "COP1\0"s) + block("weight_data", std::string(16, 'w')) +
            block("scratch_size", words({288})) + block("inputs", words({1, 1, 1, 1, 1, 2, 3, 2, 16, 1})) +
            block("outputs", words({1, 1, 1, 1, 1, 1, 6, 1, 32, 1})) + block("vela_end_stream", ""));
  CHECK(result.compile_flags ==
        "--arena-cache-size=9 --optimise=Size --accelerator-config=ethos-u55-128 --config=Arm/vela.ini "
        "--output-format=raw --system-config=S --memory-mode=M");
  check_contains(vela.noted("arguments"), "\n--memory-mode=M\n--output-dir=" + vela.noted("work") + "\n");
  CHECK(result.costs.cycles == 1234);
  CHECK(result.costs.seconds == 2.5e-05);
  CHECK(result.costs.scratch_bytes == 288);
  CHECK(result.costs.flash_bytes == 21);
  REQUIRE(result.files.size() == 2);
  CHECK(result.files[0].name == "summary_S.csv");
  CHECK(result.files[1].content.text() == vela.noted("raw.npz"));
  CHECK_FALSE(vela.left_its_folder());
}

TEST_CASE("vendor: a result of Vela's that doesn't fit the graph is a refusal") {
  const FakeTool vela(kWorkingVela);
  give_raw_output(vela);
  CHECK(vela_outcome(vela_options(vela.program()), "(x: i16[2,3], y: i8[1]) -> tosa.cast(x, i8)") ==
        "refused: its result has 1 inputs where the graph has 2");
  CHECK(vela_outcome(vela_options(vela.program()), "(x: i16[2,3]) -> tosa.cast(x, i32)") ==
        "refused: its output 0 has 6 elements of 1 bytes where the graph has i32[2,3]");
}

TEST_CASE("vendor: each way in which Vela fails has its own message") {
  for (const auto& [script, message] : std::vector<std::pair<const char*, const char*>>{
           {R"(printf 'Traceback:\n  x\nRuntimeError: No good\n - rank\n' >&2; exit 1)", "refused: No good - rank"},
           {R"(echo "errors.CliOptionError: 'Error: No section S'" >&2; exit 1)",
            "rejects its options: No section S\n"},
           {R"(printf 'usage:\nvela: error: unrecognized: -z\n' >&2; exit 2)", "rejects its options: unrecognized: -z"},
           {R"(printf 'Traceback:\nMemoryError\n\n' >&2; exit 1)", "error: Vela failed with status 1: MemoryError"},
           {"kill -USR1 $$", "error: Vela crashed"},
           {"kill -KILL $$", "ran out of memory"},
           {"true", "error: Vela wrote no result"},
           {R"(echo junk > "$work/graph_vela.npz")", "Vela's output: error"},
       }) {
    const FakeTool vela(script);
    check_contains(vela_outcome(vela_options(vela.program())), message);
    CHECK_FALSE(vela.left_its_folder());
  }
}

TEST_CASE("vendor: a missing tool comes with the command that installs it") {
  const ScratchFolder folder;
  check_contains(vela_outcome(vela_options(folder / "vela")), "pip install ethos-u-vela");
  check_contains(vgf_outcome(folder / "model-converter"), "pip install ai-ml-sdk-model-converter==0.9.0");
  check_contains(vgf_outcome(folder.write("plain", "")), "can't be run");
}

TEST_CASE("vendor: a tool that hangs is stopped") {
  const FakeTool vela("sleep 1000");
  VelaOptions options = vela_options(vela.program());
  options.timeout = 100ms;
  check_contains(vela_outcome(options), "error: Vela was stopped because it had not finished after 0.1 seconds");
}

TEST_CASE("vendor: an interruption takes effect once the folder is gone") {
  static volatile std::sig_atomic_t delivered = 0;
  const auto former = std::signal(SIGTERM, [](int) { delivered = 1; });
  const FakeTool vela("kill -TERM $PPID; sleep 1000");
  {
    const DeferredSignals outer;
    check_contains(vela_outcome(vela_options(vela.program())), "interrupted");
    CHECK_FALSE(vela.left_its_folder());
    CHECK(delivered == 0);
  }
  CHECK(delivered == 1);
  std::signal(SIGTERM, former);
}

std::string vgf_with_interface(const flatbuffers::FlatBufferBuilder& builder) {
  return "VGF1" + std::string(28, '\0') + words({48, 0, builder.GetSize(), 0}) +
         std::string(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
}

TEST_CASE("vendor: the converter's file is returned if it has the graph's bindings") {
  flatbuffers::FlatBufferBuilder builder;
  const auto inputs = builder.CreateVector(std::vector{vgf_file::CreateBinding(builder, 0)});
  const auto one_output_twice = builder.CreateVector(std::vector(2, vgf_file::CreateBinding(builder, 1)));
  builder.Finish(vgf_file::CreateInterface(builder, {}, inputs, one_output_twice));
  const std::string file = vgf_with_interface(builder);
  const FakeTool converter(R"(cp "$here/made" "$last")");
  converter.folder.write("made", file);
  CHECK(convert_to_vgf(Bytes("tosa"s), graph_of(kOneCast), {.program = converter.program()}).text() == file);
  CHECK(vgf_outcome(converter.program(), "(x: i8[1]) -> x, x") ==
        "refused: its result has 1 inputs and 1 outputs where the graph has 1 and 2");
  converter.folder.write("made", file.substr(0, 50));
  check_contains(vgf_outcome(converter.program()), "damaged");
}

TEST_CASE("vendor: an output with the binding of an input is lost") {
  flatbuffers::FlatBufferBuilder builder;
  const auto first = builder.CreateVector(std::vector{vgf_file::CreateBinding(builder, 0)});
  builder.Finish(vgf_file::CreateInterface(builder, {}, first, first));
  const FakeTool converter(R"(cp "$here/made" "$last")");
  converter.folder.write("made", vgf_with_interface(builder));
  CHECK(vgf_outcome(converter.program(), kOneCast) ==
        "refused: its result has 1 inputs and 0 outputs where the graph has 1 and 1");
}

TEST_CASE("vendor: each way in which the converter fails has its own message") {
  for (const auto& [script, message] : std::vector<std::pair<const char*, const char*>>{
           {R"(printf '<unknown>:0: error: bad rank\nFailed\n'; exit 255)", "refused: bad rank"},
           {R"(printf 'Unknown argument: -z\nError creating parser\n'; exit 255)", "options: Unknown argument: -z"},
           {"exit 245", "crashed"},
           {"echo no library; exit 1", "failed with status 1: no library"},
           {"true", "wrote no result"},
       }) {
    const FakeTool converter(script);
    check_contains(vgf_outcome(converter.program()), message);
    CHECK_FALSE(converter.left_its_folder());
  }
}

}  // namespace
}  // namespace rewrite::testing
