#include "patterns/engine/builtins.hpp"

#include <map>

#include "ir/support/words.hpp"
#include "ir/text/signature.hpp"

namespace rewrite {
namespace {

using BuiltinTable = std::map<std::string_view, Builtin>;

Builtin::Walks walks_of(std::string_view name) {
  if (is_among(name, {"[]", "len", "shape", "rank", "size", "dtype", "!"})) return Builtin::Walks::Nothing;
  if (is_among(name, {"==", "!=", "in", "all_equal", "index_of", "constant"})) return Builtin::Walks::Nested;
  return is_among(name, {"[:]", "permuted"}) ? Builtin::Walks::Result : Builtin::Walks::All;
}

bool sees_only_types(std::string_view name) {
  return is_among(name, {"shape", "rank", "size", "dtype", "len", "[]", "is_tensor", "is_list", "is_bool", "is_integer",
                         "is_float"});
}

BuiltinTable define_builtins() {
  BuiltinTable table;
  for (const auto family : {operator_builtins, number_builtins, list_builtins, graph_builtins}) {
    for (const BuiltinEntry& entry : family()) {
      const SourceFile source{"a built-in signature", entry.signature};
      Lexer lexer(source);
      std::vector<Param> params = parse_params(lexer);
      table.emplace(entry.name, Builtin{entry, walks_of(entry.name), sees_only_types(entry.name), std::move(params),
                                        lexer.accept("->") ? parse_attr_type(lexer) : AttrType()});
    }
  }
  return table;
}

const BuiltinTable& builtins() {
  static const BuiltinTable table = define_builtins();
  return table;
}

}  // namespace

const Builtin* find_builtin(std::string_view name) {
  const auto found = builtins().find(name);
  return found == builtins().end() ? nullptr : &found->second;
}

std::vector<std::string_view> builtin_names() {
  std::vector<std::string_view> names;
  for (const auto& entry : builtins()) names.push_back(entry.first);
  return names;
}

void check_list_size(std::int64_t size) {
  if (size > kMaxListSize) throw ListTooLong(error("a list of {} items is past the limit of {}", size, kMaxListSize));
}

bool is_less(const Attr& a, const Attr& b) {
  return a.is_int() && b.is_int() ? a.integer() < b.integer() : a.real() < b.real();
}

}  // namespace rewrite
