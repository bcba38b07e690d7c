"""The example model, from the export to ExecuTorch's runtime, against PyTorch's own result."""

import os
from pathlib import Path

import numpy as np
import pytest

from harness.tosa import Tosa

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/keyword_spotting"
MODEL = EXAMPLE / "model.pt2"
CALIBRATION = ["--calibration", EXAMPLE / "calibration.npz"]
INT8 = ["--target", "TOSA-1.0+INT", "--quantize", "int8", *CALIBRATION]
A16W8 = ["--target", "TOSA-1.0+INT+int16", "--quantize", "a16w8", *CALIBRATION]
EDGE_KERNELS = {"quantized_decomposed::quantize_per_tensor": 1, "quantized_decomposed::dequantize_per_tensor": 1}


def arrays_in(path):
    with np.load(path) as file:
        return list(file.values())


INPUTS = arrays_in(EXAMPLE / "input.npz")
[EXPECTED] = arrays_in(EXAMPLE / "expected.npz")


def assert_is_pytorchs(results):
    [scores] = results
    np.testing.assert_allclose(scores, EXPECTED, rtol=1e-5, atol=1e-5, strict=True)


def decibels(scores):
    """PyTorch's result over the error."""
    return 20 * np.log10(np.linalg.norm(EXPECTED) / np.linalg.norm(scores - EXPECTED))


@pytest.fixture
def evaluate(rewrite, tmp_path):
    """The results of `rewrite run` on the example input, given by position since a .tosa file has its own names."""
    np.savez(tmp_path / "inputs.npz", *INPUTS)

    def run(program):
        rewrite("run", program, "--input", "inputs.npz", "-o", "results.npz")
        return arrays_in(tmp_path / "results.npz")

    return run


def test_host_program_has_no_delegate(rewrite, tmp_path, load_pte, evaluate):
    rewrite("compile", MODEL, "--target", "host", "-o", "model.pte")
    program = load_pte(tmp_path / "model.pte")
    assert program.backend_ids == []
    assert program.host_kernels()["aten::convolution"] == 5
    assert_is_pytorchs(program.run(INPUTS))
    assert_is_pytorchs(evaluate("model.pte"))


def test_float_tosa_program_is_one_delegate(rewrite, tmp_path, load_pte):
    summary = rewrite("compile", MODEL, "--target", "TOSA-1.0+FP", "-o", "model.pte").stdout
    assert summary.startswith("model.pte: 1 delegate for TOSA-1.0+FP")
    program = load_pte(tmp_path / "model.pte")
    assert (program.backend_ids, program.host_kernels()) == (["TOSABackend"], {})
    assert_is_pytorchs(program.run(INPUTS))
    # One channel goes in and one cell comes out, so even the edges need no transposition.
    assert Tosa(program.payloads[0]).ops["TRANSPOSE"] == 0


@pytest.mark.parametrize(
    ("options", "dtype", "least_decibels"),
    [(INT8, np.int8, 30), ([*INT8, "--per-tensor"], np.int8, 30), (A16W8, np.int16, 35)],
    ids=["int8", "per_tensor", "a16w8"],
)
def test_integer_program_is_near_pytorch(options, dtype, least_decibels, rewrite, tmp_path, load_pte, evaluate):
    rewrite("compile", MODEL, *options, "-o", "model.pte")
    program = load_pte(tmp_path / "model.pte")
    assert (program.backend_ids, program.host_kernels()) == (["TOSABackend"], EDGE_KERNELS)
    assert [kind.dtype for kind in program.argument_types(0)] == [dtype, dtype]
    [scores] = program.run(INPUTS)
    assert decibels(scores) > least_decibels
    np.testing.assert_array_equal(evaluate("model.pte")[0], scores, strict=True)


def test_exynos_program_holds_our_graph_and_says_so(rewrite, tmp_path, load_pte, evaluate):
    assert "Samsung" in rewrite("compile", MODEL, "--target", "exynos-e9955", "-o", "model.pte").stdout

    def run_delegate(_index, payload, arguments):
        (tmp_path / "delegate.rwb").write_bytes(payload)
        np.savez(tmp_path / "arguments.npz", program.argument_types(0)[0].from_bytes(arguments[0]))
        rewrite("run", "delegate.rwb", "--input", "arguments.npz", "-o", "returned.npz")
        return [array.tobytes() for array in arrays_in(tmp_path / "returned.npz")]

    program = load_pte(tmp_path / "model.pte", run_delegate=run_delegate)
    assert (program.backend_ids, program.host_kernels()) == (["RewriteBackend"], {})
    assert_is_pytorchs(program.run(INPUTS))
    assert_is_pytorchs(evaluate("model.pte"))


@pytest.mark.parametrize("name", ["model.rir", "model.rwb", "model.tosa", "model.pte"])
def test_every_form_of_the_program_evaluates_alike(name, rewrite, tmp_path, evaluate, run_tosa):
    rewrite("compile", MODEL, "--target", "TOSA-1.0+FP", "-o", name)
    assert_is_pytorchs(evaluate(name))
    if name == "model.tosa":
        assert_is_pytorchs(run_tosa(tmp_path / name, INPUTS))


def test_saved_model_evaluates_and_compiles_as_the_export_does(rewrite, tmp_path, evaluate):
    assert_is_pytorchs(evaluate(MODEL))
    rewrite("compile", MODEL, *INT8, "-o", "direct.pte")
    for name in ("model.rir", "model.rwb"):
        rewrite("opt", MODEL, "-o", name)
        assert_is_pytorchs(evaluate(name))
        rewrite("compile", name, *INT8, "-o", "indirect.pte")
        assert (tmp_path / "indirect.pte").read_bytes() == (tmp_path / "direct.pte").read_bytes()


@pytest.mark.parametrize("options", [["--target", "TOSA-1.0+FP"], INT8, A16W8], ids=["float", "int8", "a16w8"])
def test_bytes_do_not_depend_on_the_number_of_threads(options, rewrite, tmp_path):
    for threads in ("1", "2", "7"):
        rewrite("compile", MODEL, *options, "-o", f"{threads}.pte", env=os.environ | {"REWRITE_THREADS": threads})
    assert len({path.read_bytes() for path in tmp_path.glob("*.pte")}) == 1


def test_update_repairs_a_pattern_files_expectation(rewrite, tmp_path):
    text = "rule drop: neg(neg(x)) => x\n\ntest drop:\n  given  (x: f32[2]) -> abs(neg(neg(x)))\n  expect {}\n"
    (tmp_path / "my.rules").write_text(text.format("unchanged"))
    assert "doesn't give the expected graph" in rewrite("test", "my.rules", status=1).stderr
    assert rewrite("test", "my.rules", "--update").stdout == "1 updated, 0 passed, 0 failed\n"
    assert (tmp_path / "my.rules").read_text() == text.format("(x: f32[2]) -> abs(x)")
    assert rewrite("test", "my.rules").stdout == "1 passed, 0 failed\n"
