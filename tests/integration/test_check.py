"""The options of `rewrite check`."""


def test_rules_are_chosen_by_name(rewrite):
    assert "1 rule on 2" in rewrite("check", "--only", "compose_permutes", "--instances", "20", "--seed", "3").stdout
    assert "no rule or op has `no such name` in its name" in rewrite("check", "--only", "no such name", status=1).stderr


def test_the_count_of_instances_is_bounded(rewrite):
    assert "whole number" in rewrite("check", "--instances", "-1", status=2).stderr
    assert "at most" in rewrite("check", "--instances", "99999999999", status=2).stderr


def test_an_error_is_a_failure_and_a_warning_is_none(rewrite, tmp_path):
    (tmp_path / "my.rules").write_text("op demo.twice(x: tensor) = x * x\nexample (x: f32[2]) -> demo.twice(x)")
    assert rewrite("check", "my.rules").stdout == "0 rules on 0 instances, and 1 op definition: 0 errors, 1 warning\n"
    (tmp_path / "my.recorded").write_text("given (x: f32[2] = {0, 3}) -> demo.twice(x)\ngives () -> f32[2]{0, 6}\n")
    assert "doesn't give PyTorch's results" in rewrite("check", "my.rules", status=1).stderr


BY_BITS = """phase lower
rule by_bits: bit_xor(x, neg(x)) if x.dtype == i8 => bit_or(x, neg(x)) - bit_and(x, neg(x))
example (x: i8[4]) -> bit_xor(x, neg(x))
"""


def test_without_z3_a_rule_that_needs_it_is_only_tested(rewrite, tmp_path, monkeypatch):
    (tmp_path / "my.rules").write_text(BY_BITS)
    assert "by_bits: proved within these bounds: ranks up to 4" in rewrite("check", "my.rules").stdout
    assert "prove" not in rewrite("check", "my.rules", "--no-proofs").stdout
    monkeypatch.setenv("PATH", str(tmp_path))
    verdict = rewrite("check", "my.rules").stdout.splitlines()[0]
    assert verdict.startswith("by_bits: tested on ")
    assert verdict.endswith("not proved, because that takes Z3, which is not installed")


def test_many_verdicts_are_counted(rewrite):
    lines = rewrite("check", "--only", "drop_idle_").stdout.splitlines()
    proved = sum(": proved within these bounds: " in line for line in lines)
    assert proved > 10
    assert lines[-2].startswith(f"{proved} of {len(lines) - 2} exact rules proved within bounds")
