"""TFLite models, against what TFLite Micro gave. scripts/write_tflite_models.py writes the files."""

import csv
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

PROJECT = Path(__file__).resolve().parents[2]
MODELS = PROJECT / "tests/fixtures/tflite"
RECORDED = re.findall(
    r"^given (.*?)\ngives (.*?)\n(?:\n|\Z)",
    (PROJECT / "patterns/rules/tflite/tflite.recorded").read_text(),
    re.S | re.M,
)
CHIPS = {
    "ethos-u55-128": ("Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "ethos-u85-256": ("Ethos_U85_SYS_DRAM_Mid", "Sram_Only"),
}


def arrays_in(path):
    with np.load(path) as arrays:
        return list(arrays.values())


def results_of(rewrite, program, *options):
    rewrite("run", program, *options, "-o", "results.npz")
    return arrays_in(rewrite.folder / "results.npz")


def assert_same(found, wanted, steps=0):
    for result, expected in zip(found, wanted, strict=True):
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        tolerance = 1e-5 if expected.dtype.kind == "f" else 0
        np.testing.assert_allclose(result.astype(float), expected, rtol=tolerance, atol=tolerance or steps)


def assert_gives_recorded_calls(rewrite, program, name):
    found = results_of(rewrite, program, "--input", MODELS / f"{name}.inputs.npz")
    assert_same(found, arrays_in(MODELS / f"{name}.expected.npz"))


def report_of(rewrite, model, *options):
    rewrite("compile", model, *options, "--report", "report.json", "-o", "model.pte")
    return json.loads((rewrite.folder / "report.json").read_text())


@pytest.mark.parametrize("name", ["classifier_float32", "classifier_int8", "classifier_int16", "lstm", "flow"])
def test_a_model_and_its_program_for_the_host_give_tflite_micros_results(rewrite, run_pte, name):
    assert_gives_recorded_calls(rewrite, MODELS / f"{name}.tflite", name)
    rewrite("compile", MODELS / f"{name}.tflite", "--target", "host", "-o", "model.pte")
    assert_gives_recorded_calls(rewrite, "model.pte", name)
    first_call = run_pte(rewrite.folder / "model.pte", [arrays_in(MODELS / f"{name}.inputs.npz")[0][0]])
    assert_same(first_call, [results[0] for results in arrays_in(MODELS / f"{name}.expected.npz")])


def cycles_of_vela_alone(model, chip, folder):
    system, memory = CHIPS[chip]
    flags = [f"--accelerator-config={chip}", f"--system-config={system}", f"--memory-mode={memory}"]
    subprocess.run(["vela", "--config=Arm/vela.ini", *flags, f"--output-dir={folder}", model], check=True)
    return float(next(csv.DictReader(next(folder.glob("*_summary_*.csv")).read_text().splitlines()))["cycles_total"])


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", ["classifier_int8", "classifier_int16", "lstm"])
def test_a_command_stream_gives_tflite_micros_integers(rewrite, tmp_path, name, chip):
    report = report_of(rewrite, MODELS / f"{name}.tflite", "--target", chip, "--require-full-delegation")
    assert [delegate["checked"] for delegate in report["delegates"]] == [True]
    assert_gives_recorded_calls(rewrite, "model.pte", name)
    if name == "lstm":
        assert report["estimate"]["cycles"] <= cycles_of_vela_alone(MODELS / "lstm.tflite", chip, tmp_path / "alone")


CHANNELS = "i8[1,1,32]{random 1}"


@pytest.mark.parametrize(
    ("dtype", "call", "most_passes"),
    [
        ("i16", "tfl.tanh(x, [0.000244140625,0], [0.000030517578125,0])", 7),
        ("i16", "tfl.logistic(x, [0.0004,0], [0.000030517578125,0])", 10),
        ("i8", f"tfl.prelu(x, {CHANNELS}, [0.0313,3], [0.004,0], [0.0271,-9])", 3),
        ("i8", f"tfl.prelu(x, {CHANNELS}, [0.0313,3], [0.02,0], [0.0271,-9])", 4),
        pytest.param(
            "i8",
            "tfl.softmax(x, 1.0, [0.0313,3], [0.00390625,-128])",
            35,
            marks=pytest.mark.xfail(strict=True, reason="the rows are transposed first, with a pass for each channel"),
        ),
    ],
)
def test_a_function_of_every_code_is_exact_in_few_passes(rewrite, tmp_path, dtype, call, most_passes):
    (tmp_path / "model.rir").write_text(f"(x: {dtype}[1,32,64,32]) -> {call}")
    codes = np.random.default_rng(0).permutation(65536).astype({"i8": np.int8, "i16": np.int16}[dtype])
    np.savez(tmp_path / "x.npz", codes.reshape(1, 32, 64, 32))
    report_of(rewrite, "model.rir", "--target", "ethos-u55", "--require-full-delegation")
    assert_same(*(results_of(rewrite, program, "--input", "x.npz") for program in ("model.pte", "model.rir")))
    passes = re.findall(r"^// \d+: (?!DMA)", rewrite("show", "model.pte").stdout, re.M)
    assert 0 < len(passes) <= most_passes


@pytest.mark.parametrize("scale", [0.003, 0.0313, 1.0])
def test_a_softmax_keeps_its_results_in_fewer_cycles_than_vela_alone(rewrite, tmp_path, scale):
    (tmp_path / "model.rir").write_text(f"(x: i8[1,16,16,32]) -> tfl.softmax(x, 1.0, [{scale},3], [0.00390625,-128])")
    np.savez(tmp_path / "x.npz", np.random.default_rng(0).integers(-128, 128, (1, 16, 16, 32), np.int8))
    report = report_of(rewrite, "model.rir", "--target", "ethos-u55-128", "--require-full-delegation")
    assert_same(*(results_of(rewrite, program, "--input", "x.npz") for program in ("model.pte", "model.rir")))
    # What Vela 5.1 estimates for a .tflite with just this operator.
    assert report["estimate"]["cycles"] < 84237


def check_recorded_examples(rewrite, target):
    for given, gives in RECORDED:
        (rewrite.folder / "given.rir").write_text(given)
        (rewrite.folder / "gives.rir").write_text(gives)
        rewrite("compile", "given.rir", "--target", target, "-o", "model.pte")
        # The two shortcuts that shortcuts.rules lists. The examples' round scales make the ties at which they show.
        steps = int(bool(re.search(r"tfl\.(quantize\(x|add\(|sub\()", given)))
        try:
            assert_same(results_of(rewrite, "model.pte"), results_of(rewrite, "gives.rir"), steps)
        except AssertionError as failure:
            failure.add_note(given)
            raise


@pytest.mark.parametrize("target", ["host", "TOSA-1.0+INT+int16+FP"])
def test_every_operator_keeps_its_results_when_it_is_compiled(rewrite, target):
    assert len(RECORDED) > 100
    check_recorded_examples(rewrite, target)


def test_the_report_has_the_models_layers_and_the_scales_of_its_ports(rewrite):
    report = report_of(rewrite, MODELS / "classifier_int8.tflite", "--target", "TOSA-1.0+INT+int16")
    assert {"net.stem", "net.mix", "net.join", "net.pool", "net.head"} <= {each["name"] for each in report["modules"]}
    assert [each["macs"] for each in report["modules"] if each["name"] == "net.stem"] == [36 * 8 * 27]
    assert report["inputs"][0]["name"] == "image"
    assert report["inputs"][0]["quantization"] == {"scale": 1 / 32, "zero_point": 3, "dtype": "i8"}
    assert report["outputs"][0]["quantization"] == {"scale": 1 / 256, "zero_point": -128, "dtype": "i8"}


def test_our_quantizer_takes_a_float_model(rewrite):
    inputs = MODELS / "classifier_float32.inputs.npz"
    options = ["--target", "ethos-u55", "--quantize", "int8", "--calibration", inputs, "--accuracy", "--sram", "8K"]
    report = report_of(rewrite, MODELS / "classifier_float32.tflite", *options, "--require-full-delegation")
    assert report["snr_db"] > 25
    found = results_of(rewrite, "model.pte", "--input", inputs)
    for result, expected in zip(found, arrays_in(MODELS / "classifier_float32.expected.npz"), strict=True):
        assert np.linalg.norm(result - expected) < np.linalg.norm(expected) / 10 ** (25 / 20)


@pytest.mark.parametrize("name", ["classifier_int8", "flow"])
@pytest.mark.parametrize("output", ["model.rir", "model.rwb"])
def test_opt_keeps_the_results(rewrite, name, output):
    rewrite("opt", MODELS / f"{name}.tflite", "-o", output)
    assert_gives_recorded_calls(rewrite, output, name)


def test_signatures_are_methods_that_share_their_variables(rewrite, tmp_path):
    rewrite("compile", MODELS / "signatures.tflite", "--target", "host", "-o", "model.pte")
    np.savez(tmp_path / "add.npz", amount=np.float32([1, 2]))
    np.savez(tmp_path / "scaled.npz", factor=np.float32([2, -1]))
    for program, state in [(MODELS / "signatures.tflite", "first.npz"), ("model.pte", "second.npz")]:
        calls = [
            results_of(rewrite, program, "--method", method, "--input", f"{method}.npz", "--state", state)[0].tolist()
            for method in ("scaled", "add", "scaled")
        ]
        assert calls == [[20, -20], [11, 22], [22, -22]]
    assert "it has add, scaled" in rewrite("show", MODELS / "signatures.tflite", "--method", "sub", status=1).stderr


def test_a_pattern_file_defines_a_custom_operator(rewrite, tmp_path):
    assert "an unknown op, `tfl.custom.Scale_Swap`" in rewrite("show", MODELS / "custom.tflite", status=1).stderr
    (tmp_path / "own.rules").write_text("""version 2
        op tfl.custom.Scale_Swap(x: tensor, order: int[], mode: string, gain: float = 1.0) =
          take(x, constant(order, i32), 0) * (gain if mode == "steep" else 1)""")
    np.savez(tmp_path / "x.npz", np.float32([2, 4]))
    assert results_of(rewrite, MODELS / "custom.tflite", "--rules", "own.rules", "--input", "x.npz")[0].tolist() == [
        10,
        5,
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("calls_in_a_circle", "subgraph 0 calls itself"),
        ("calls_too_deep", "subgraphs call each other more than 16 deep"),
        ("calls_too_often", "the model expands past the limit for a file of this size"),
    ],
)
def test_subgraphs_that_call_each_other_meet_a_limit(rewrite, name, message):
    assert message in rewrite("show", MODELS / f"{name}.tflite", status=1).stderr


def test_a_truncated_or_foreign_file_gets_one_message(rewrite, tmp_path):
    whole = (MODELS / "classifier_int8.tflite").read_bytes()
    for contents in [whole[:size] for size in range(0, len(whole) - 16, 211)] + [b"not a model at all"]:
        (tmp_path / "cut.tflite").write_bytes(contents)
        assert re.fullmatch(r"cut.tflite: error: this .* cut short\n", rewrite("show", "cut.tflite", status=1).stderr)


@pytest.mark.long
@pytest.mark.parametrize("chip", CHIPS)
def test_every_operator_keeps_its_results_on_a_chip(rewrite, chip):
    check_recorded_examples(rewrite, chip)
