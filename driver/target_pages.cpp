#include "driver/target_pages.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "ir/framework.hpp"
#include "ir/support/words.hpp"
#include "passes/support.hpp"
#include "patterns/check/mentions.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kPageWidth = 100;

using Names = std::set<std::string>;

/// A heading and its words, wrapped; nothing if there are none.
std::string paragraph(std::string_view heading, const Names& words) {
  if (words.empty()) return "";
  std::string text = fmt::format("\n{}:", heading);
  std::size_t column = kPageWidth;
  for (const std::string& word : words) {
    const bool wraps = column + word.size() >= kPageWidth;
    text += (wraps ? "\n  " : " ") + word;
    column = (wraps ? 2 : column + 1) + word.size();
  }
  return text + "\n";
}

std::string lines(std::string_view heading, const std::vector<std::string>& entries) {
  std::string text = entries.empty() ? "" : fmt::format("\n{}:\n", heading);
  for (const std::string& entry : entries) text += fmt::format("  {}\n", entry);
  return text;
}

Names features_of(const Target& target) {
  Names features(target.capabilities.features.begin(), target.capabilities.features.end());
  std::erase_if(features, [](const auto& feature) { return feature.starts_with(kAcceptsPrefix); });
  return features;
}

Names ops_of(const Target& target, const OpTable& ops) {
  Names names;
  for (const OpDef* op : ops.all()) {
    if (target.speaks(*op) && op->name != "const") names.insert(op->name);
  }
  return names;
}

Names only_in(const Names& a, const Names& b) {
  Names rest;
  std::set_difference(a.begin(), a.end(), b.begin(), b.end(), std::inserter(rest, rest.end()));
  return rest;
}

bool is_same_line(const Limit& a, const Limit& b) {
  return a.span.file == b.span.file && a.span.offset == b.span.offset;
}

/// One entry for each line of a descriptor, though the line may name several ops.
std::vector<std::string> limits_of(const Target& target, const Target* but_not_of = nullptr) {
  std::vector<std::string> entries;
  const std::vector<Limit>& limits = target.limits();
  for (auto first = limits.begin(); first != limits.end();) {
    const auto on_this_line = [&](const Limit& other) { return is_same_line(*first, other); };
    const auto end = std::find_if_not(first, limits.end(), on_this_line);
    if (but_not_of == nullptr || std::none_of(but_not_of->limits().begin(), but_not_of->limits().end(), on_this_line)) {
      const std::string ops = joined(std::span(first, end),
                                     [](const Limit& each) { return each.op != nullptr ? each.op->name : "any op"; });
      entries.push_back(fmt::format("{}{}\n      {} [{}]", first->reason, first->soft ? " (soft: not with -O2)" : "",
                                    ops, first->span.place()));
    }
    first = end;
  }
  return entries;
}

std::string describe_support(const Survey& survey) {
  const std::string_view scheme = to_string(survey.scheme);
  Names taken;
  std::vector<std::string> left;
  for (const auto& [name, support] : survey.ops) {
    if (support.uses_on_host == 0) {
      taken.insert(name);
    } else {
      left.push_back(
          fmt::format("{}{}: {}", name, support.verdict() == "partly" ? ", in some uses" : "", support.reason));
    }
  }
  return paragraph(fmt::format("Runs these {} ops of models in {}", taken.size(), scheme), taken) +
         lines(fmt::format("Doesn't run these {} in {}", left.size(), scheme), left);
}

/// What `a` has and `b` lacks. `takes_more` is set if that lets `a` take anything that `b` doesn't.
std::string one_side(const OpTable& ops, const Target& a, const Target& b, bool& takes_more) {
  const Names own_ops = only_in(ops_of(a, ops), ops_of(b, ops));
  const Names own_features = only_in(features_of(a), features_of(b));
  const auto is_asked_by_a_limit = [&](const std::string& feature) {
    return std::any_of(a.limits().begin(), a.limits().end(), [&](const Limit& limit) {
      return std::ranges::count(check::mentions_of(*limit.condition).features, feature) > 0;
    });
  };
  takes_more = !own_ops.empty() || !limits_of(b, &a).empty() ||
               std::any_of(own_features.begin(), own_features.end(), is_asked_by_a_limit);
  return paragraph(fmt::format("Features only of {}", a.name), own_features) +
         paragraph(fmt::format("Ops only of {}", a.name), own_ops) +
         lines(fmt::format("Limits only of {}", a.name), limits_of(a, &b));
}

}  // namespace

