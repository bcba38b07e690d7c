// What the parts of the header and the source share.
#pragma once

#include <string>
#include <vector>

#include "serialize/c/program.hpp"

namespace rewrite::c {

/// No two are the same, whatever the user has called the methods.
struct Names {
  explicit Names(const Contents& contents);

  struct OfMethod {
    std::string function;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::string ports;  ///< what those start with
  };

  std::string prefix;
  std::string macro;  ///< the same in upper case
  std::vector<OfMethod> methods;
};

/// The function `runNpu`, which takes a `Delegate`, and with the self-test the variable `npuCycles`.
[[nodiscard]] std::string ethos_u_calls(const Names& names, bool has_fast_scratch);
/// The function that runs each method on its test vector.
[[nodiscard]] std::string self_test(const Contents& contents, const Names& names);

}  // namespace rewrite::c
