"""`-o model.c` has no floats where the model is integer."""

import re
import subprocess

import numpy as np
import pytest

from harness.firmware import ARM_COMPILER, WARNINGS, Call, Firmware
from test_plain_c import QUANTIZED_SPOTTER, results_of
from test_tflite import MODELS, arrays_in


@pytest.fixture
def desktop(rewrite):
    return Firmware(rewrite.program, rewrite.folder, in_qemu=False)


def floats_in(folder):
    """The lines of model.c that name a float type. The self-test is left out, as a build leaves it out."""
    source = subprocess.run(["gcc", "-E", "-fdirectives-only", "model.c"], cwd=folder, check=True, capture_output=True)
    parts = re.split(r'^# \d+ "(.*)".*\n', source.stdout.decode(), flags=re.M)
    own = "".join(text for file, text in zip(parts[1::2], parts[2::2], strict=True) if file == "model.c")
    assert "model_forward" in own
    return re.findall(r".*\b(?:float|double)\b.*", own)


@pytest.mark.parametrize(("scheme", "io"), [("int8", "int8"), ("a16w8", "int16")])
def test_the_keyword_spotter_needs_no_floats(rewrite, evaluate, desktop, tmp_path, scheme, io):
    model, _, _, *calibration = QUANTIZED_SPOTTER
    command = ["compile", model, "--quantize", scheme, *calibration, "--target", "host", "--io", io]
    summary = rewrite(*command, "-o", "model.c")
    assert "in float" not in (summary.stdout + summary.stderr).replace("as in float", "")
    assert not floats_in(tmp_path)

    # Without a floating-point unit, any such work would be a call of the compiler's library.
    soft = [flag.replace("=hard", "=soft") for flag in ARM_COMPILER]
    subprocess.run([*soft, *WARNINGS, "-c", "model.c"], cwd=tmp_path, check=True)
    calls = subprocess.run(["arm-none-eabi-nm", "-uj", "model.o"], cwd=tmp_path, check=True, capture_output=True)
    assert set(calls.stdout.split()) <= {b"memcpy", b"memmove", b"memset"}

    rewrite(*command, "-o", "model.pte")
    scale, zero = (float(desktop.macro(f"model_input0_{name}").strip("()f")) for name in ("scale", "zero_point"))
    features = np.load(calibration[1])["features"][:2]
    codes = np.clip(np.round(features / scale) + zero, np.iinfo(io).min, np.iinfo(io).max).astype(io)
    np.testing.assert_allclose(results_of(desktop, codes), evaluate("model.pte", {"features": codes}), rtol=0, atol=1)


@pytest.mark.parametrize("name", ["classifier_int8", "classifier_int16"])
def test_a_tflite_model_gives_tflite_micros_integers(rewrite, desktop, tmp_path, name):
    rewrite("compile", MODELS / f"{name}.tflite", "--target", "host", "-o", "model.c")
    assert not floats_in(tmp_path)
    found = results_of(desktop, *arrays_in(MODELS / f"{name}.inputs.npz"))
    for got, right in zip(found, arrays_in(MODELS / f"{name}.expected.npz"), strict=True):
        np.testing.assert_array_equal(got, right)


WEIGHT = "dequantize_channels(i8[3,4,3,2]{random 1}, [0.001, 0.002, 0.0005], [0,0,0], 0)"
ON_ANY_CODES = [
    "x",
    "add(x, y)",
    "sub(row, x)",
    "mul(x, y)",
    "clamp(add(x, y), 0, 2)",
    "add(mul(x, f32[6]{random 1}), f32[5,1]{random 2})",
    "add(x, dequantize(i8[4,5,6]{random 1}, 0.01, 3))",
    "div(add(x, y), f32[]{-3})",
    "abs(sub(x, y))",
    "maximum(x, row)",
    "minimum(add(x, y), y)",
    "where(greater(x, f32[]{0.3}), x, y)",
    "concat([x, y], 1)",
    "pad(x, [0,0,1,0], [0,1,0,2], 0.5)",
    "take(permute(x, [0,2,3,1]), i32[3]{4, 0, 4}, 1)",
    "put(x, i32[1]{2}, slice(y, 2, 0, 1), 2)",
    "max_pool(x, [3,2], [2,2], [1,0], [1,0], [1,1])",
    "avg_pool(x, [3,3], [1,2], [1,1], [1,0])",
    "amin(x, [1])",
    "mean(x, [2,3])",
    "sum(mul(x, y), [1])",
    "cumsum(x, 3)",
    'resize(x, [10,9], "linear", [2,4], [-1,-1], [4,6])',
    'resize(x, [10,12], "nearest", [1,1], [0,0], [2,2])',
    "channel_affine(x, f32[4]{random 1}, f32[4]{random 2})",
    f"clamp(conv(x, {WEIGHT}, f32[3]{{random 2}}, [1,2], [1,0], [1,1], [1,1]), 0)",
    f"conv_transpose(x, {WEIGHT}, none, [2,2], [1,0], [0,0], [1,1])",
    "add(linear(x, dequantize(i8[6,6]{random 1}, 0.003, 2), f32[6]{random 2}), y)",
    "mul(matmul(view(x, [8,5,6]), permute(view(y, [8,5,6]), [0,2,1])), f32[]{0.2})",
    "linear(clamp(x, 0), dequantize(i8[2,6]{random 1}, 0.003, 0))",
    "regauge(add(x, y), 0.7)",
    "tanh(x)",
    "gelu(x)",
]
ON_BYTES = [
    "mul(sigmoid(x), y)",
    "mul(softmax(x, 3), f32[]{4})",
    "layer_norm(x, f32[6]{random 1}, f32[6]{random 2}, 1, 1e-5)",
    "rms_norm(x, none, 2, 1e-6)",
]


