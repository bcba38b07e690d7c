// An operator's options, by name.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "serialize/tflite/model_file.hpp"

namespace flatbuffers {
struct EnumDef;
}

namespace rewrite::tflite_file {

using NamedAttrs = std::map<std::string, Attr, std::less<>>;

/// The union `Options`, as the schema describes it.
[[nodiscard]] const flatbuffers::EnumDef& tables_of_options();

/// Of a builtin operator, each field that the schema gives its table, with an enum as the name of its value. Of a
/// custom one, each entry of the FlexBuffer map, or else its bytes as `options`.
[[nodiscard]] NamedAttrs options_of(const Operator& op, ModelFile& file);

}  // namespace rewrite::tflite_file