std::string list_targets(const TargetCatalog& catalog) {
  std::string text;
  std::string words;
  for (const Descriptor& descriptor : catalog.descriptors()) {
    if (descriptor.name.starts_with('+')) {
      words += " " + descriptor.name;
      continue;
    }
    const std::string variants =
        descriptor.variants.empty() ? "" : fmt::format("[-{}]", joined(descriptor.variants, "|"));
    const std::string name = descriptor.name == "tosa" ? "TOSA-1.0+WORD..." : descriptor.name + variants;
    text += fmt::format("{:<36}{}\n", name, descriptor.about);
  }
  return text + fmt::format("\nThe words of a TOSA string are{}.\nA descriptor file is a target too.\n", words);
}

std::string list_ops(const OpTable& ops) {
  std::string text;
  for (const OpDef* op : ops.all()) {
    if (!op->has(Trait::Pinned) && ops.find(op->name) == op)
      text += op->signature() + (op->returns_list ? " -> tensor[]\n" : "\n");
  }
  return text;
}

std::string describe_target(Library& library, const Target& target, const Target& host) {
  std::string text = fmt::format("{}: {}\n", target.name, target.about);
  if (target.vocabulary != TargetVocabulary::Host) text += fmt::format("Backend id: {}\n", target.backend);
  for (const std::string& notice : target.notices) text += fmt::format("Note: {}\n", notice);
  text += paragraph("Features", features_of(target)) +
          paragraph("Tried both ways with -O2", {target.tries.begin(), target.tries.end()}) +
          paragraph("Ops", ops_of(target, library.ops())) + lines("Limits", limits_of(target));
  for (const Survey& survey : survey_support(library, target, host)) text += describe_support(survey);
  return text;
}

std::string compare_targets(Library& library, const Target& a, const Target& b, const Target& host) {
  bool a_takes_more = false;
  bool b_takes_more = false;
  std::string text = one_side(library.ops(), a, b, a_takes_more);
  text += one_side(library.ops(), b, a, b_takes_more);
  const std::vector<Survey> surveys_of_b = survey_support(library, b, host);
  for (const auto& [scheme, ops] : survey_support(library, a, host)) {
    const auto same = std::ranges::find(surveys_of_b, scheme, &Survey::scheme);
    if (same == surveys_of_b.end()) continue;
    const std::map<std::string, OpSupport>& on_b = same->ops;
    Names better_on_a;
    Names better_on_b;
    for (const auto& [name, on_a] : ops) {
      if (on_a.uses_on_host != on_b.at(name).uses_on_host)
        (on_a.uses_on_host < on_b.at(name).uses_on_host ? better_on_a : better_on_b).insert(name);
    }
    text += paragraph(fmt::format("Ops of models in {} of which {} runs more uses", to_string(scheme), a.name),
                      better_on_a);
    text += paragraph(fmt::format("Ops of models in {} of which {} runs more uses", to_string(scheme), b.name),
                      better_on_b);
  }
  if (a_takes_more == b_takes_more) {
    return fmt::format("{} and {} {}.\n{}", a.name, b.name,
                       a_takes_more ? "each take what the other doesn't" : "take the same ops", text);
  }
  return fmt::format("{} takes a subset of what {} takes.\n{}", a_takes_more ? b.name : a.name,
                     a_takes_more ? a.name : b.name, text);
}

std::string support_table(Library& library, const std::vector<Target>& targets, const Target& host) {
  std::string heading = "| Op |";
  std::string rule = "|---|";
  std::map<std::string, std::string> rows;
  for (const Target& target : targets) {
    for (const auto& [scheme, ops] : survey_support(library, target, host)) {
      heading += fmt::format(" {} {} |", target.name, to_string(scheme));
      rule += "---|";
      for (const auto& [name, support] : ops) rows[name] += fmt::format(" {} |", support.verdict());
    }
  }
  std::string text;
  for (const Framework& framework : kFrameworks) {
    text += fmt::format("{}## {}\n\n{}\n{}\n", text.empty() ? "" : "\n", framework.name, heading, rule);
    for (const auto& [name, cells] : rows) {
      if (framework_of(*library.ops().find(name)) == &framework) text += fmt::format("| `{}` |{}\n", name, cells);
    }
  }
  return text;
}

}  // namespace rewrite
