#include "serialize/tflite/options.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>

#include <flatbuffers/flexbuffers.h>
#include <flatbuffers/idl.h>

namespace rewrite {

/// The text of tflite.fbs.
const std::vector<SourceFile>& shipped_tflite_schema();

namespace tflite_file {
namespace {

constexpr int kDeepestOption = 8;

Attr field_of(const flatbuffers::Table& table, const flatbuffers::Value& field, ModelFile& file) {
  const auto read = [&]<typename T>(T) {
    return table.GetField<T>(field.offset, static_cast<T>(std::stod(field.constant)));
  };
  switch (field.type.base_type) {
    case flatbuffers::BASE_TYPE_BOOL: return read(std::uint8_t{}) != 0;
    case flatbuffers::BASE_TYPE_INT: return read(std::int32_t{});
    case flatbuffers::BASE_TYPE_FLOAT: return static_cast<double>(read(float{}));
    case flatbuffers::BASE_TYPE_STRING:
      return Symbol(file.text(table.GetPointer<const flatbuffers::String*>(field.offset)));
    case flatbuffers::BASE_TYPE_CHAR: {
      const Attr number = read(std::int8_t{});
      const flatbuffers::EnumVal* known = field.type.enum_def->ReverseLookup(number.integer());
      return Symbol(known != nullptr ? known->name : to_string(number));
    }
    default: throw std::logic_error("an option has a type that the reader lacks");
  }
}

Attr flexible_value(flexbuffers::Reference value, ModelFile& file, int depth) {
  if (depth > kDeepestOption) throw error("its options nest more than {} deep", kDeepestOption);
  file.spend(1);
  const auto items_of = [&](const auto& list) {
    std::vector<Attr> items;
    items.reserve(list.size());
    for (std::size_t i = 0; i < list.size(); ++i) items.push_back(flexible_value(list[i], file, depth + 1));
    return Attr(std::move(items));
  };
  if (value.IsBool()) return value.AsBool();
  if (value.IsIntOrUint()) return value.AsInt64();
  if (value.IsFloat()) return value.AsDouble();
  if (value.IsString()) {
    file.spend(value.AsString().size());
    return Symbol(value.AsString().str());
  }
  if (value.IsTypedVector()) return items_of(value.AsTypedVector());
  if (value.IsFixedTypedVector()) return items_of(value.AsFixedTypedVector());
  return value.IsVector() ? items_of(value.AsVector()) : Attr();
}

NamedAttrs custom_options(const flatbuffers::Vector<std::uint8_t>& stored, ModelFile& file) {
  file.spend(stored.size());
  // A copy, since its numbers are aligned from its own start.
  const std::vector<std::uint8_t> bytes(stored.begin(), stored.end());
  std::vector<std::uint8_t> seen;
  if (!flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &seen) || !flexbuffers::GetRoot(bytes).IsMap())
    return {{"options", Shape(bytes.begin(), bytes.end())}};
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes).AsMap();
  const char* const end = reinterpret_cast<const char*>(bytes.data() + bytes.size());
  NamedAttrs options;
  for (std::size_t i = 0; i < std::min(map.size(), map.Keys().size()); ++i) {
    // The verifier doesn't look at keys in a typed vector.
    const char* key = map.Keys()[i].AsKey();
    if (std::less()(key, reinterpret_cast<const char*>(bytes.data())) || !std::less()(key, end))
      throw error("the file is damaged: an option has no name");
    const std::string name(key, std::find(key, end, '\0'));
    file.spend(name.size());
    options[name] = flexible_value(map.Values()[i], file, 0);
  }
  return options;
}

}  // namespace

const flatbuffers::EnumDef& tables_of_options() {
  static const std::unique_ptr<flatbuffers::Parser> schema = [] {
    auto parser = std::make_unique<flatbuffers::Parser>();
    if (!parser->Parse(std::string(shipped_tflite_schema().front().text).c_str()))
      throw std::logic_error(parser->error_);
    return parser;
  }();
  return *schema->enums_.Lookup("rewrite.tflite_file.Options");
}

NamedAttrs options_of(const Operator& op, ModelFile& file) {
  if (count_of(op.custom_options()) > 0 && opcode_of(file.kind_of(op)) == Opcode::CUSTOM)
    return custom_options(*op.custom_options(), file);
  const flatbuffers::EnumVal* table = tables_of_options().ReverseLookup(static_cast<std::int64_t>(op.options_type()));
  NamedAttrs options;
  if (op.options() == nullptr || table == nullptr || table->union_type.struct_def == nullptr) return options;
  for (const flatbuffers::FieldDef* field : table->union_type.struct_def->fields.vec) {
    if (!field->deprecated)
      options[field->name] = field_of(*static_cast<const flatbuffers::Table*>(op.options()), field->value, file);
  }
  return options;
}

}  // namespace tflite_file
}  // namespace rewrite
