"""`--io` for each port, fixed scales, and the names of outputs."""

import json
from pathlib import Path

import numpy as np
import pytest

import rewrite as package

NAMED = Path(__file__).resolve().parents[1] / "fixtures/pt2/named_outputs.pt2"
NAMES = ["0.found.boxes", "0.found.scores", "0.heads.0", "0.heads.1.Mask", "0.7", "output_5"]
INTEGER = "TOSA-1.0+INT+int16"
SAMPLES = np.random.default_rng(0).uniform(-1, 1, (4, 1, 2, 6, 5)).astype(np.float32)
X = SAMPLES[0]
GIVEN = "(x: f32[1,2,6,5])"


@pytest.fixture
def quantize(rewrite, tmp_path):
    """Compiles a graph of one input to model.pte, and gives the finished process."""

    def compile_graph(text, *options, target=INTEGER, status=0):
        (tmp_path / "model.rir").write_text(text)
        np.savez(tmp_path / "samples.npz", SAMPLES)
        fixed = ["--quantize", "int8", "--calibration", "samples.npz", "-o", "model.pte", "--report", "report.json"]
        return rewrite("compile", "model.rir", "--target", target, *fixed, *options, status=status)

    return compile_graph


@pytest.fixture
def call(evaluate, tmp_path):
    """Runs model.pte on real numbers, converting as its report says."""

    def call_program(x):
        report = json.loads((tmp_path / "report.json").read_text())
        [port] = report["inputs"]
        if port["dtype"][0] != "f":
            dtype = np.dtype({"i8": "i1", "u8": "u1", "i16": "i2"}[port["dtype"]])
            codes = np.round(x / port["quantization"]["scale"]) + port["quantization"]["zero_point"]
            x = np.clip(codes, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        results = evaluate("model.pte", {"x": np.moveaxis(x, 1, -1) if port["channels_last"] else x})
        reals = []
        for port, y in zip(report["outputs"], results, strict=True):
            if port["dtype"][0] != "f":
                y = (y.astype(float) - port["quantization"]["zero_point"]) * port["quantization"]["scale"]
            reals.append(np.moveaxis(y, -1, 1) if port["channels_last"] else y)
        return reals

    return call_program


def test_each_port_has_its_own_type_and_layout(quantize, call):
    ports = ["--io", "int8", "--io", "x=uint8", "--io", "output_1=float", "--io", "output_2=int16"]
    layouts = ["--io-layout", "nhwc", "--io-layout", "output_0=nchw"]
    summary = quantize(f"{GIVEN} -> neg(x), tanh(x), abs(x)", *ports, *layouts).stdout
    for line in ["x: u8[1,6,5,2]", "output_0: i8[1,2,6,5]", "output_1: f32[1,6,5,2]", "output_2: i16[1,6,5,2]"]:
        assert line in summary
    np.testing.assert_allclose(call(X), [-X, np.tanh(X), np.abs(X)], atol=0.02)


@pytest.mark.parametrize("grid", ["int8,1/128,0", "uint8,0.01,100", "int16,1e-4,0"])
def test_scales_can_be_fixed(quantize, call, evaluate, grid):
    ports = ["--io", f"input_0={grid}", "--io", "output_0=int8,1/256,-128"]
    summary = quantize(f"{GIVEN} -> softmax(x, 3)", *ports, "--require-full-delegation").stdout
    assert f"zero point {grid.split(',')[2]}\n  output output_0: i8[1,2,6,5] with scale 0.00390625 and" in summary
    np.testing.assert_allclose(call(X)[0], np.exp(X) / np.exp(X).sum(3, keepdims=True), atol=0.01)


def test_a_fixed_input_does_not_clip_what_is_joined_to_it(quantize, call):
    quantize(f"{GIVEN} -> concat([x, mul(x, f32[]{{4}})], 1)", "--io", "x=int8,1/127,0")
    np.testing.assert_allclose(call(X)[0], np.concatenate([X, 4 * X], 1), atol=0.05)


def test_the_figure_has_the_saturation_of_a_fixed_scale(quantize):
    ran = quantize(f"{GIVEN} -> neg(x)", "--io", "output_0=int8,1e-4,0")
    assert "quantization ruins this model" in ran.stderr


@pytest.mark.parametrize("codes", ["int8", "uint8", "int16"])
def test_an_input_or_a_constant_can_be_returned_as_codes(quantize, call, codes):
    quantize(f"{GIVEN} -> aten.relu(x), x, aten.view(x, [60]), f32[2]{{0.5, -1}}", "--io", codes)
    for got, wanted in zip(call(X), [np.maximum(X, 0), X, X.ravel(), [0.5, -1]], strict=True):
        np.testing.assert_allclose(got, wanted, atol=0.02)


@pytest.mark.parametrize("others", ["", ", aten.relu(x)", ", aten.amax(x, [3])"])
def test_a_returned_input_keeps_its_whole_range(quantize, call, others):
    quantize(f"{GIVEN} -> x{others}", "--io", "int8", "--require-full-delegation")
    np.testing.assert_allclose(call(X)[0], X, atol=0.01)


@pytest.mark.parametrize(("channels", "layout"), [(1, "nchw"), (4, "nchw"), (4, "nhwc")])
def test_unsigned_codes_are_never_transposed(quantize, call, channels, layout):
    text = f"{GIVEN} -> aten.conv2d(x, f32[{channels},2,1,1]{{0.5}})"
    quantize(text, "--io", "uint8", "--io-layout", layout, "--require-full-delegation", target="ethos-u55-128")
    np.testing.assert_allclose(call(X)[0], X.sum(1, keepdims=True).repeat(channels, 1) / 2, atol=0.02)


@pytest.mark.parametrize(
    ("option", "status", "message"),
    [
        ("--io=y=int8", 1, "no input or output `y`\n  help: it has x, output_0, output_1, input_0"),
        ("--io=output_1=int8", 1, "`output_1` is i32[1,1,6,5] in the model"),
        ("--io-layout=output_0=nhwc", 1, "only a tensor of rank 4"),
        ("--io=x=int8,0.1", 2, "as in x=uint8,1/255,0"),
        ("--io=x=int8,1/0,0", 2, "as in x=uint8,1/255,0"),
        ("--io=x=int8,nan,0", 2, "a scale is from"),
        ("--io=x=int8,-1,0", 2, "a scale is from"),
        ("--io=x=uint8,1,-1", 2, "from 0 to 255"),
        ("--io=x=int16,1,3", 2, "the zero point of int16 is 0"),
        ("--io=x=float,1,0", 2, "only integers have a scale"),
        ("--io=int8,1,0", 2, "only with PORT="),
    ],
)
def test_a_wrong_choice_is_refused(quantize, option, status, message):
    assert message in quantize(f"{GIVEN} -> view(neg(x), [60]), argmax(x, 1, i32)", option, status=status).stderr


def test_a_port_without_a_scale_says_why(quantize):
    text = f'{GIVEN} y = neg(x) @("aten.tanh", "tanh", "head", "") z = tanh(y) -> z'
    said = quantize(text, "--io", "int8", "--precision", "head=float", status=1).stderr
    assert "aten.tanh in head computes it in floats" in said
    assert "--io output_0=float" in said
    assert "add --quantize" not in said


def test_names_reach_the_report_the_header_and_the_program(rewrite, run_pte, tmp_path):
    files = ["-o", "model.pte", "--report", "report.json", "--header", "m.h"]
    rewrite("compile", NAMED, "--target", "TOSA-1.0+INT+FP", "--io", "0.found.scores=int8,0.5,1", *files)
    assert [port["name"] for port in json.loads((tmp_path / "report.json").read_text())["outputs"]] == NAMES
    assert '#define M_OUTPUT3_NAME "0.heads.1.Mask"' in (tmp_path / "m.h").read_text()
    x = np.float32([1, 2])
    wanted = [x + 1, 4 * x + 1, 3 * x, 4 * x, 5 * x, 6 * x]
    np.testing.assert_array_equal(run_pte(tmp_path / "model.pte", [x]), wanted)

    np.savez(tmp_path / "x.npz", x)
    for options, keys in [([], [f"arr_{i}" for i in range(6)]), (["--named"], NAMES)]:
        rewrite("run", "model.pte", "--input", "x.npz", "-o", "y.npz", *options)
        with np.load(tmp_path / "y.npz") as results:
            assert list(results) == keys
            np.testing.assert_array_equal(list(results.values()), wanted)
    for file in ["model.pte", NAMED]:
        printed = rewrite("run", file, "--input", "x.npz").stdout.splitlines()
        assert printed[0].startswith("0.found.boxes = f32[2]")
        assert printed[5].startswith("f32[2]")


def test_python_passes_the_choice_of_a_port(rewrite, monkeypatch):
    monkeypatch.setenv("REWRITE", str(rewrite.program))
    program = package.compile(NAMED, target="TOSA-1.0+INT+FP", options=["--io", "x=uint8,0.5,2"])
    assert program.report["inputs"][0]["quantization"] == {"dtype": "u8", "scale": 0.5, "zero_point": 2}
    np.testing.assert_array_equal(program.run(np.uint8([4, 6]))[0], [2, 3])


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize(("activation", "most"), [("aten.relu(y)", np.inf), ("aten.hardtanh(y, 0, 0.3)", 0.3)])
def test_a_layer_in_half_precision_takes_its_activation_along(quantize, call, dtype, activation, most):
    text = f"{GIVEN} y = aten.conv2d(cast(x, {dtype}), {dtype}[1,2,1,1]{{0.5}}) -> cast({activation}, f32)"
    quantize(text, "--require-full-delegation", target=f"{INTEGER}+u55")
    np.testing.assert_allclose(call(X)[0], np.clip(X.sum(1, keepdims=True) / 2, 0, most), atol=0.02)


def test_an_infinite_side_makes_an_infinite_hypotenuse(rewrite, evaluate, tmp_path):
    (tmp_path / "model.rir").write_text("(x: f32[5], y: f32[5]) -> aten.hypot(x, y)")
    rewrite("compile", "model.rir", "--target", "TOSA-1.0+FP", "-o", "model.pte")
    x, y = np.float32([np.inf, np.nan, np.nan, -np.inf, 3]), np.float32([np.nan, -np.inf, 1, np.inf, 4])
    np.testing.assert_allclose(evaluate("model.pte", {"x": x, "y": y})[0], np.hypot(x, y), rtol=1e-6)
