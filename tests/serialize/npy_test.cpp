#include "serialize/npy/npy.hpp"

#include "ir/support/diagnostic.hpp"
#include "ir/support/os/file.hpp"
#include "ir/text/print.hpp"
#include "serialize/npy/bind.hpp"
#include "serialize/zip/zip.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

using namespace std::string_literals;

Bytes npy(std::string_view descr, std::string_view shape, const std::string& data, char version = 1) {
  const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}\n", descr, shape);
  return Bytes("\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
               std::string(version == 1 ? 1 : 3, '\0') + header + data);
}

std::string printed(const std::vector<Tensor>& tensors) {
  std::string text;
  for (const Tensor& tensor : tensors) text += (text.empty() ? "" : " ") + print_constant(tensor);
  return text;
}

std::string read_one(const Bytes& file) { return print_constant(read_arrays(file, "x.npy").at(0).tensor); }

std::string npy_error(const Bytes& file) {
  return error_of([&] { read_one(file); });
}

Bytes npz(const std::vector<std::pair<std::string, std::string>>& arrays) {
  std::vector<NamedTensor> tensors;
  tensors.reserve(arrays.size());
  for (const auto& [name, text] : arrays) tensors.push_back({name, tensor_of(text)});
  return write_npz(tensors);
}

/// The tensors for a graph with these inputs, or the error.
std::string bound(const std::string& inputs, const Bytes& file) {
  std::string text;
  const std::string failure =
      error_of([&] { text = printed(bind_inputs(graph_of(inputs + " -> ()"), file, "in.npz")); });
  return text.empty() ? failure : text;
}

/// The same for each sample.
std::string sampled(const std::string& inputs, const Bytes& file) {
  std::string text;
  const std::string failure = error_of([&] {
    const SampleFile samples(graph_of(inputs + " -> ()"), file, "in.npz");
    for (std::int64_t i = 0; i < samples.size(); ++i) text += printed(samples[i]) + ";";
  });
  return text.empty() ? failure : text;
}

TEST_CASE("npy: what is written reads back, without a copy") {
  for (const char* dtype : {"bool", "u8", "i8", "i16", "i32", "i64", "f16", "f32", "f64"}) {
    for (const char* shape : {"[]", "[0,3]", "[7]", "[2,3,4]"}) {
      const Tensor tensor = tensor_of(std::string(dtype) + shape + "{random 1}");
      CHECK(read_arrays(write_npy(tensor), "x.npy").at(0).tensor == tensor);
    }
  }
  const Bytes file = npz({{"b", "f32[2]{1, 2}"}, {"a", "bf16[1]{1}"}});
  const std::vector<NamedTensor> arrays = read_arrays(file, "x.npz");
  REQUIRE(arrays.size() == 2);
  CHECK(arrays[0].name == "b");
  CHECK(arrays[0].tensor.bytes().data() == file.data() + 192);
  CHECK(print_constant(arrays[1].tensor) == "i32[1]{16256}");
}

TEST_CASE("npy: byte orders, unsigned types and versions") {
  CHECK(read_one(npy(">i2", "(2,)", "\1\2\xFF\xFE")) == "i16[2]{258, -2}");
  CHECK(read_one(npy(">u2", "(1L,)", "\xFF\xFE", 2)) == "i32[1]{65534}");
  CHECK(read_one(npy("<u4", "()", "\xFF\xFF\xFF\xFF", 3)) == "i64[]{4294967295}");
  CHECK(read_one(npy("<u8", "()", "\7\0\0\0\0\0\0\0"s)) == "i64[]{7}");
  CHECK(read_one(npy("|V2", "()", "\x80\x3F")) == "bf16[]{1.0}");
}

TEST_CASE("npy: a compressed, big-endian, Fortran-ordered file from NumPy") {
  const Bytes file = read_file("tests/fixtures/npy/odd.npz");
  CHECK(read_arrays(file, "odd.npz").at(0).tensor == tensor_of("f64[2,2,3]{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}"));
  CHECK(sampled("(x: f32[2,3], y: u8[1,3])", file) ==
        "f32[2,3]{0.0, 1.0, 2.0, 3.0, 4.0, 5.0} u8[1,3]{0, 1, 2};"
        "f32[2,3]{6.0, 7.0, 8.0, 9.0, 10.0, 11.0} u8[1,3]{6, 7, 8};");
}

TEST_CASE("npy: strings and pickles can be read raw") {
  const Bytes file = write_zip({{"code.npy", npy("|S4", "()", "ab\0\0"s)}, {"extra.npy", npy("|O", "(9,)", "N.")}});
  const std::vector<NpyArray> arrays = read_raw_arrays(file, "x.npz");
  REQUIRE(arrays.size() == 2);
  CHECK(arrays[0].data.text() == "ab\0\0"s);
  CHECK(arrays[1].descr == "|O");
}

