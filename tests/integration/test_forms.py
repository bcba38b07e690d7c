"""At -O2, Vela compiles several forms of a delegate, and the fastest is kept."""

import json
import shutil

import pytest

MODEL = "(x: i8[1,24,24,16]) -> tosa.max_pool2d(x, [5,5], [1,1], [2,2], [2,2])"


@pytest.fixture
def compile_for(rewrite, tmp_path):
    """Gives the report's delegate and the number of times that Vela ran, for a U55 with these lines added."""
    (tmp_path / "model.rir").write_text(MODEL)
    calls, counting = tmp_path / "calls", tmp_path / "counting"
    counting.write_text(f'#!/bin/sh\necho >> "{calls}"\nexec "{shutil.which("vela")}" "$@"\n')
    counting.chmod(0o755)

    def run(lines, *flags):
        calls.write_text("")
        (tmp_path / "my.target").write_text(f'target "my" extends "ethos-u55":\n{lines}\n')
        outputs = ["-o", "model.pte", "--report", "report.json", "--artifacts", "kept"]
        rewrite("compile", "model.rir", "--target", "my.target", "--vela", counting, *outputs, *flags)
        (delegate,) = json.loads((tmp_path / "report.json").read_text())["delegates"]
        return delegate, len(calls.read_text())

    return run


def test_the_fastest_form_is_kept_and_named(compile_for, rewrite):
    lines = "lacks separable_pools tries separable_pools, unheard_of"
    plain, runs = compile_for(lines)
    assert (plain["form"], runs) == (None, 1)
    assert rewrite("show", "kept/delegate_0.tosa").stdout.count("max_pool2d") == 1

    best, runs = compile_for(lines, "-O2")
    assert (best["form"], runs) == ("with separable_pools", 2)
    assert best["estimate"]["cycles"] < plain["estimate"]["cycles"]
    assert rewrite("show", "kept/delegate_0.tosa").stdout.count("max_pool2d") == 2


def test_a_form_that_is_slower_is_dropped(compile_for):
    best, runs = compile_for("tries separable_pools", "-O2")
    assert (best["form"], runs) == (None, 2)
    assert best["estimate"] == compile_for("")[0]["estimate"]


def test_a_budget_may_choose_a_slower_form(compile_for, rewrite, tmp_path):
    slower, _ = compile_for("lacks separable_pools")
    flash = (tmp_path / "model.pte").stat().st_size
    fitted, _ = compile_for("tries separable_pools", "--flash", str(flash))
    assert fitted["form"] == "without separable_pools"
    assert fitted["estimate"] == slower["estimate"]
    assert rewrite("show", "kept/delegate_0.tosa").stdout.count("max_pool2d") == 1


TWO_POOLS = """(x: i8[1,24,24,16])
  large = tosa.max_pool2d(x, [7,7], [1,1], [3,3], [3,3])
  -> tosa.max_pool2d(large, [2,2], [1,1], [0,0], [0,0])"""
# Without a guard, this saves cycles on a large window, and costs some on a small one.
SPLITTING_RULES = """version 2
/// Every pool goes by axes.
feature splits_pools
phase tune if has("splits_pools")
rule split_pool:
  tosa.max_pool2d(x, kernel, [1, 1], before, after) if min(kernel) > 1
  let columns = tosa.max_pool2d(x, [kernel[0], 1], [1, 1], [before[0], 0], [after[0], 0])
  => tosa.max_pool2d(columns, [1, kernel[1]], [1, 1], [0, before[1]], [0, after[1]])
"""


@pytest.mark.parametrize(
    ("lines", "form"),
    [("", "with splits_pools in 1 place"), ("features splits_pools", "without splits_pools in 1 place")],
)
def test_each_place_gets_the_form_that_suits_it(compile_for, rewrite, tmp_path, lines, form):
    (tmp_path / "model.rir").write_text(TWO_POOLS)
    (tmp_path / "my.rules").write_text(SPLITTING_RULES)
    best, runs = compile_for(f"lacks separable_pools {lines} tries splits_pools", "--rules", "my.rules", "-O2")
    assert (best["form"], runs) == (form, 3)
    assert rewrite("show", "kept/delegate_0.tosa").stdout.count("max_pool2d") == 3
    for everywhere in ("", "features splits_pools"):
        other, _ = compile_for(f"lacks separable_pools {everywhere}", "--rules", "my.rules")
        assert best["estimate"]["cycles"] < other["estimate"]["cycles"]
