// A `target` block as it is written, before its names are resolved and its parents merged in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/program.hpp"
#include "ir/text/lexer.hpp"
#include "patterns/syntax/rule.hpp"

namespace rewrite {

/// The kind of ops that a target runs.
enum class TargetVocabulary : std::uint8_t { Core, Tosa, Host };
/// The word of a `payload` line, which names the backend that makes what a delegate holds.
struct PayloadKind {
  std::string word;
  Span span;
};

struct Descriptor {
  struct Parent {
    std::string name;
    Span span;
  };
  struct Limit {
    Span span;
    std::vector<Token> ops;  ///< empty for `any`
    Expr condition;
    std::string reason;
    bool soft = false;
  };
  struct Cost {
    std::vector<Token> ops;
    Expr bytes;
  };
  struct Kernel {
    Token op;
    std::string name;
    std::vector<Token> omitted;
    std::string in_place;
  };

  std::string name;
  Span span;
  std::vector<Parent> parents;
  std::string about;
  std::optional<TargetVocabulary> vocabulary;
  std::optional<PayloadKind> payload;
  std::optional<std::string> backend;
  std::vector<Token> accepts;
  std::vector<std::string> features;
  std::vector<std::string> lacks;
  std::vector<std::string> tries;
  std::vector<std::string> repairs;
  std::vector<std::pair<std::string, Attr>> settings;
  std::vector<CapabilityUse> capability_uses;  ///< all of those, with their places
  std::vector<std::int64_t> variants;
  std::int64_t default_variant = 0;
  std::vector<Limit> limits;
  std::vector<Cost> costs;
  std::vector<Cost> cycles;
  std::vector<Cost> temporaries;
  std::vector<CompileSpec> specs;
  std::vector<std::string> notices;
  std::vector<Kernel> kernels;
};

/// From the word `target` to the end of its block.
[[nodiscard]] Descriptor parse_descriptor(Lexer& lexer);

}  // namespace rewrite