TEST_CASE("npy: a bad file is diagnosed") {
  check_contains(npy_error(Bytes("1,2,3")), "x.npy: error: this is not an .npz or .npy file");
  check_contains(npy_error(npy("<f4", "(2,)", "1234")), "cut short");
  check_contains(npy_error(npy("<f4", "(-1,)", "")), "header is damaged");
  check_contains(npy_error(npy("<f4", "(4294967296, 4294967296)", "")), "past the limit");
  check_contains(npy_error(npy("<f4", "()", "1234", 4)), "version 4");
  check_contains(npy_error(npy("<c8", "()", "12345678")), "the NumPy type `<c8`");
  check_contains(npy_error(npy("|O", "(2,)", "N.")), "pickled");
  check_contains(npy_error(npy("<u8", "()", std::string(8, '\xFF'))), "18446744073709551615, which doesn't fit");
  check_contains(npy_error(write_zip({{"data.pkl", Bytes("N.")}})), "`data.pkl`: this is not a NumPy array");
  const Bytes whole = npy("<f4", "(1,)", "1234");
  for (std::size_t size = 0; size < whole.size(); ++size) CHECK(npy_error(whole.slice(0, size)) != "no error");
}

TEST_CASE("npy: arrays bind by name or by position, around state") {
  const std::string inputs = "(x: f32[1], count: i32[] = {7}, y: i8[1])";
  const std::string expected = "f32[1]{0.5} i32[]{7} i8[1]{-3}";
  CHECK(bound(inputs, npz({{"y", "i8[1]{-3}"}, {"x", "f32[1]{0.5}"}})) == expected);
  CHECK(bound(inputs, npz({{"arr_1", "i64[1]{-3}"}, {"arr_0", "f64[1]{0.5}"}})) == expected);
  CHECK(bound(inputs, npz({{"y", "i8[1]{-3}"}, {"arr_0", "f32[1]{0.5}"}})) == expected);
  CHECK(bound("(x: bf16[1])", write_npy(tensor_of("bf16[1]{-2}"))) == "bf16[1]{-2.0}");
  CHECK(bound("(x: bf16[1])", write_npy(tensor_of("f32[1]{-2}"))) == "bf16[1]{-2.0}");
}

TEST_CASE("npy: arrays that don't suit the inputs are diagnosed") {
  CHECK(bound("(x: f32[1], y: i8[2])", npz({{"x", "f32[1]{0}"}})) ==
        "in.npz: error: the model has 2 inputs, but the file holds 1 array\n"
        "  note: the model takes (x: f32[1], y: i8[2])\n");
  check_contains(bound("(x: f32[1])", npz({{"z", "f32[1]{0}"}})), "the array `z` names no input");
  check_contains(bound("(x: f32[], y: f32[])", npz({{"x", "f32[]{0}"}, {"arr_0", "f32[]{0}"}})),
                 "both for the input `x`");
  check_contains(bound("(x: f32[1,2])", npz({{"x", "f32[2]{0}"}})), "the shape [2], but the input `x` takes [1,2]");
  check_contains(bound("(x: f32[1])", npz({{"x", "u8[1]{0}"}})),
                 "holds u8 (NumPy's `|u1`), but the input `x` takes f32");
  check_contains(bound("(x: i8[1])", npz({{"x", "i64[1]{128}"}})),
                 "`x` holds 128, which doesn't fit in the input's i8");
}

TEST_CASE("npy: calibration samples lie along the first axis") {
  const std::string two = "f32[1,2]{1.0, 2.0};f32[1,2]{3.0, 4.0};";
  CHECK(sampled("(x: f32[1,2])", npz({{"x", "f32[2,1,2]{1, 2, 3, 4}"}})) == two);
  CHECK(sampled("(x: f32[1,2])", npz({{"x", "f64[2,2]{1, 2, 3, 4}"}})) == two);
  CHECK(sampled("(x: f32[2,2])", npz({{"x", "f32[2,2]{1}"}})) == "f32[2,2]{1.0};");
  CHECK(sampled("(x: i8[], s: i8[] = {9})", npz({{"x", "i8[2]{1, 2}"}})) == "i8[]{1} i8[]{9};i8[]{2} i8[]{9};");
  CHECK(sampled("(x: f32[0])", npy("<f4", "(1000000000000, 0)", "")) == "f32[0]{};");

  CHECK(sampled("(x: f32[1,2])", npz({{"x", "f16[2,2]{1, 2, 3, 4}"}})) == two);
  const std::string batches = "f32[2,1]{1.0, 2.0};f32[2,1]{3.0, 1.0};";
  CHECK(sampled("(x: f32[2,1])", npz({{"x", "f32[3,1]{1, 2, 3}"}})) == batches);
  CHECK(sampled("(x: f32[2,1])", npz({{"x", "f32[3,1,1]{1, 2, 3}"}, {"labels", "i64[3]{0}"}})) == batches);

  check_contains(sampled("(x: f32[4,2])", npz({{"x", "f32[3,2]{1}"}})), "the shape [3,2], but");
  check_contains(sampled("(x: f32[1,3,4,5])", npz({{"x", "f32[9,4,5,3]{1}"}})), "channels last (NHWC)");
  check_contains(sampled("(x: f32[1])", npz({{"x", "f32[3]{1}"}, {"labels", "i64[2]{0}"}})),
                 "there are 3 samples, but `labels` holds 2");
  check_contains(sampled("(x: f32[2])", npz({{"x", "f32[0,2]{}"}})), "`x` holds no samples");
  check_contains(sampled("(x: f16[1])", npz({{"x", "f16[2]{1, nan}"}})), "in.npz: error: `x` holds NaN in sample 1");
  check_contains(sampled("(x: i8[], y: i8[])", npz({{"x", "i8[2]{1}"}, {"y", "i8[3]{1}"}})),
                 "`x` holds 2 samples, but `y` holds 3");
}

}  // namespace
}  // namespace rewrite::testing
