#include "driver/format_files.hpp"

#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/support/words.hpp"
#include "patterns/tools/format.hpp"
#include "targets/descriptor.hpp"

namespace rewrite {
namespace {

std::vector<std::string> rule_files_at(const std::string& path) {
  if (!is_folder(path)) return {path};
  std::vector<std::string> files = files_under(path);
  std::erase_if(files, [](const std::string& file) { return !is_among(extension_of(file), {".rules", ".target"}); });
  if (files.empty()) throw error("this folder has no .rules or .target file").in(path);
  return files;
}

}  // namespace

std::string format_text(const SourceFile& file) {
  return formatted(file, [](Lexer& lexer) { (void)parse_descriptor(lexer); });
}

FormatResult format_files(const FormatRequest& request) {
  std::vector<std::string> files;
  for (const std::string& path : request.paths) std::ranges::move(rule_files_at(path), std::back_inserter(files));
  FormatResult result;
  for (const std::string& path : files) {
    try {
      const Bytes before = read_file(path);
      std::string after = format_text({path, before.text()});
      if (after == before.text()) continue;
      if (request.writes) write_file(path, std::move(after));
      result.changed.push_back(path);
    } catch (const Error& failure) {
      std::ranges::copy(failure.diagnostics(), std::back_inserter(result.failures));
    }
  }
  return result;
}

}  // namespace rewrite
