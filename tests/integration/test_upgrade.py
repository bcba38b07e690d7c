"""`rewrite fmt --upgrade`: a file does after it what it did before."""

import random
import re
import shutil

import pytest


def write(rewrite, **texts):
    for name, text in texts.items():
        (rewrite.folder / name.replace("_", ".")).write_text(text)


def upgraded(rewrite, name, *others):
    rewrite("fmt", "--upgrade", name, *others)
    assert rewrite("fmt", "--upgrade", "--check", name, *others).stdout == ""
    return (rewrite.folder / name).read_text()


@pytest.mark.parametrize("calls", [["."], ["library.rules", "chip.target"], ["chip.target", "library.rules"]])
def test_the_kept_files_of_version_1(rewrite, project, tmp_path, calls):
    shutil.copytree(project / "tests/fixtures/version_1", tmp_path, dirs_exist_ok=True)
    write(rewrite, model_rir="(x: f32[2,3]) -> sin(cos(neg(kept.scaled_relu(x, gain: 4.0))))")

    def behaviour():
        compiled = rewrite("compile", "model.rir", "--target", "chip.target", "-o", "out.rir")
        described = re.sub(r"target:\d+", "", rewrite("targets", "chip.target").stdout)  # less the line numbers
        return rewrite("test", "library.rules").stdout, (tmp_path / "out.rir").read_text(), compiled.stderr, described

    before = behaviour()
    for path in calls:
        rewrite("fmt", "--upgrade", path)
        assert behaviour() == before
    assert all("\nversion 2\n" in (tmp_path / name).read_text() for name in ("library.rules", "chip.target"))


def test_each_word_is_converted(rewrite):
    write(
        rewrite,
        base_rules="rule shared: neg(x) if false => x",
        my_rules="""\
// Opens the file.
/// Twice.
fn twice(n) = 2 * n
rule shared: neg(x) if is_computed(x) && twice(setting("lanes", 4)) > 9 => x
phase cleanup if has("tosa") && has("laid_out") && (has("mine") || has("int"))
rule late priority -30 within 1 steps: tosa.abs(x) if false => x
phase cleanup if !has("laid_out")
rule early priority 30: tosa.abs(x) if false => x
phase cleanup if has("turning")
phase tune if has("laid_out")
""",
    )
    expected = """\
// Opens the file.
version 2
use version_1

/// Holds for a target that lists it.
feature mine
/// A value that a target may set.
setting lanes: any = none

/// Twice.
export fn twice(n) = 2 * n
override rule shared: neg(x) if is_computed(x) && twice(setting("lanes", 4)) > 9 => x
phase polish if has("tosa") && (has("mine") || has("int"))
rule late last within 1 steps: tosa.abs(x) if false => x
phase arrange
rule early first: tosa.abs(x) if false => x
phase turn
phase tune if has("laid_out")
"""
    assert upgraded(rewrite, "my.rules", "--rules", "base.rules") == expected


def test_every_comment_is_kept(rewrite):
    write(rewrite, base_rules="rule shared: neg(x) if false => x")
    text = """\
rule shared priority // 1
  3: neg(x) if false => x  // 2
// 3
phase cleanup if has("laid_out")  // 4
  && has("tosa")
/// 5
fn one() = 1
// 6
"""
    write(rewrite, my_rules=text)
    after = upgraded(rewrite, "my.rules", "--rules", "base.rules")
    assert re.findall("//.*", after) == re.findall("//.*", text)
    assert after.startswith("version 2\nuse version_1\noverride rule shared first")


@pytest.mark.parametrize("seed", range(4))
def test_priorities_become_the_same_order(rewrite, seed):
    choose = random.Random(seed).choice
    listed = rewrite("rules", "--op", "quantize", "--phase", "lower").stdout.splitlines()
    names = [*(f"mine_{i}" for i in range(12)), choose(listed).split()[1]]
    priorities = [-30, -20, -2, -1, 0, 0, 1, 2, 5, 9, 20, 30]
    rules = [f"rule {name} priority {choose(priorities)}: quantize(x, ...) if false => x\n" for name in names]
    write(
        rewrite,
        a_rules='import "b.rules"\nphase lower\n' + "".join(rules[5:]),
        b_rules="phase lower\n" + "".join(rules[:5]),
    )

    def order():
        return rewrite("rules", "--op", "quantize", "--rules", "a.rules").stdout

    before = order()
    assert "priority" not in upgraded(rewrite, "a.rules", "b.rules")
    assert order() == before


