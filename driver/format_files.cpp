#include "driver/format_files.hpp"

#include <algorithm>

#include "driver/upgrade_files.hpp"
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

struct FileToFormat {
  std::string path;
  std::string real_path;
  std::string before;
  std::string after;
};

void noting_failure(FormatResult& result, const std::function<void()>& action) try {
  action();
} catch (const Error& failure) {
  std::ranges::copy(failure.diagnostics(), std::back_inserter(result.failures));
}

bool has_version_1(const SourceFile& file) {
  Lexer lexer(file);
  lexer.accept_version(kRulesVersion);
  return lexer.version() == 1;
}

/// Those that import the most go first, since what a file means may depend on the file that imports it.
void upgrade_all(std::vector<FileToFormat>& files, const std::vector<std::string>& rules, FormatResult& result) {
  UnsavedTexts originals;
  std::multimap<std::size_t, std::pair<FileToFormat*, std::vector<Diagnostic>>, std::greater<>> by_imports;
  for (FileToFormat& file : files) {
    if (!has_version_1({file.path, file.after})) continue;
    originals[file.real_path] = std::exchange(file.after, file.before);
    const OpenRules as_it_is(file.path, rules, {});
    by_imports.emplace(as_it_is.library().sources().size(), std::pair(&file, as_it_is.errors()));
  }
  UnsavedTexts upgraded;
  for (const auto& entry : by_imports) {
    noting_failure(result, [&] {
      const auto& [file, errors] = entry.second;
      if (!upgraded.contains(file->real_path) && !errors.empty()) throw Error(errors);
      if (!upgraded.contains(file->real_path)) upgrade_with_imports(file->path, rules, originals, upgraded);
      file->after = upgraded.at(file->real_path);
    });
  }
  // A file that was left in version 1 may need the others as they are.
  if (!result.failures.empty()) files.clear();
}

}  // namespace

std::string format_text(const SourceFile& file) {
  return formatted(file, [](Lexer& lexer) { (void)parse_descriptor(lexer); });
}

FormatResult format_files(const FormatRequest& request) {
  FormatResult result;
  std::vector<FileToFormat> files;
  for (const std::string& given : request.paths) {
    for (const std::string& path : rule_files_at(given)) {
      noting_failure(result, [&] {
        const std::string before(read_file(path).text());
        FileToFormat file{path, real_path_of(path), before, format_text({path, before})};
        if (std::ranges::count(files, file.real_path, &FileToFormat::real_path) == 0) files.push_back(std::move(file));
      });
    }
  }
  if (request.upgrades) upgrade_all(files, request.rules, result);
  std::vector<OutputFile> outputs;
  for (const FileToFormat& file : files) {
    if (file.after == file.before) continue;
    outputs.push_back({file.path, {Bytes(file.after)}});
    result.changed.push_back(file.path);
  }
  if (request.writes) write_files(outputs);
  return result;
}

}  // namespace rewrite
