"""Programs for Exynos hold our own graph, which `rewrite run` executes."""

import numpy as np
import pytest

X = np.random.default_rng(0).standard_normal((1, 2, 6, 7), np.float32)


@pytest.mark.parametrize(("scheme", "error"), [(None, 1e-5), ("int8", 0.05)])
def test_the_example_is_one_delegate_that_needs_the_sdk(scheme, error, rewrite, project, load_pte, evaluate, tmp_path):
    example = project / "examples/keyword_spotting"
    flags = ["--quantize", scheme, "--calibration", example / "calibration.npz"] if scheme else []
    summary = rewrite("compile", example / "model.pt2", "--target", "exynos-e9955", "-o", "model.pte", *flags).stdout
    assert "not on an Exynos device: that needs Samsung's" in summary
    program = load_pte(tmp_path / "model.pte")
    assert (program.backend_ids, program.host_kernels()) == (["RewriteBackend"], {})
    (scores,) = evaluate("model.pte", dict(np.load(example / "input.npz")))
    expected = np.load(example / "expected.npz")["arr_0"]
    assert np.linalg.norm(scores - expected) < error * np.linalg.norm(expected)


def test_a_dilated_max_pool_stays_whole(rewrite, tmp_path):
    (tmp_path / "model.rir").write_text("(x: f32[1,2,6,7]) -> max_pool(x, [2,2], [1,1], [0,0], [0,0], [2,2])")
    delegate = rewrite("opt", "model.rir", "--target", "exynos-e9955").stdout.partition("delegate 0")[2]
    (op,) = [line for line in delegate.splitlines() if " = " in line]
    assert "max_pool(" in op
    assert "dilation: [2,2]" in op


@pytest.mark.parametrize("chip", ["exynos-e9955", "exynos-e9965"])
@pytest.mark.parametrize(
    "result",
    [
        "sigmoid(x)",
        "tanh(x)",
        "log(x)",
        "sin(x)",
        "cos(x)",
        "pow(x, x)",
        "sum(x, [1,3])",
        "take(x, i, 2)",
    ],
)
def test_an_op_of_the_backend_stays_whole(chip, result, rewrite, tmp_path):
    (tmp_path / "model.rir").write_text(f"(x: f32[1,2,6,7], i: i32[3]) -> {result}")
    delegate = rewrite("opt", "model.rir", "--target", chip).stdout.partition("delegate 0")[2]
    (op,) = [line for line in delegate.splitlines() if " = " in line]
    assert f" = {result.partition('(')[0]}(" in op


@pytest.mark.parametrize(("arguments", "delegated"), [("3", True), ("2", False), ("3, false", False)])
def test_topk_takes_only_the_largest_along_the_last_axis(arguments, delegated, rewrite, tmp_path):
    graph = f"(x: f32[1,2,6,7])\n  values, places = topk(x, 2, {arguments})\n-> values, places"
    (tmp_path / "model.rir").write_text(graph)
    summary = rewrite("compile", "model.rir", "--target", "exynos-e9955", "-o", "model.pte").stdout
    assert ("host: 0 kernel calls" in summary, "only the largest values" in summary) == (delegated, not delegated)


@pytest.mark.parametrize(
    "result",
    [
        "max_pool(x, [3,2], [2,2], [0,0], [1,1], [1,1])",
        "avg_pool(x, [3,3], [2,2], [0,1], [1,1])",
        "conv(view(x, [1,2,42]), f32[3,2,3]{random 1}, none, [2], [1], [1], [1])",
        "conv(view(x, [1,1,2,6,7]), f32[3,1,2,2,2]{random 1}, none, [1,1,1], [1,0,0], [0,0,0], [1,1,1])",
        "layer_norm(x, none, none, 2, 1e-5)",
        "pad(x, [0,0,1,0], [0,1,0,2], 0.5)",
        "repeat(x, [2,1,3,1])",
        "concat([f32[1,1,6,7]{1}, x, f32[1,1,6,7]{2}], 1)",
        "mul(tanh(x), sigmoid(reverse(x, 3)))",
        "sum(abs(amax(x, [2])), [1])",
    ],
)
def test_what_breaks_a_limit_is_delegated_in_another_form(result, rewrite, evaluate, tmp_path):
    (tmp_path / "model.rir").write_text(f"(x: f32[1,2,6,7]) -> {result}")
    summary = rewrite("compile", "model.rir", "--target", "exynos-e9955", "-o", "model.pte").stdout
    assert "1 delegate" in summary
    assert "host: 0 kernel calls" in summary
    np.testing.assert_allclose(evaluate("model.pte", {"x": X}), evaluate("model.rir", {"x": X}), rtol=1e-5, atol=1e-6)
