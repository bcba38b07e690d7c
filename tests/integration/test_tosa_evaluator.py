"""Our TOSA kernels and files against Arm's reference model, on random uses of every op with every dtype."""

import numpy as np
import pytest

from tosa_graphs import GENERATORS, is_float, random_graph

USES = 24
EPSILON = {"f16": 2**-10, "bf16": 2**-7, "f32": 2**-23}
# Roundings, at the scale of the largest result. Sums are f32 on both sides, so narrow floats differ only in their last.
ROUNDINGS = {"f16": 2, "bf16": 2, "f32": 16}


@pytest.mark.parametrize(("op", "dtype"), GENERATORS)
def test_results_match_the_reference_model(rewrite, run_tosa, tmp_path, op, dtype):
    graph = random_graph(op, dtype, USES)
    (tmp_path / "g.rir").write_text(graph.text())
    np.savez(tmp_path / "in.npz", *graph.inputs)
    rewrite("run", "g.rir", "--input", "in.npz", "-o", "out.npz")
    rewrite("opt", "g.rir", "-o", "g.tosa")
    rewrite("run", "g.tosa", "--input", "in.npz", "-o", "read_back.npz")
    assert (tmp_path / "read_back.npz").read_bytes() == (tmp_path / "out.npz").read_bytes()

    expected = run_tosa(tmp_path / "g.tosa", graph.inputs)
    with np.load(tmp_path / "out.npz") as results:
        for expression, got, wanted in zip(graph.results, results.values(), expected, strict=True):
            if is_float(dtype) and wanted.dtype.kind == "f":
                tolerance = ROUNDINGS[dtype] * EPSILON[dtype] * max(1, np.abs(wanted).max())
                np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance, err_msg=expression, strict=True)
            else:
                np.testing.assert_array_equal(got, wanted, err_msg=expression, strict=True)
