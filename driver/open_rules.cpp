#include "driver/open_rules.hpp"

#include <algorithm>

#include <range/v3/view/drop.hpp>

#include "backends/table.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "patterns/tools/test_runner.hpp"
#include "targets/merge.hpp"

namespace rewrite {
namespace {

std::string top_folder_of(const std::string& path) {
  for (const std::string_view folder : {"/patterns/rules/", "/targets/descriptors/"}) {
    std::string top = path.substr(0, path.rfind(folder) + 1);
    if (!top.empty() && path_exists(fmt::format("{}patterns/rules/{}.rules", top, kFrozenModule))) return top;
  }
  return {};
}

bool has_target_block(const SourceFile& file) {
  Lexer lexer(file);
  while (!lexer.at_end() && !(lexer.peek().is("target") && lexer.peek_second().kind == Token::Kind::String))
    lexer.next();
  return !lexer.at_end();
}

}  // namespace

OpenRules::OpenRules(const std::string& path, const std::vector<std::string>& earlier, const UnsavedTexts& unsaved)
    : top_folder_(top_folder_of(real_path_of(path))) {
  const Library::Reader read = [&unsaved](const std::string& name) {
    const auto found = unsaved.find(real_path_of(name));
    // A copy, since an editor may save over a file that is mapped.
    return Bytes(found != unsaved.end() ? found->second : std::string(read_file(name).text()));
  };
  load_shipped(real_path_of(path), read);
  if (file_ == nullptr && errors_.empty()) {
    library_->read_with(read);
    noting_errors([&] {
      for (const std::string& other : earlier) {
        if (!is_same_file(other, path)) library_->load_files({other});
      }
      has_target_block({path, read(path).text()}) ? load_targets(path) : library_->load_files({path});
    });
    library_->read_with({});
    const auto own = std::ranges::find(library_->sources(), real_path_of(path), &Library::Source::real_path);
    if (own != library_->sources().end()) file_ = &own->file;
  }
  if (!errors_.empty()) return;
  for (const RuleTest* test : library_->tests()) {
    if (test->span.file == file_) noting_errors([&] { (void)parse_test(*test, library_->ops()); });
  }
}

void OpenRules::load_shipped(const std::string& path, const Library::Reader& read) {
  noting_errors([&] {
    if (top_folder_.empty()) return;
    for (const std::string& file : files_under(top_folder_ + "patterns/rules")) {
      if (file.ends_with(".rules"))
        shipped_.push_back({file.substr(top_folder_.size()), shipped_texts_.emplace_back(read(file)).text()});
    }
    (void)library_.emplace(shipped_, std::vector<std::string>()).rules();
  });
  if (!library_) {
    shipped_.clear();
    library_.emplace();
  }
  const auto own = std::ranges::find(shipped(), path.substr(top_folder_.size()), &SourceFile::name);
  if (own != shipped().end()) file_ = &*own;
}

void OpenRules::load_targets(const std::string& path) {
  TargetCatalog& catalog = catalog_.emplace(*library_);
  const std::size_t shipped = catalog.descriptors().size();
  (void)backend_for(catalog.find(path));
  for (const Descriptor& descriptor : catalog.descriptors() | ranges::views::drop(shipped)) {
    Target fragment;
    noting_errors([&] {
      descriptor.name.starts_with('+') ? merge(fragment, descriptor, *library_) : (void)catalog.find(descriptor.name);
    });
  }
}

const std::deque<Descriptor>& OpenRules::descriptors() const {
  static const std::deque<Descriptor> kNone;
  return catalog_ ? catalog_->descriptors() : kNone;
}

void OpenRules::noting_errors(const std::function<void()>& action) try { action(); } catch (const Error& failure) {
  for (const Diagnostic& found : failure.diagnostics()) {
    if (std::ranges::count(errors_, found.place, &Diagnostic::place) == 0) errors_.push_back(found);
  }
}

}  // namespace rewrite
