// The layout of an .npy file: a magic string, a version, a Python dict that describes the array, and its data.
#include <charconv>
#include <optional>

#include "ir/support/checked.hpp"
#include "ir/support/words.hpp"
#include "serialize/little_endian.hpp"
#include "serialize/npy/npy.hpp"
#include "serialize/within.hpp"
#include "serialize/zip/zip.hpp"

namespace rewrite {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kExtension = ".npy";
constexpr int kNewestVersion = 3;
constexpr std::size_t kHeaderAlignment = 64;

/// Reads `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  NpyArray parse() {
    NpyArray array;
    std::optional<Shape> shape;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = parse_string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) throw error("arrays of records are not supported");
        array.descr = parse_string();
      } else if (key == "shape") {
        shape = parse_shape();
      } else if (key == "fortran_order") {
        array.fortran_order = accept("True");
        if (!array.fortran_order) expect("False");
      } else {
        throw damaged();
      }
      accept(",");
    }
    if (!shape || array.descr.size() < 2) throw damaged();
    array.shape = std::move(*shape);
    return array;
  }

 private:
  static Error damaged() { return error("the array's header is damaged"); }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw damaged();
  }

  std::string_view parse_string() {
    const std::size_t end = accept("'") ? rest_.find('\'') : accept("\"") ? rest_.find('"') : std::string_view::npos;
    if (end == std::string_view::npos) throw damaged();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Shape parse_shape() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      std::int64_t size = 0;
      const auto [end, failure] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (failure != std::errc() || size < 0) throw damaged();
      rest_.remove_prefix(end - rest_.data());
      shape.push_back(size);
      accept("L");  // from Python 2
      accept(",");
    }
    return shape;
  }

  std::string_view rest_;
};

std::int64_t data_size(const NpyArray& array) {
  std::uint32_t width = 0;
  std::from_chars(array.descr.data() + 2, array.descr.data() + array.descr.size(), width);
  const std::int64_t unit = array.descr[1] == 'U' ? 4 : 1;  // strings count characters
  return checked_mul(Type(DType::U8, array.shape).size(), unit * width);
}

NpyArray parse_npy(const Bytes& bytes, std::string_view name) {
  if (!bytes.text().starts_with(kMagic)) throw error("this is not a NumPy array");
  FieldReader fields(bytes.text().substr(kMagic.size()), "the array's data");
  const int version = fields.read<std::uint16_t>() & 0xFF;
  if (version < 1 || version > kNewestVersion) {
    throw error("this is .npy version {}, but only 1 to {} are supported", version, kNewestVersion);
  }
  const std::size_t header_size = version == 1 ? fields.read<std::uint16_t>() : fields.read<std::uint32_t>();
  NpyArray array = HeaderParser(fields.take(header_size)).parse();
  array.name = name;
  const std::size_t offset = bytes.size() - fields.rest().size();
  array.data = bytes.slice(offset, (array.descr[1] == 'O' ? fields.rest() : fields.take(data_size(array))).size());
  return array;
}

std::vector<NpyArray> parse_npz(const ZipArchive& archive) {
  std::vector<NpyArray> arrays;
  for (const std::string_view entry : archive.names()) {
    const Bytes member = archive.read(entry);
    try {
      arrays.push_back(
          parse_npy(member, entry.substr(0, entry.size() - (entry.ends_with(kExtension) ? kExtension.size() : 0))));
    } catch (const Error& failure) {
      throw within(fmt::format("`{}`", entry), failure).with_help("save the arrays with numpy.savez");
    }
  }
  return arrays;
}

std::string descr_of(DType dtype) {
  const bool is_unsigned = dtype == DType::U8 || dtype == DType::BF16;
  const char kind = dtype == DType::Bool ? 'b' : is_unsigned ? 'u' : is_float(dtype) ? 'f' : 'i';
  return fmt::format("{}{}{}", byte_size(dtype) == 1 ? '|' : '<', kind, byte_size(dtype));
}

}  // namespace

std::vector<NpyArray> read_raw_arrays(const Bytes& file, const std::string& file_name) {
  try {
    if (is_zip(file)) return parse_npz(ZipArchive(file));
    if (file.text().starts_with(kMagic)) return {parse_npy(file, "arr_0")};
    throw error("{}", file.empty() ? "the file is empty" : "this is not an .npz or .npy file")
        .with_help("save the arrays with numpy.savez");
  } catch (const Error& failure) {
    throw failure.in(file_name);
  }
}

Bytes write_npy(const Tensor& tensor) {
  std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", descr_of(tensor.dtype()),
                  joined(tensor.shape()), tensor.shape().size() == 1 ? "," : "");
  std::string file(kMagic);
  append_field<std::uint16_t>(file, 1);  // version 1.0
  header.append(kHeaderAlignment - 1 - ((file.size() + 2 + header.size()) % kHeaderAlignment), ' ') += '\n';
  append_field<std::uint16_t>(file, header.size());
  file.append(header).append(tensor.bytes().text());
  return Bytes(std::move(file));
}

Bytes write_npz(const std::vector<NamedTensor>& arrays) {
  std::vector<ZipMember> members;
  members.reserve(arrays.size());
  for (const auto& [name, tensor] : arrays) members.push_back({name + std::string(kExtension), write_npy(tensor)});
  return write_zip(members);
}

}  // namespace rewrite
