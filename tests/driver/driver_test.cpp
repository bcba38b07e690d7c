// The library's way in: requests and results, with no command line.
#include "driver/compile.hpp"
#include "driver/run.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/text/print.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

Request request_for(std::string model, std::string target) {
  return {.model = {"m.rir", Bytes(std::move(model))}, .target = std::move(target)};
}

TEST_CASE("driver: a program is compiled and run in memory") {
  const ScratchFolder folder;
  Request request = request_for("(x: f32[3]) -> aten.relu(aten.neg(x))", "TOSA-1.0+FP");
  request.output = folder / "m.pte";
  const Result result = compile(request);
  CHECK(!path_exists(request.output));
  CHECK(result.report.delegates.size() == 1);

  const RunResult ran =
      run({.program = {{"m.pte", result.output}}, .inputs = {Tensor::filled(Type(DType::F32, {3}), -2)}});
  CHECK(ran.outputs == std::vector{Tensor::filled(Type(DType::F32, {3}), 2)});
  check_contains(error_of([&] { (void)run({.program = {{"m.pte", result.output}}}); }), "has no value");

  save(result);
  CHECK(read_file(request.output) == result.output);
}

TEST_CASE("driver: a loaded program outlives its request, and is saved by extension") {
  const ScratchFolder folder;
  const LoadResult loaded = load({{"m.rir", Bytes(std::string("(x: f32[3]) -> aten.relu(x)"))}});
  for (const char* name : {"a.rir", "a.rwb"}) {
    save(*loaded.program, folder / name);
    CHECK(print_program(*load({{folder / name}}).program) == print_program(*loaded.program));
  }
  CHECK_THROWS_AS(save(*loaded.program, folder / "a.txt"), UsageError);
}

TEST_CASE("driver: an op on the host has a typed cause and remedy") {
  const auto host_op = [](std::string model, std::string target) {
    return compile(request_for(std::move(model), std::move(target))).report.host_ops.at(0);
  };
  const Report::HostOp wide = host_op("(x: i64[3]) -> aten.mul.Tensor(x, x)", "TOSA-1.0+INT");
  CHECK(wide.remedy.kind == Remedy::Kind::ExportInputNarrower);
  CHECK(wide.remedy.dtype == DType::I32);
  CHECK(host_op("(x: f32[3]) -> aten.tanh(x)", "TOSA-1.0+INT").remedy.kind == Remedy::Kind::Quantize);

  // The words of a reason decide nothing.
  const ScratchFolder folder;
  const std::string chip =
      folder.write("c.target", R"(target "c": accepts neg limit neg: false "i64 is not quantized")");
  const Report::HostOp limited = host_op("(x: f32[3]) -> neg(x)", chip);
  CHECK(limited.kind == Rejection::Cause::Limit);
  CHECK(limited.remedy.kind == Remedy::Kind::ChangeLayer);
  CHECK(host_op("(x: f32[3]) -> sin(x)", chip).kind == Rejection::Cause::NoRule);
}

TEST_CASE("driver: one port gets codes with a scale of its own, by a name that the request gives") {
  Request request = request_for("(x: f32[3]) -> aten.neg(x), aten.abs(x)", "TOSA-1.0+INT+FP");
  request.io = {.each = {{"size", DType::U8, 0.5, 10}}, .output_names = {"", "size"}};
  const RunResult ran =
      run({.program = {{"m.pte", compile(request).output}}, .inputs = {Tensor::filled(Type(DType::F32, {3}), -2)}});
  CHECK(ran.names == std::vector<std::string>{"output_0", "size"});
  CHECK(ran.outputs == std::vector{Tensor::filled(Type(DType::F32, {3}), 2), Tensor::filled(Type(DType::U8, {3}), 14)});
}

TEST_CASE("driver: a request that makes no sense is refused") {
  Request request = request_for("(x: f32[3]) -> neg(x)", "TOSA-1.0+FP");
  request.per_tensor = true;
  CHECK_THROWS_AS((void)compile(request), UsageError);
  request.per_tensor = false;
  request.backend.values["memory-mode"] = {"Sram_Only"};
  check_contains(error_of([&] { (void)compile(request); }), "--memory-mode has no meaning for TOSA-1.0+FP");

  const ScratchFolder folder;
  for (const auto& [text, message] :
       {std::pair{R"(target "t": payload vela)", "1:21: error: this payload is made from TOSA"},
        std::pair{R"(target "t": payload zip)", "1:21: error: expected one of `graph`, `tosa`"}}) {
    const Request other = request_for("(x: f32[3]) -> neg(x)", folder.write("t.target", text));
    check_contains(error_of([&] { (void)compile(other); }), message);
  }
}

}  // namespace
}  // namespace rewrite::testing
