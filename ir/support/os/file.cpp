#include "ir/support/os/file.hpp"

#include <array>
#include <deque>
#include <random>

#include "ir/support/os/native_path.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/support/os/signals.hpp"
#include "ir/support/os/system.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

/// A stream is held in memory, and may never end.
constexpr std::size_t kLongestStream = std::size_t{1} << 29;

/// A hidden file beside the one that it is to replace. It goes unless it is published.
class Draft {
 public:
  /// Through a symbolic link, the file that it names is the one to replace.
  explicit Draft(const OutputFile& output)
      : output_(output), destination_(path_exists(output.path) ? real_path_of(output.path) : output.path) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (std::error_code ignored; !name_.empty()) std::filesystem::remove(os::native(name_), ignored);
  }

  void write() {
    std::random_device random;
    do {
      name_ = path_in(folder_of(destination_), fmt::format(".rewrite-{:08x}.tmp", random()));
    } while (!os::write_draft(name_, output_));
  }

  void publish() {
    std::error_code failure;
    std::filesystem::rename(os::native(name_), os::native(destination_), failure);
    if (failure) throw error("cannot write the file: {}", failure.message()).in(output_.path);
    name_.clear();
  }

 private:
  const OutputFile& output_;
  std::string destination_;
  std::string name_;
};

}  // namespace

Bytes os::read_stream(const std::string& path, const std::function<std::size_t(std::span<char>)>& read_some) {
  std::string content;
  std::array<char, 1 << 16> chunk{};
  while (const std::size_t count = read_some(chunk)) {
    if (content.size() + count > kLongestStream) {
      throw error("this pipe or device gives more than the limit of 512 MiB").in(path).with_help("save it to a file");
    }
    // Pages that are never written cost nothing, whereas doubling again and again would touch twice as many.
    if (content.size() > kLongestStream / 16) content.reserve(kLongestStream);
    content.append(chunk.data(), count);
  }
  return Bytes(std::move(content));
}

void write_files(const std::vector<OutputFile>& files) {
  // These come first because they may block, and an interruption should then take effect at once.
  std::vector<const OutputFile*> regular;
  for (const OutputFile& file : files) {
    if (!os::write_if_special(file)) regular.push_back(&file);
  }
  const DeferredSignals signals;
  std::deque<Draft> drafts;
  for (const OutputFile* file : regular) drafts.emplace_back(*file).write();
  require_not_interrupted();
  for (Draft& draft : drafts) draft.publish();
}

void write_file(const std::string& path, const std::vector<Bytes>& parts) { write_files({{path, parts}}); }

void write_file(const std::string& path, std::string content) {
  write_file(path, std::vector<Bytes>{Bytes(std::move(content))});
}

std::string extension_of(std::string_view path) { return lower_case(os::text_of(os::native(path).extension())); }

}  // namespace rewrite
