#include "serialize/pt2/foreign.hpp"

#include <algorithm>
#include <array>

#include "serialize/onnx/onnx.hpp"

namespace rewrite::pt2 {
namespace {

constexpr std::string_view kCheckpoint = "a torch.save checkpoint or another pickle";

struct Magic {
  std::size_t offset;
  std::string_view bytes;
  std::string_view format;
};

constexpr std::array<Magic, 11> kMagics{{
    {4, "TFL3", "a TensorFlow Lite model"},
    {4, "ET12", "a compiled ExecuTorch program"},
    {4, "TOSA", "a TOSA graph"},
    {8, "{\"", "a safetensors file of weights"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89HDF", "an HDF5 file"},
    {0, "GGUF", "a GGUF model"},
    {0, "\x80\2", kCheckpoint},
    {0, "\x80\3", kCheckpoint},
    {0, "\x80\4", kCheckpoint},
    {0, "\x80\5", kCheckpoint},
}};

Error with_remedy(const Error& failure) {
  return failure.with_help(
      "in PyTorch, save the model with torch.export.save(torch.export.export(model.eval(), example_inputs), "
      "\"model.pt2\")");
}

Error other_format(std::string_view format) {
  return with_remedy(error("this is {}, not an archive from torch.export.save", format));
}

}  // namespace

Error foreign_file(const Bytes& file) {
  const std::string_view bytes = file.text();
  if (bytes.empty()) return with_remedy(error("the file is empty"));
  if (bytes.starts_with("version https://git-lfs")) {
    return error("this is a Git LFS pointer, not the file itself").with_help("run `git lfs pull`");
  }
  for (const Magic& magic : kMagics) {
    if (bytes.size() > magic.offset && bytes.substr(magic.offset).starts_with(magic.bytes)) {
      return other_format(magic.format);
    }
  }
  if (is_onnx(file)) return other_format("an ONNX model");
  return with_remedy(error("this is not an archive from torch.export.save"));
}

Error foreign_archive(const ZipArchive& archive) {
  const auto holds = [&](std::string_view ending) {
    return std::any_of(archive.names().begin(), archive.names().end(),
                       [&](const std::string& name) { return name.ends_with(ending); });
  };
  if (holds("/constants.pkl")) return other_format("a TorchScript module");
  if (holds("/data.pkl")) return other_format("a torch.save checkpoint");
  if (holds(".npy")) return other_format("a file of NumPy arrays");
  if (holds(".pt2")) return error("this is a zip archive with a .pt2 file inside").with_help("unpack it first");
  return other_format("some other zip archive");
}

}  // namespace rewrite::pt2
