// What PyTorch knows of a model besides its graph: how it is called, and what its weights and modules are named.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "serialize/pt2/pt2.hpp"

namespace rewrite::pt2 {

/// The texts in it are JSON, unless they are names.
struct Interface {
  /// One of the flattened arguments or results: the graph's next tensor, or else a Python value.
  struct Leaf {
    std::string name;     ///< may be empty for a result
    std::string literal;  ///< the Python value, as an argument; empty for a tensor
    std::string spec;     ///< its entry in the signature
    Shape strides;        ///< of an argument, as its example has them; empty if it is row-major
  };
  struct Weight {
    enum class Kind : std::uint8_t { Parameter, Buffer, UnsavedBuffer, Attribute };
    Kind kind = Kind::Buffer;
    bool requires_grad = false;
  };

  std::vector<Leaf> arguments;
  std::vector<Leaf> results;
  std::string call_graph;
  std::string namedtuple_fields = "{}";
  std::map<std::string, Weight, std::less<>> weights;  ///< by their paths
  /// As PyTorch spells them: by the module of an origin, and by that and its line.
  std::map<std::string, std::string> module_stacks;
  std::map<std::pair<std::string, std::string>, std::string> stack_traces;
  Bytes samples;
};

/// That of the export that the graph was made from, if there is one and the graph still fits it. Otherwise the tensors
/// are positional arguments, and several results a tuple.
[[nodiscard]] Interface interface_of(const Graph& graph, const ExportedModel* source);

}  // namespace rewrite::pt2
