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
