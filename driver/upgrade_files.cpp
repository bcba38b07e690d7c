#include "driver/upgrade_files.hpp"

#include <algorithm>

#include "driver/format_files.hpp"
#include "patterns/tools/upgrade_order.hpp"

namespace rewrite {
namespace {

void require_upgrade_loads(const OpenRules& upgraded) {
  if (!upgraded.errors().empty())
    throw Error(upgraded.errors()).with_note("this is the text after the upgrade, so nothing was changed");
}

}  // namespace

void upgrade_with_imports(const std::string& path, const std::vector<std::string>& earlier,
                          const UnsavedTexts& originals, UnsavedTexts& upgraded) {
  const OpenRules old(path, earlier, originals);
  if (!old.errors().empty()) throw Error(old.errors());
  std::map<const SourceFile*, TextEdits> edits;
  for (const Library::Source& source : old.library().sources()) {
    if (!originals.contains(source.real_path) || upgraded.contains(source.real_path)) continue;
    std::vector<CapabilityUse> in_targets;
    for (const Descriptor& descriptor : old.descriptors()) {
      if (descriptor.span.file == &source.file)
        std::ranges::copy(descriptor.capability_uses, std::back_inserter(in_targets));
    }
    edits[&source.file] = upgrade_edits(old.library(), source.file, in_targets);
  }

  UnsavedTexts texts = upgraded;
  std::optional<OpenRules> now;
  OrderWords order(old.library(), edits);
  do {
    for (const Library::Source& source : old.library().sources()) {
      if (!edits.contains(&source.file)) continue;
      TextEdits all = edits.at(&source.file);
      order.add_to(all, source.file);
      texts[source.real_path] = edited(source.file.text, all);
    }
    require_upgrade_loads(now.emplace(path, earlier, texts));
  } while (!order.mend(now->library()));

  for (const Library::Source& source : now->library().sources()) {
    if (!texts.contains(source.real_path) || upgraded.contains(source.real_path)) continue;
    texts[source.real_path] =
        format_text({source.file.name, edited(source.file.text, number_guards(now->library(), source.file))});
  }
  require_upgrade_loads(now.emplace(path, earlier, texts));
  upgraded = std::move(texts);
}

}  // namespace rewrite
