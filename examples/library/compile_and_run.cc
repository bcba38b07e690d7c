// Quantizes and compiles a PyTorch export, runs the program, and compares it with the model, all in this process.
//
//   compile_and_run ../keyword_spotting TOSA-1.0+INT kws.pte
#include <cstdint>
#include <cstdio>
#include <string>

#include "driver/compile.hpp"
#include "driver/run.hpp"

namespace {

using namespace rewrite;

std::int64_t likeliest_class(const RunResult& result) {
  const Tensor& scores = result.outputs.front();
  std::int64_t best = 0;
  for (std::int64_t i = 1; i < scores.size(); ++i) {
    if (scores.at(i).real() > scores.at(best).real()) best = i;
  }
  return best;
}

bool compile_and_run(const std::string& folder, const std::string& target, const std::string& output) {
  Request request;
  request.model.path = folder + "/model.pt2";
  request.target = target;
  request.output = output;
  request.quantize = Scheme::Int8;
  request.calibration = {folder + "/calibration.npz"};
  request.listener.warning = [](const Diagnostic& warning) { fmt::print(stderr, "{}", warning.render()); };
  const Result compiled = compile(request);
  fmt::print("{}", compiled.summary);

  // The program runs from memory; nothing has been written so far.
  RunRequest trial;
  trial.input_file = {folder + "/input.npz"};
  trial.program.file = {output, compiled.output};
  const std::int64_t answer = likeliest_class(run(trial));
  trial.program.file = request.model;
  const std::int64_t expected = likeliest_class(run(trial));
  fmt::print("the program says class {}, and the float model class {}\n", answer, expected);

  save(compiled);
  return answer == expected;
}

}  // namespace

int main(int count, char** words) try {
  if (count != 4) throw Error("usage: compile_and_run MODEL_FOLDER TARGET OUTPUT.pte");
  return compile_and_run(words[1], words[2], words[3]) ? 0 : 1;
} catch (const std::exception& failure) {
  std::fputs(failure.what(), stderr);
  return 1;
}
