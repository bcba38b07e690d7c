#include "driver/board_formats.hpp"

#include <algorithm>
#include <array>

#include "driver/plain_c.hpp"
#include "driver/tflite_micro.hpp"
#include "ir/support/os/paths.hpp"

namespace rewrite {
namespace {

Image write_executorch_program(const BoardJob& job) {
  if (job.host.capabilities.has("loops"))
    throw error("{} runs loops, and not ExecuTorch's kernels", job.host.name).with_help("write a .c file");
  Image image = make_image(job);
  if (const std::optional<std::string>& header = job.request.header) {
    const Compiled& first = job.methods.front().compiled;
    image.beside.push_back(
        {*header, {Bytes(make_header(*header, first, image, job.payloads, job.options.front().sample()))}});
  }
  return image;
}

constexpr std::array kBoardFormats{
    BoardFormat{.extension = ".pte",
                .host = [](const Request&) { return std::string(); },
                .write = write_executorch_program,
                .holds_methods = true},
    BoardFormat{.extension = ".c",
                .host = [](const Request&) { return std::string(kPlainCHost); },
                .write = write_plain_c,
                .holds_methods = true,
                .calls_driver = true},
    BoardFormat{.extension = ".tflite",
                .host = [](const Request&) { return std::string(kTfliteMicroHost); },
                .write = write_tflite_micro,
                .calls_driver = true},
};

}  // namespace

std::span<const BoardFormat> board_formats() { return kBoardFormats; }

const BoardFormat* board_format_of(const std::string& path) {
  const auto* found = std::ranges::find(kBoardFormats, extension_of(path), &BoardFormat::extension);
  return found == kBoardFormats.end() ? nullptr : found;
}

}  // namespace rewrite
