"""`rewrite rules`."""

import pytest

RULES = """\
version 2
phase decompose if has("demo_wide")

/// The chip has Zebra lanes.
feature demo_wide
/// How many zebra lanes.
setting demo_lanes: int = 4

/// Counts zebra stripes.
export fn demo_stripes(x: tensor, gap: int = 1) = x.rank + gap
/// Hides zebra stripes.
fn demo_hidden() = 1
/// A zebra, negated.
export pattern demo_negated(x) = neg(x)
/// Whether a zebra is positive.
export analysis demo_positive(t) -> bool:
  abs(_) => true
  _ => false

/// Even functions
/// ignore a zebra's sign.
for even in [cos, abs]
rule demo_even after demo_twice:
  even(demo_negated(x)) if is_float(x) => even(x)
example (x: f32[2]) -> even(neg(x))

rule demo_twice:
  abs(abs(x)) => abs(x)

test demo_twice:
  given  (x: f32[2]) -> abs(abs(x))
  expect (x: f32[2]) -> abs(x)

rule demo_wrong:
  sin(neg(x)) => sin(x)
example (x: f32[2]) -> sin(neg(x))
"""


@pytest.fixture
def rules(rewrite, tmp_path):
    (tmp_path / "my.rules").write_text(RULES)
    return lambda *arguments, **options: rewrite("rules", "--rules", "my.rules", *arguments, **options)


def columns(ran):
    return [line.split("(")[0].replace(":", "").split()[:2] for line in ran.stdout.splitlines()]


def test_rules_are_listed_in_the_order_in_which_they_are_tried(rules):
    listed = columns(rules("--op", "abs"))
    assert [name for phase, name in listed if phase == "decompose"][:2] == ["demo_twice", "demo_even"]
    assert listed.index(["decompose", "demo_even"]) < [phase for phase, _ in listed].index("host")
    assert listed[-1] == ["op", "abs"]
    assert columns(rules("--op", "cos", "--phase", "decompose", "demo")) == [["decompose", "demo_even"]]


def test_words_are_found_in_names_and_docs_of_every_kind(rules):
    assert columns(rules("ZEBRA")) == [
        ["decompose", "demo_even"],
        ["analysis", "demo_positive"],
        ["feature", "demo_wide"],
        ["function", "demo_stripes"],
        ["pattern", "demo_negated"],
        ["setting", "demo_lanes"],
    ]
    assert columns(rules("lanes", "zebra", "--kind", "setting")) == [["setting", "demo_lanes"]]


def test_a_page_has_the_doc_place_verdict_and_source(rules):
    page = rules("demo_even").stdout
    head = "rule demo_even\n  Even functions\n  ignore a zebra's sign.\nPlace: my.rules:23\n"
    assert page.startswith(head + 'Phase: decompose if has("demo_wide")\nCheck: for cos, ')
    assert "Check: for abs, " in page
    assert page.endswith(RULES[RULES.index("\nfor even") : RULES.index("\nrule demo_twice")])
    assert "  expect (x: f32[2]) -> abs(x)\n" in rules("demo_twice").stdout


def test_a_wrong_rule_is_not_said_to_be_checked(rules):
    verdicts = [rules(name).stdout.split("Check: ")[1].split()[0] for name in ("demo_twice", "demo_wrong")]
    assert verdicts[0] in ("proved", "tested")
    assert verdicts[1] not in ("proved", "tested")


def test_a_page_says_how_to_reach_a_shipped_function(rewrite):
    assert "Needs: use version_1\n" in rewrite("rules", "is_computed").stdout


def test_a_built_in_function_has_its_row_of_the_manual(rewrite):
    page = rewrite("rules", "gcd").stdout
    assert "`floor_div(a, b)`, `ceil_div(a, b)`, `gcd(a, b)`: That function of two ints." in page


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["demo_twise"], 1, "did you mean `demo_twice`?"),
        (["--op", "abss"], 1, "did you mean `abs`?"),
        (["--phase", "lowering"], 2, "it is one of import, "),
        (["--phase", "quantize", "--op", "sin"], 1, "there is no such rule"),
    ],
)
def test_nothing_found_is_a_failure(rules, arguments, status, said):
    assert said in rules(*arguments, status=status).stderr
