"""Programs for the host alone give, in ExecuTorch's runtime, what the evaluator gives for their source."""

import numpy as np
import pytest

from host_graphs import FAMILIES, TOLERANCES, Graph


@pytest.fixture
def compile_for_host(rewrite, tmp_path):
    def compile_text(text):
        (tmp_path / "model.rir").write_text(text)
        rewrite("compile", "model.rir", "--target", "host", "-o", "model.pte")
        return tmp_path / "model.pte"

    return compile_text


def agree(found, expected, tolerance):
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(found, expected)
    return np.allclose(found, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def differences(graph, found, expected):
    """One line for each result that differs."""
    return [
        f"{source}: {got.ravel()[:12]} is not {wanted.ravel()[:12]}"
        for source, got, wanted in zip(graph.results, found, expected, strict=True)
        if not agree(got, wanted, TOLERANCES.get(graph.dtype, 0))
    ]


@pytest.mark.parametrize(("family", "dtype"), [(family, dtype) for family, dtypes in FAMILIES for dtype in dtypes])
def test_core_ops_run_on_the_host(compile_for_host, evaluate, run_pte, family, dtype):
    graph = Graph(dtype)
    family(graph)
    program = compile_for_host(graph.text())
    expected = evaluate("model.rir", graph.inputs)
    assert not differences(graph, run_pte(program, list(graph.inputs.values())), expected)
    assert not differences(graph, evaluate("model.pte", graph.inputs), expected)


@pytest.mark.parametrize(
    ("graph", "kernel"),
    [
        ("(x: f32[2,3], y: f32[3]) -> add(x, y)", "aten::add"),
        ("(x: bool[2,3]) -> repeat(x, [2,2])", "aten::repeat"),
        ("(x: i32[2]) -> cast(x, f32)", "dim_order_ops::_to_dim_order_copy"),
        ("(x: f32[2]) -> quantize(x, 0.1, 0, -128, 127, i8)", "quantized_decomposed::quantize_per_tensor"),
        ("(x: f32[2]) -> quantize(view(x, [1,2]), 0.1, 0, 0, 255, u8)", "quantized_decomposed::quantize_per_tensor"),
        ("(x: i16[2]) -> dequantize(x, 0.1, 0)", "quantized_decomposed::dequantize_per_tensor"),
        ("(x: f32[2,3]) -> softmax(x, 1)", "aten::_softmax"),
        ("(x: f32[2,3], w: f32[3]) -> layer_norm(x, w, w, 1, 1e-5)", "aten::native_layer_norm"),
        ("(x: f32[2,3]) -> gelu(x)", "aten::gelu"),
        ("(x: f32[1,1,5,5]) -> avg_pool(x, [2,2], [2,2], [0,0], [1,1])", "aten::avg_pool2d"),
        ("(x: f32[1,1,5,5], w: f32[2,1,3,3]) -> conv(x, w, none, [2,2], [1,1], [1,1], [1,1])", "aten::convolution"),
    ],
)
def test_an_op_with_a_natural_kernel_is_one_call(compile_for_host, load_pte, graph, kernel):
    assert load_pte(compile_for_host(f"version 1 graph {graph}")).host_kernels() == {kernel: 1}


def test_state_persists_between_calls(compile_for_host, load_pte):
    program = load_pte(
        compile_for_host("""version 1
            graph (x: f32[2], newest: f32[2] = {1, 2}, older: f32[2] = {0, 0})
            -> view(newest, [1,2]), older, newest = add(newest, x), older = newest""")
    )
    step = np.array([10, 20], np.float32)
    seen = [[result.tolist() for result in program.run([step])] for _ in range(3)]
    assert seen == [[[[1, 2]], [0, 0]], [[[11, 22]], [1, 2]], [[[21, 42]], [11, 22]]]


def test_updated_inputs_come_before_the_results(compile_for_host, run_pte):
    program = compile_for_host("version 1 graph (a: i32[1], b: i32[1]) -> a, i32[1]{7}, a, b = a, a = neg(b)")
    results = run_pte(program, [np.array([1], np.int32), np.array([2], np.int32)])
    assert [result.item() for result in results] == [-2, 1, 1, 7, 1]
