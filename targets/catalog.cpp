#include "targets/catalog.hpp"

#include <algorithm>

#include "ir/support/os/paths.hpp"
#include "ir/support/words.hpp"
#include "targets/merge.hpp"

namespace rewrite {

TargetCatalog::TargetCatalog(Library& library) : library_(library) {
  library_.load_sources(shipped_descriptor_files(), parser());
}

TargetParser TargetCatalog::parser() {
  return [this](Lexer& lexer) { descriptors_.push_back(parse_descriptor(lexer)); };
}

Target TargetCatalog::last_after(std::size_t count, const std::string& file_name) {
  // What the file imports is read after it, and may describe targets too.
  const auto own = std::find_if(descriptors_.rbegin(), descriptors_.rend() - static_cast<std::ptrdiff_t>(count),
                                [&](const Descriptor& each) { return each.span.file->name == file_name; });
  if (own == descriptors_.rend() - static_cast<std::ptrdiff_t>(count))
    throw error("this file has no `target` block").in(file_name);
  return resolve({&*own});
}

Target TargetCatalog::from_text(const std::string& file_name, std::string text) {
  const std::size_t count = descriptors_.size();
  library_.load_text(file_name, std::move(text), parser());
  return last_after(count, file_name);
}

Target TargetCatalog::find(const std::string& name, std::vector<std::string>* notes) {
  const std::string lowered = lower_case(name);
  if (const Named found = lookup_with_variant(name); found.descriptor != nullptr && !name.starts_with('+'))
    return resolve(found);
  if (path_exists(name) || lowered.ends_with(".target") || names_a_folder(name)) {
    library_.load_files({name}, parser());
    return last_after(0, name);
  }
  if (lowered.starts_with("tosa-")) return resolve({&composed_.emplace_back(from_tosa_string(name, notes))});
  throw no_such_target(name);
}

Descriptor TargetCatalog::from_tosa_string(const std::string& name, std::vector<std::string>* notes) const {
  const std::string lowered = lower_case(name);
  const std::string version = lowered.substr(5, lowered.find('+') - 5);
  const bool is_old = version == "0.80" || version == "0.80.0";
  if (!is_old && version != "1.0" && version != "1.0.0" && version != "1.0.1") {
    throw error("`{}` names TOSA {}, but only 1.0 is written", name, version)
        .with_help("use TOSA-1.0+INT or TOSA-1.0+FP");
  }
  std::set<const Descriptor*> chosen;
  for (std::size_t at = lowered.find('+'); at != std::string::npos; at = lowered.find('+', at + 1)) {
    std::string word = lowered.substr(at, lowered.find('+', at + 1) - at);
    if (is_old) word = word == "+mi" ? "+fp" : word == "+bi" ? "+int" : word;
    if (lookup(word) == nullptr) {
      std::string known;
      for (const Descriptor& each : descriptors_) known += each.name.starts_with('+') ? " " + each.name : "";
      throw error("`{}` has the unknown word `{}`", name, word.substr(1)).with_help("the words are" + known);
    }
    chosen.insert(lookup(word));
  }
  if (!chosen.contains(lookup("+int")) && !chosen.contains(lookup("+fp"))) {
    throw error("`{}` names no profile", name).with_help("add +INT or +FP");
  }

  Descriptor composed{.name = "TOSA-1.0", .parents = {{"tosa"}}};
  // TOSA's own words come before those that a chip's file adds.
  const SourceFile* tosa_file = lookup("tosa")->span.file;
  for (const bool is_own : {true, false}) {
    for (const Descriptor& each : descriptors_) {
      if (!chosen.contains(&each) || (each.span.file == tosa_file) != is_own) continue;
      composed.name += each.name;
      composed.parents.push_back({each.name});
    }
  }
  composed.about = lookup("tosa")->about;
  composed.settings.emplace_back("tosa_spec", Symbol(composed.name));
  if (is_old && notes != nullptr)
    notes->push_back(fmt::format("{} is taken as {}: TOSA 1.0 is written", name, composed.name));
  return composed;
}

const Descriptor* TargetCatalog::lookup(std::string_view name, const Descriptor* except) const {
  const auto found =
      std::find_if(descriptors_.rbegin(), descriptors_.rend(), [&, lowered = lower_case(name)](const Descriptor& each) {
        return &each != except && lower_case(each.name) == lowered;
      });
  return found == descriptors_.rend() ? nullptr : &*found;
}

TargetCatalog::Named TargetCatalog::lookup_with_variant(std::string_view name, const Descriptor* except) const {
  if (const Descriptor* found = lookup(name, except)) return {found};
  const std::string lowered = lower_case(name);
  for (const Descriptor& descriptor : descriptors_) {
    for (const std::int64_t variant : descriptor.variants) {
      if (&descriptor != except && lowered == fmt::format("{}-{}", lower_case(descriptor.name), variant))
        return {&descriptor, variant};
    }
  }
  return {};
}

Error TargetCatalog::no_such_target(std::string_view name) const {
  std::vector<std::string> names{"TOSA-1.0+FP", "TOSA-1.0+INT"};
  for (const Descriptor& descriptor : descriptors_) {
    names.push_back(descriptor.name);
    for (const std::int64_t variant : descriptor.variants)
      names.push_back(fmt::format("{}-{}", descriptor.name, variant));
  }
  // A chip is often called by a part of its name, such as `u55`.
  const auto whole = std::ranges::find_if(names, [&, part = lower_case(name)](const std::string& each) {
    return part.size() >= 3 && !each.starts_with('+') && each.find(part) != std::string::npos;
  });
  const std::string suggestion = whole != names.end() ? fmt::format("did you mean `{}`?", *whole)
                                                      : did_you_mean(name, {names.begin(), names.end()});
  return error("there is no target `{}`", name)
      .with_help(suggestion + (suggestion.empty() ? "" : " ") + "`rewrite targets` lists them");
}

TargetCatalog::Named TargetCatalog::parent_of(const Descriptor& descriptor, const Descriptor::Parent& parent) {
  try {
    if (const Named found = lookup_with_variant(parent.name, &descriptor); found.descriptor != nullptr) return found;
    if (!lower_case(parent.name).starts_with("tosa-")) throw no_such_target(parent.name);
    return {&composed_.emplace_back(from_tosa_string(parent.name, nullptr))};
  } catch (const Error& failure) {
    throw failure.at(parent.span);
  }
}

void TargetCatalog::collect_lineage(Named named, std::vector<Named>& lineage, int depth) {
  const Descriptor& descriptor = *named.descriptor;
  if (std::any_of(lineage.begin(), lineage.end(), [&](const Named& each) { return each.descriptor == &descriptor; }))
    return;
  if (depth == kMaxNesting) throw error("`{}` extends itself", descriptor.name).at(descriptor.span);
  for (const Descriptor::Parent& parent : descriptor.parents)
    collect_lineage(parent_of(descriptor, parent), lineage, depth + 1);
  lineage.push_back(named);
}

Target TargetCatalog::resolve(Named named) {
  const Descriptor& descriptor = *named.descriptor;
  std::vector<Named> lineage;
  collect_lineage(named, lineage, 0);
  Target target;
  std::optional<std::int64_t> variant;
  for (const Named& each : lineage) {
    merge(target, *each.descriptor, library_);
    if (!each.descriptor->variants.empty()) variant = each.variant.value_or(each.descriptor->default_variant);
  }
  target.name = descriptor.variants.empty() ? descriptor.name : fmt::format("{}-{}", descriptor.name, *variant);
  fill_in_texts(target, variant);
  if (target.vocabulary == TargetVocabulary::Tosa) target.capabilities.features.emplace("tosa");
  return target;
}

}  // namespace rewrite
