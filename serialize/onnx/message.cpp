#include "serialize/onnx/message.hpp"

#include <cstring>

#include <protozero/pbf_reader.hpp>

#include "ir/support/diagnostic.hpp"

namespace rewrite::onnx {
namespace {

using Wire = protozero::pbf_wire_type;

Error malformed_message() { return error("this ONNX model is cut short or damaged"); }

/// `read` takes the field's value from the reader.
template <typename Read>
void for_each_occurrence(std::string_view bytes, Field field, const Read& read) try {
  protozero::pbf_reader reader(bytes.data(), bytes.size());
  while (reader.next(field)) read(reader);
} catch (const protozero::exception&) {
  throw malformed_message();
}

/// protozero only asserts this.
protozero::pbf_reader& with_wire_type(protozero::pbf_reader& reader, Wire wanted) {
  if (reader.wire_type() != wanted) throw malformed_message();
  return reader;
}

std::string_view delimited_bytes(protozero::pbf_reader& reader) {
  const protozero::data_view view = with_wire_type(reader, Wire::length_delimited).get_view();
  return {view.data(), view.size()};
}

template <typename Real>
std::vector<Real> reals_in(std::string_view bytes, Field field) {
  constexpr bool kIsSingle = sizeof(Real) == sizeof(float);
  std::vector<Real> reals;
  for_each_occurrence(bytes, field, [&](protozero::pbf_reader& reader) {
    if (reader.wire_type() == (kIsSingle ? Wire::fixed32 : Wire::fixed64))
      return reals.push_back(kIsSingle ? reader.get_float() : reader.get_double());
    const std::string_view packed = delimited_bytes(reader);
    if (packed.size() % sizeof(Real) != 0) throw malformed_message();
    const std::size_t before = reals.size();
    reals.resize(before + (packed.size() / sizeof(Real)));
    if (!packed.empty()) std::memcpy(reals.data() + before, packed.data(), packed.size());
  });
  return reals;
}

}  // namespace

bool Message::has(Field field) const {
  bool found = false;
  for_each_occurrence(bytes_, field, [&](protozero::pbf_reader& reader) {
    found = true;
    reader.skip();
  });
  return found;
}

std::string_view Message::text(Field field) const {
  std::string_view last;
  for_each_occurrence(bytes_, field, [&](protozero::pbf_reader& reader) { last = delimited_bytes(reader); });
  return last;
}

std::int64_t Message::integer(Field field) const {
  std::int64_t last = 0;
  for_each_occurrence(bytes_, field,
                      [&](protozero::pbf_reader& reader) { last = with_wire_type(reader, Wire::varint).get_int64(); });
  return last;
}

std::vector<std::string_view> Message::texts(Field field) const {
  std::vector<std::string_view> all;
  for_each_occurrence(bytes_, field, [&](protozero::pbf_reader& reader) { all.push_back(delimited_bytes(reader)); });
  return all;
}

std::vector<Message> Message::children(Field field) const {
  const std::vector<std::string_view> all = texts(field);
  return {all.begin(), all.end()};
}

std::vector<std::int64_t> Message::integers(Field field) const {
  std::vector<std::int64_t> all;
  for_each_occurrence(bytes_, field, [&](protozero::pbf_reader& reader) {
    if (reader.wire_type() == Wire::varint) return all.push_back(reader.get_int64());
    for (const std::int64_t each : with_wire_type(reader, Wire::length_delimited).get_packed_int64())
      all.push_back(each);
  });
  return all;
}

std::vector<float> Message::floats(Field field) const { return reals_in<float>(bytes_, field); }

std::vector<double> Message::doubles(Field field) const { return reals_in<double>(bytes_, field); }

}  // namespace rewrite::onnx
