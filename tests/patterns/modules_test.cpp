// What names mean in a file, in which order rules go, and how both versions of the language live together.
#include <map>

#include "ir/support/os/file.hpp"
#include "tests/support/own_rules.hpp"

namespace rewrite::testing {
namespace {

std::string error_loading(std::string text) {
  return error_of([&] { Toolchain().add_rules(std::move(text)); });
}

/// Those of `names` that are loaded, in the order in which they are tried.
std::string order_of(const Library& library, const std::set<std::string_view>& names) {
  std::string order;
  for (const Rule* rule : library.rule_outlines()) {
    if (names.contains(rule->name.text())) order += fmt::format("{}{} ", rule->name.text(), rule->batch > 0 ? "*" : "");
  }
  return order;
}

TEST_CASE("modules: a function is private unless it is exported and its file is used") {
  const ScratchFolder folder;
  folder.write("a.rules", "version 2\nfn own() = 1\nexport fn one() = own()\nexport fn both() = 1");
  folder.write("b.rules", "version 2\nfn own() = 2\nexport fn two() = own()\nexport fn both() = 2");
  const auto loading = [&](std::string text) {
    return error_of([&] { const Library library({folder.write("c.rules", std::move(text))}); });
  };
  CHECK(loading("version 2\nuse \"a.rules\", \"b.rules\"\nfn three() = one() + two()") == "no error");
  CHECK(loading("import \"a.rules\"\nfn again() = one()") == "no error");
  check_contains(loading("version 2\nuse \"a.rules\"\nfn f() = own()"), "a.rules:2 is not exported");
  check_contains(loading("version 2\nuse \"a.rules\", \"b.rules\"\nfn f() = both()"), "two modules export `both`");
  check_contains(loading("version 2\nfn f(x) = in_shape(x, [1])"), "add `use core.shapes`");
  CHECK(loading("version 2\nuse core\nfn f(x) = in_shape(x, [1])") == "no error");
  check_contains(loading("version 2\nuse core.shaps"), "did you mean `core.shapes`?");
}

TEST_CASE("modules: version 1 sees the frozen functions, and has none of the new words") {
  CHECK(error_loading("fn f(x) = peak_5(x) + bounds_3(x)[0]") == "no error");
  CHECK(error_loading("version 2\nuse version_1\nfn f(x) = peak_5(x) if has(\"laid_out\") else 0") == "no error");
  Rules rules("rule pattern: sub(scalar, through) let every = scalar\n if has(\"anything\") || true => every");
  rules.check("-> sub(x, y)", "-> x");
  check_contains(error_loading("pattern p(a) = neg(a)"), "needs `version 2`");
  check_contains(error_loading("version 2\nrule r priority 1: neg(a) => a"), "fmt --upgrade");
}

TEST_CASE("modules: features and settings are declared, in rules, tests and descriptors alike") {
  const auto guarded = [](std::string_view guard) {
    return error_loading(fmt::format("version 2\nrule r: neg(a) if {} => a", guard));
  };
  check_contains(guarded("has(\"fuses_table\")"), "did you mean `fuses_tables`?");
  check_contains(guarded("setting(\"mac\") > 1"), "did you mean `macs`?");
  check_contains(guarded("has(\"macs\")"), "is a setting, and not a feature");
  check_contains(guarded("setting(\"macs\")"), "must be bool, but this is int");
  check_contains(guarded("has(\"laid_out\")"), "use the phase");
  check_contains(guarded("has(\"accepts gelo\")"), "did you mean `gelu`?");
  check_contains(error_loading("version 2\nfeature mine"), "add a `///` comment");
  check_contains(error_loading("version 2\n/// Doc.\nsetting mine: int = \"a\""), "the default must be int");
  check_contains(error_loading("version 2\n/// Doc.\nfeature macs"), "already declared otherwise");
  check_contains(error_loading("version 2\nrule r: neg(a) => a\nexample with \"tossa\" (x: f32[1]) -> neg(x)"),
                 "`tosa`");

  const auto describing = [](std::string text) { return error_of([&] { Toolchain().add_target(std::move(text)); }); };
  check_contains(describing("version 2\ntarget \"t\":\n  features no_bol"), "did you mean `no_bool`?");
  check_contains(describing("version 2\ntarget \"t\":\n  set macs = \"many\""), "`macs` must be int");
  CHECK(describing("version 2\ntarget \"t\":\n  features mine\n/// Doc.\nfeature mine") == "no error");
  CHECK(describing("target \"t\":\n  features no_bol") == "no error");

  Rules rules("version 2\r\n/// Doc.\r\nsetting gain: float = 3\r\nrule r: neg(a) => a * setting(\"gain\")");
  rules.check("-> neg(x)", "-> mul(x, f32[]{3})");
  rules.capabilities.settings["gain"] = 4.0;
  rules.check("-> neg(x)", "-> mul(x, f32[]{4})");
}

TEST_CASE("order: a rule moves just past those that it names") {
  Toolchain tools;
  tools.add_rules(R"(version 2
    rule a after c: neg(x) => x
    rule b last: neg(x) => x
    rule c: neg(x) => x
    rule d after drop_idle_cast: neg(x) => x
    rule e before a: neg(x) => x
    rule f first: neg(x) => x
    rule g after drop_idle_cast: neg(x) => x)");
  CHECK(order_of(tools.library, {"a", "b", "c", "d", "e", "f", "g", "drop_idle_cast", "fold_cast_chain"}) ==
        "f* c* e* a* drop_idle_cast d* g* fold_cast_chain b* ");
  check_contains(error_loading("version 2\nrule a before b: neg(x) => x\nrule b before a: neg(x) => x"), "contradicts");
  check_contains(error_loading("version 2\nrule a before drop_idle_cats: neg(x) => x"),
                 "did you mean `drop_idle_cast`?");
  check_contains(error_loading("version 2\nrule a before table_int8: neg(x) => x"), "is in the phase `lower`");
}

TEST_CASE("order: only `override` replaces a rule, and takes its place") {
  const auto order_with = [](std::string text) {
    Toolchain tools;
    tools.add_rules(std::move(text));
    return order_of(tools.library, {"drop_idle_cast", "fold_cast_chain"});
  };
  CHECK(order_with("version 2  override rule fold_cast_chain: neg(x) => x") == "drop_idle_cast fold_cast_chain* ");
  CHECK(order_with("version 2  rule fold_cast_chain: neg(x) => x") ==
        "fold_cast_chain* drop_idle_cast fold_cast_chain ");
  CHECK(order_with("rule fold_cast_chain: neg(x) => x") == "fold_cast_chain* drop_idle_cast ");
  check_contains(error_loading("version 2  override rule fold_cast: neg(x) => x"), "no rule `fold_cast` to override");
}

TEST_CASE("order: a priority ranks among the shipped rules as it did when they had theirs") {
  Toolchain tools;
  tools.add_rules(R"(phase lower
    rule low priority -20: quantize(...) => result
    rule plain: quantize(...) => result
    rule tied priority 10: quantize(...) => result
    rule top priority 20: quantize(...) => result)");
  CHECK(order_of(tools.library, {"low", "plain", "tied", "top", "requantize", "table_int8", "average_codes"}) ==
        "top* requantize tied* table_int8 average_codes plain* low* ");
}

TEST_CASE("order: the rules that were shipped in version 1 keep to the priorities that they had") {
  const std::string released = "\n" + std::string(read_file("tests/fixtures/version_1/rule_names.txt").text());
  const Library& library = Toolchain::shipped().library;
  std::map<std::pair<Phase, const OpDef*>, const Rule*> previous;
  for (const Rule* rule : library.rules()) {
    if (rule->is_definition || rule->is_claim) continue;
    if (released.find(fmt::format("\n{}\n", rule->name.text())) == std::string::npos) continue;
    for (const OpDef* root : rule->roots) {
      const Rule* before = std::exchange(previous[{leader_of(rule->phase.value()), root}], rule);
      if (before == nullptr) continue;
      CHECK_MESSAGE(library.priority_of(*before) >= library.priority_of(*rule), before->name.text(), " is before ",
                    rule->name.text());
    }
  }
}

}  // namespace
}  // namespace rewrite::testing