def test_functions_are_found_through_other_imports_and_in_the_importer(rewrite, tmp_path):
    (tmp_path / "lib").mkdir()
    write(
        rewrite,
        top_rules='import "lib/mid.rules"\nfn up(x) = abs(x)\nrule r: abs(neg(x)) => low(x)\n'
        "example (x: f32[2]) -> abs(neg(x))",
    )
    (tmp_path / "lib/mid.rules").write_text('import "low.rules"')
    (tmp_path / "lib/low.rules").write_text("fn low(x) = up(x)")
    assert 'use "lib/mid.rules"\nuse "lib/low.rules"\n' in upgraded(rewrite, "top.rules", "lib")
    assert 'use "../top.rules"' in (tmp_path / "lib/low.rules").read_text()
    assert rewrite("test", "top.rules").stdout == "1 passed, 0 failed\n"


def test_files_that_are_upgraded_apart_still_load_together(rewrite):
    write(
        rewrite,
        my_rules='rule r: sin(x) if has("blunt") && setting("gain", 0.5) > 1 => x',
        my_target='target "t":\n  vocabulary core\n  payload graph\n  accepts sin, neg\n'
        '  features blunt\n  set gain = 2\n  limit neg: is_computed(result) "no"',
        model_rir="(x: f32[2]) -> neg(sin(x))",
    )
    assert "use version_1" not in upgraded(rewrite, "my.rules")
    assert "use version_1" in upgraded(rewrite, "my.target")
    rewrite("compile", "model.rir", "--rules", "my.rules", "--target", "my.target", "-o", "out.rir")
    assert "sin(" not in (rewrite.folder / "out.rir").read_text()


def test_new_words_and_operators_of_patterns_change_nothing(rewrite):
    text = """\
fn every(xs) = all(xs)
op demo.scale(x: tensor, by: operand) = x * by
op demo.scales(x: tensor, by: operand[]) = x * by[0]
rule by_one: demo.scale(scalar, 1) if every ([scalar.rank > 0]) => scalar
rule by_ones: demo.scales(through, each 1) => through
rule negated: neg(x) if x is demo.scale(y, -1) && (x is _ * 2) == 2 => y
"""
    for rule, call in [
        ("by_one", "demo.scale(x, {})"),
        ("by_ones", "demo.scales(x, [{}])"),
        ("negated", "neg(demo.scale(x, {}))"),
    ]:
        number = -1 if rule == "negated" else 1
        text += f"test {rule}:\n given (x: f32[2]) -> {call.format(number)}\n expect (x: f32[2]) -> x\n"
        text += f"test {rule}:\n given (x: f32[2]) -> {call.format(f'f32[]{{{number}}}')}\n expect unchanged\n"
    write(rewrite, my_rules=text)
    assert rewrite("test", "my.rules").stdout == "6 passed, 0 failed\n"
    assert "demo.scale(scalar, number_1 @ 1) if !is_tensor(number_1)" in upgraded(rewrite, "my.rules")
    assert rewrite("test", "my.rules").stdout == "6 passed, 0 failed\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\n\nrule r: neg(x) => missing(x)", "bad.rules:3:19: error: there is no op or function `missing`"),
        ('rule r: neg(x) if has("macs") => x', "`macs` is a setting"),
        ('rule r: neg(x) if has("two words") => x', "bad.rules: error: `two words` is not a name"),
    ],
)
def test_after_a_failure_no_file_is_changed(rewrite, tmp_path, text, said):
    write(rewrite, bad_rules=text, good_rules="fn one() = 1\n")
    assert said in rewrite("fmt", "--upgrade", "good.rules", "bad.rules", status=1).stderr
    assert [(tmp_path / name).read_text() for name in ("bad.rules", "good.rules")] == [text, "fn one() = 1\n"]
