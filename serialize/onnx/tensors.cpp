#include "serialize/onnx/tensors.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "ir/support/diagnostic.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"

namespace rewrite::onnx {
namespace {

constexpr std::int64_t kExternalLocation = 1;

/// By ONNX's number. Those that we have are spelt as we spell them.
constexpr std::array<std::string_view, 25> kOnnxDTypes{
    "undefined", "f32",    "u8",     "i8",     "uint16", "i16",       "i32",        "i64",  "string",
    "bool",      "f16",    "f64",    "uint32", "uint64", "complex64", "complex128", "bf16", "float8",
    "float8",    "float8", "float8", "uint4",  "int4",   "float4",    "float8"};

template <typename Number>
Bytes bytes_of_numbers(const std::vector<Number>& numbers) {
  return Bytes(std::string(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)));
}

/// A narrower integer is kept in a wider one, and so are the bits of a 16-bit float.
Bytes low_bytes_of(const std::vector<std::int64_t>& numbers, std::size_t width) {
  std::string bytes;
  bytes.reserve(numbers.size() * width);
  for (const std::int64_t& number : numbers) bytes.append(reinterpret_cast<const char*>(&number), width);
  return Bytes(std::move(bytes));
}

std::uint64_t byte_count_in(std::string_view text) {
  std::uint64_t count = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (failure != std::errc() || end != text.data() + text.size())
    throw error("`{}` is no number of bytes", printable(text));
  return count;
}

}  // namespace

DType dtype_numbered(std::int64_t number) {
  if (number < 0 || number >= std::ssize(kOnnxDTypes)) throw error("ONNX's dtype number {} is not supported", number);
  if (const std::optional<DType> dtype = parse_dtype(kOnnxDTypes[number])) return *dtype;
  throw error("the dtype {} is not supported", kOnnxDTypes[number]);
}

TensorStore::TensorStore(Bytes file, const std::string& path)
    : file_(std::move(file)), folder_(folder_of(path_in(".", path))) {}

const Tensor& TensorStore::tensor(Message message) try {
  Tensor& known = tensors_[message.bytes().data()];
  if (known) return known;
  const Type type(dtype_numbered(message.integer(TensorField::kDType)), message.integers(TensorField::kShape));
  Bytes bytes = contents(message, type);
  if (std::ssize(bytes) != type.bytes())
    throw error("it is {}, which takes {} bytes, but has {}", to_string(type), type.bytes(), bytes.size());
  return known = Tensor(type, std::move(bytes));
} catch (const Error& failure) {
  throw error("the tensor `{}`: {}", printable(message.text(TensorField::kName)), failure.message())
      .with_help(failure.diagnostics().front().help);
}

Bytes TensorStore::contents(Message message, Type type) {
  if (message.integer(TensorField::kLocation) == kExternalLocation) return external_contents(message, type);
  if (const std::string_view raw = message.text(TensorField::kRaw); !raw.empty())
    return file_.slice(raw.data() - file_.text().data(), raw.size());
  if (type.dtype() == DType::F32) return bytes_of_numbers(message.floats(TensorField::kFloats));
  if (type.dtype() == DType::F64) return bytes_of_numbers(message.doubles(TensorField::kDoubles));
  const Field field = type.dtype() == DType::I64 ? TensorField::kInt64s : TensorField::kInt32s;
  return low_bytes_of(message.integers(field), byte_size(type.dtype()));
}

Bytes TensorStore::external_contents(Message message, Type type) {
  std::map<std::string_view, std::string_view> entries;
  for (const Message entry : message.children(TensorField::kExternal))
    entries[entry.text(EntryField::kKey)] = entry.text(EntryField::kValue);
  const Bytes& file = external_file(entries["location"]);
  const std::uint64_t offset = entries.contains("offset") ? byte_count_in(entries["offset"]) : 0;
  const std::uint64_t length = entries.contains("length") ? byte_count_in(entries["length"]) : type.bytes();
  if (offset > file.size() || length > file.size() - offset)
    throw error("its data lies past the end of {}, which is cut short", printable(entries["location"]));
  return file.slice(offset, length);
}

const Bytes& TensorStore::external_file(std::string_view location) {
  const Error outside = error("its data is in {}, which is not inside the model's folder", printable(location));
  if (leads_outside(location) || location.find('\0') != std::string_view::npos) throw Error(outside);
  const std::string folder = real_path_of(folder_);
  const std::string path = real_path_of(path_in(folder, location));
  if (!is_plain_file(path)) {
    throw error("its data is in {}, but there is no such file beside the model", printable(location))
        .with_help("keep the model together with the files that were exported with it");
  }
  if (leads_outside(path_from(folder, path)))
    throw outside.with_help("that is a link; put a copy of the file in its place");
  const auto known = external_files_.find(path);
  return known != external_files_.end() ? known->second : external_files_[path] = read_file(path);
}

}  // namespace rewrite::onnx