@pytest.mark.parametrize("dtype", ["int8", "int16", pytest.param("uint8", marks=pytest.mark.long)])
def test_each_op_is_within_a_step(rewrite, evaluate, desktop, tmp_path, dtype):
    info = np.iinfo(dtype)
    kind, step, middle = f"{dtype[0]}{info.bits}", 2.0 ** (8 - info.bits), (info.min + info.max + 1) // 2
    ops = ON_ANY_CODES + ON_BYTES * (info.bits == 8)
    results = [f"quantize({op}, {0.0413 * step}, {middle + 2}, {info.min}, {info.max}, {kind})" for op in ops]
    (tmp_path / "model.rir").write_text(f"""(a: {kind}[2,4,5,6], b: {kind}[2,4,5,6], c: {kind}[6])
        x = dequantize(a, {0.0317 * step}, {middle + 5})
        y = dequantize(b, {0.0201 * step}, {middle - 9})
        row = dequantize(c, {0.011 * step}, {middle})
        -> {", ".join(results)}, argmax(x, 1, i32)""")
    rewrite("compile", "model.rir", "--target", "host", "-o", "model.c")
    assert not floats_in(tmp_path)

    random = np.random.default_rng(0)
    shapes = {"a": (2, 4, 5, 6), "b": (2, 4, 5, 6), "c": (6,)}
    inputs = {name: random.integers(info.min, info.max + 1, (4, *shape), dtype) for name, shape in shapes.items()}
    for codes in inputs.values():
        codes[2] = np.where(codes[2] < middle, info.min, info.max)
        codes[3] = codes[3] % 3 + middle
    *found, best = results_of(desktop, *inputs.values())
    *wanted, right_best = evaluate("model.rir", inputs)
    np.testing.assert_array_equal(best, right_best)
    for op, got, right in zip(ops, found, wanted, strict=True):
        errors = got.astype(int) - right
        assert np.abs(errors).max() <= 1, op
        assert abs(errors.mean()) < 0.15, op


def test_the_self_test_allows_for_halves_that_round_up(rewrite, desktop, tmp_path):
    (tmp_path / "model.rir").write_text("(x: i16[64]) -> quantize(dequantize(x, 0.5, 0), 1.0, 0, -32768, 32767, i16)")
    rewrite("compile", "model.rir", "--target", "host", "-o", "model.c")
    assert not floats_in(tmp_path)
    x = np.arange(-32, 32, dtype=np.int16)
    np.testing.assert_array_equal(desktop.run([Call([x])])[0].outputs[0], (x + 1) // 2)


def test_what_stays_in_float_is_named(rewrite, evaluate, desktop, tmp_path):
    (tmp_path / "model.rir").write_text(
        "(a: i8[9], b: i8[9]) -> quantize(atan2(dequantize(a, 0.1, 5), dequantize(b, 0.02, 0)), 0.03, 0, -128, 127, i8)"
    )
    summary = rewrite("compile", "model.rir", "--target", "host", "-o", "model.c")
    assert "1 quantized op runs in float on the host" in summary.stdout + summary.stderr
    assert floats_in(tmp_path)
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 1, 9), np.int8)
    np.testing.assert_allclose(results_of(desktop, a, b), evaluate("model.rir", {"a": a, "b": b}), rtol=0, atol=1)
