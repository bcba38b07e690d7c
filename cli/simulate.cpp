// `rewrite simulate`: does for emulated firmware what an Ethos-U would.
#include "backends/table.hpp"
#include "cli/command_line.hpp"
#include "driver/workspace.hpp"
#include "ir/support/os/file.hpp"

namespace rewrite {
namespace {

int simulate_main(const CommandLine& line, const Console& /*console*/) {
  const std::string output = line.required("output");
  refuse_to_overwrite(line.operands, output);
  const DriverCall call{.commands = read_file(line.operands[0]),
                        .constants = read_file(line.operands[1]),
                        .fast_scratch_bytes = line.count("fast-scratch").value_or(0)};
  const Bytes scratch = read_file(line.operands[2]);
  const std::optional<Bytes> after = about_file(line.operands[0], [&] {
    return from_any_backend([&](const Backend& backend) { return backend.scratch_after(call, scratch); });
  });
  if (!after) throw error("this is no command stream that we can execute").in(line.operands[0]);
  write_file(output, {*after});
  return 0;
}

}  // namespace

Verb simulate_verb() {
  return {"simulate",
          "COMMANDS WEIGHTS SCRATCH -o SCRATCH_AFTER",
          "Executes an Ethos-U command stream on the regions that its driver is given.\n"
          "\nThis is for firmware that runs without an NPU, as examples/firmware/npu/simulated_npu.c shows.",
          3,
          3,
          {{"output,o", "FILE", "what the scratch holds afterwards"},
           {"fast-scratch", "BYTES", "the size of the third region; the default is 0"}},
          simulate_main};
}

}  // namespace rewrite
