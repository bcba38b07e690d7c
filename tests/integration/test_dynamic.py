"""Exports with control flow, `item()` and symbolic sizes, in ExecuTorch's runtime and against NumPy.

The models are in tests/fixtures/make_fixtures.py.
"""

import numpy as np
import pytest


@pytest.fixture
def compiled(rewrite, project, tmp_path, load_pte):
    """`compiled(name, *options)` is the loaded program of that export."""

    def compile_and_load(name, *options, target="TOSA-1.0+FP"):
        rewrite("compile", project / f"tests/fixtures/pt2/{name}.pt2", "--target", target, *options, "-o", "p.pte")
        return load_pte(tmp_path / "p.pte")

    return compile_and_load


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def flow(xs):
    total, results = np.zeros(2), []
    for x in xs:
        row = x.sum(0)
        while x.sum() > 0 and row.max() > 1:
            total, row = total + row, row * [0.5, 0.25]
        results.append(row if x.sum() > 0 else row - total)
    return results


def test_a_loop_inside_a_branch_writes_to_state(compiled, rewrite, evaluate, project):
    xs = normal(12, 3, 2) * 3
    program = compiled("flow")
    np.testing.assert_allclose([program.run([x])[0] for x in xs], flow(xs), rtol=1e-4)
    rewrite("opt", project / "tests/fixtures/pt2/flow.pt2", "-o", "written.pt2")
    assert "flow.while(" in rewrite("show", "written.pt2").stdout
    np.testing.assert_allclose(evaluate("written.pt2", {"x": xs})[0], flow(xs), rtol=1e-4)


def test_a_slice_at_the_result_of_item_is_written_in_place(compiled):
    program, cache = compiled("position"), np.zeros((8, 64))
    for x, step in zip(normal(4, 2, 64), (2, 0, 1, 2), strict=True):
        start = step * 2 + 1
        cache[start : start + 2] = x
        np.testing.assert_allclose(program.run([x, np.array(step)])[0], cache[::2].sum(1) * start / 2, rtol=1e-4)
    assert program.host_kernels()["aten::index_put_"] == 1


def test_each_size_is_a_method_and_one_file_calibrates_them(compiled, tmp_path):
    xs, longer = normal(40, 5, 4), normal(40, 6) / 4
    np.savez(tmp_path / "samples.npz", xs, longer)
    quantize = ("--quantize", "int8", "--calibration", "samples.npz")
    first = compiled("sizes", "--size", "x.0=3,5", "--size", "times=2", *quantize, target="TOSA-1.0+INT")
    for method, rows in ((first, 3), (first.method("forward_5"), 5)):
        x, other = xs[1, :rows], longer[1, : rows + 1]
        np.testing.assert_allclose(method.run([x, other])[0], x.reshape(-1, 2) * 2 + other.sum() / rows, atol=0.1)


def test_a_size_of_another_name_is_refused_with_those_that_there_are(rewrite, project):
    refused = rewrite("opt", project / "tests/fixtures/pt2/sizes.pt2", "--size", "rows=4", status=1)
    assert "it has longer.0, times, x.0, x.1" in refused.stderr
