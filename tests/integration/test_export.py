"""`rewrite opt -o M.pt2`, as far as it can be judged without PyTorch."""

import numpy as np
import pytest

from host_graphs import FAMILIES, Graph
from test_host import differences

READ_BACK = ("f16", "f32", "i64", "bool")
SWEEP = [(family, dtype) for family, dtypes in FAMILIES for dtype in dtypes if dtype in READ_BACK]


@pytest.mark.parametrize(("family", "dtype"), SWEEP)
def test_core_ops_read_back_with_the_same_results(rewrite, evaluate, tmp_path, family, dtype):
    graph = Graph(dtype)
    family(graph)
    (tmp_path / "model.rir").write_text(graph.text())
    rewrite("opt", "model.rir", "-o", "out.pt2")
    assert not differences(graph, evaluate("out.pt2", graph.inputs), evaluate("model.rir", graph.inputs))


@pytest.mark.parametrize("name", ["mutation", "mutation_decomposed", "nested", "weights", "layout_2_7"])
def test_an_export_reads_back_with_its_example_inputs(rewrite, project, tmp_path, name):
    model = project / f"tests/fixtures/pt2/{name}.pt2"
    rewrite("opt", model, "-o", "out.pt2")
    rewrite("run", model, "-o", "expected.npz")
    rewrite("run", "out.pt2", "-o", "found.npz")
    with np.load(tmp_path / "expected.npz") as expected, np.load(tmp_path / "found.npz") as found:
        np.testing.assert_equal(dict(found), dict(expected))


@pytest.mark.parametrize(
    ("name", "expected"),
    [("constant_mask", [[0, 8, 12, 2, 10, 14], [10, 13]]), ("python_values", [[0, 6], [False, True, True]])],
)
def test_sizes_and_numbers_may_come_from_buffers(rewrite, project, tmp_path, name, expected):
    rewrite("run", project / f"tests/fixtures/pt2/{name}.pt2", "-o", "found.npz")
    with np.load(tmp_path / "found.npz") as found:
        assert [result.tolist() for result in found.values()] == expected


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ("(x: f32[2]) -> tosa.abs(x)", [], "tosa.abs can't be written as PyTorch ops"),
        ("(x: i32[2]) -> cast(x, i48)", [], "PyTorch has no dtype i48"),
        ("(x: f32[2]) -> abs(x)", ["--target", "TOSA-1.0+FP"], "a .pt2 can't hold the target's delegates"),
    ],
)
def test_what_cannot_be_written_is_named(rewrite, tmp_path, graph, options, message):
    (tmp_path / "model.rir").write_text(graph)
    assert message in rewrite("opt", "model.rir", *options, "-o", "out.pt2", status=1).stderr
    assert not (tmp_path / "out.pt2").exists()


def test_the_bytes_do_not_depend_on_the_threads(rewrite, project, tmp_path):
    for threads in ("1", "4"):
        model = project / "examples/tutorial/mobilenet_v2.pt2"
        rewrite("opt", model, "-o", f"{threads}.pt2", env={"REWRITE_THREADS": threads})
    assert (tmp_path / "1.pt2").read_bytes() == (tmp_path / "4.pt2").read_bytes()
