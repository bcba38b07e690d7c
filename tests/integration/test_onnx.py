"""ONNX models, against ONNX Runtime. Each op's own definition is compared with a recording by the C++ tests."""

import json
import os
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

import onnx_models
import rewrite as package
from onnx_models import model_of


@pytest.fixture
def save(tmp_path):
    def save_model(model, **options):
        onnx.save(model, tmp_path / "m.onnx", **options)
        return tmp_path / "m.onnx"

    return save_model


def judged(path, inputs):
    # Fused integer kernels saturate their sums on some processors.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(str(path), options).run(None, inputs)


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def assert_close(found, wanted, atol=1e-5):
    for got, expected in zip(found, wanted, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=atol, strict=True)


@pytest.mark.parametrize("build", onnx_models.OF_ONE_MATRIX)
def test_control_flow_functions_and_tensors(build, rewrite, evaluate, run_pte, save, tmp_path):
    path = save(build())
    sizes = ["--size=n=4"] if build is onnx_models.known_branch else []
    rewrite("compile", path, "--target", "host", "-o", "m.pte", *sizes)
    x = random(2, 4)
    for given in (x, -abs(x), abs(x) / 2, abs(x) * 3):
        wanted = judged(path, {"x": given})
        assert_close(evaluate(path, {"x": given}), wanted)
        assert_close(run_pte(tmp_path / "m.pte", [given]), wanted)


@pytest.mark.parametrize(
    ("build", "op"),
    [(onnx_models.branches, "cond"), (onnx_models.open_loop, "while"), (onnx_models.counted_loop, "scan")],
)
def test_control_flow_becomes_regions(build, op, rewrite, save):
    assert f"flow.{op}(" in rewrite("show", save(build())).stdout


def test_shape_arithmetic_folds_and_composites_are_found(rewrite, save):
    text = rewrite("opt", save(onnx_models.encoder()), "--size", "length=5").stdout
    assert set(re.findall(r"= (\w+)\(", text)) == {"layer_norm", "linear", "view", "permute", "attention", "gelu"}


def test_sizes_come_from_the_option_or_from_the_inputs(rewrite, evaluate, run_pte, save, tmp_path):
    path = save(onnx_models.encoder())
    inputs = {"x": random(2, 5, 8), "mask": random(2, 5)}
    assert_close(evaluate(path, inputs), judged(path, inputs))
    rewrite("compile", path, "--target", "TOSA-1.0+FP", "--size", "batch=2", "--size", "length=5", "-o", "m.pte")
    assert_close(run_pte(tmp_path / "m.pte", list(inputs.values())), judged(path, inputs))

    assert "help: add --size length=N" in rewrite("show", path, status=1).stderr
    assert "`batch` is taken to be 1" in rewrite("show", path, "--size", "length=3").stderr
    assert "it has batch, length" in rewrite("show", path, "--size", "length=3", "--size", "n=2", status=1).stderr


class Images(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = iter(random(8, 1, 3, 8, 8))

    def get_next(self):
        image = next(self.left, None)
        return None if image is None else {"image": image}


@pytest.mark.parametrize(
    ("form", "codes", "per_channel"),
    [("QDQ", "QInt8", True), ("QDQ", "QUInt8", False), ("QOperator", "QUInt8", True), ("QOperator", "QInt8", False)],
)
def test_a_quantized_model_keeps_its_scales_on_the_npu(form, codes, per_channel, rewrite, evaluate, save, tmp_path):
    path = tmp_path / "q.onnx"
    quantization.quantize_static(
        save(onnx_models.classifier()),
        path,
        Images(),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType[codes],
        per_channel=per_channel,
        reduce_range=True,
    )
    step = next(onnx.numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer if t.name == "scores_scale")
    summary = rewrite("compile", path, "--target", "ethos-u55-128", "-o", "q.pte").stdout
    assert "1 delegate for" in summary
    assert "only to convert at the edges" in summary
    assert float(re.search(r"f32\[1,5\], as \w+ with scale (\S+)", summary)[1]) == pytest.approx(step)
    inputs = {"image": random(1, 3, 8, 8, seed=3)}
    for file in (path, "q.pte"):
        assert_close(evaluate(file, inputs), judged(path, inputs), atol=1.01 * step)


def test_a_model_that_takes_and_returns_unsigned_codes_is_all_on_the_npu(rewrite, evaluate, save):
    text = """g (uint8[1,4,6,6] x) => (uint8[1,3,4,4] y)
      <float sx = {0.02}, uint8 zx = {120}, float sw = {0.01}, uint8 zw = {128}, float sy = {0.11}, uint8 zy = {100}> {
      y = QLinearConv(x, sx, zx, w, sw, zw, sy, zy)
    }"""
    x, w = (np.random.default_rng(0).integers(0, 256, shape, np.uint8) for shape in [(1, 4, 6, 6), (3, 4, 3, 3)])
    path = save(model_of(text, w=w))
    summary = rewrite("compile", path, "--target", "ethos-u55-128", "-o", "q.pte").stdout
    assert "1 delegate for" in summary
    assert "kernels to link" not in summary
    assert_close(evaluate("q.pte", {"x": x}), judged(path, {"x": x}), atol=1)


def test_our_quantizer_knows_layers_by_the_names_of_nodes(rewrite, save, tmp_path):
    path = save(onnx_models.classifier())
    np.savez(tmp_path / "data.npz", image=random(8, 1, 3, 8, 8))
    options = ["--quantize=int8", "--calibration=data.npz", "--precision=head=float", "--report=report.json"]
    summary = rewrite("compile", path, "--target=TOSA-1.0+INT", "-o", "m.pte", "--accuracy", *options).stdout
    assert "onnx.Gemm in head.Gemm" in summary
    assert "stem.conv.Conv" in json.dumps(json.loads((tmp_path / "report.json").read_text()))


def test_the_python_package_takes_a_path(rewrite, save, monkeypatch):
    monkeypatch.setenv("REWRITE", str(rewrite.program))
    path = save(onnx_models.encoder())
    samples = [(random(1, 5, 8, seed=i), random(1, 5, seed=i)) for i in range(8)]
    (wanted,) = judged(path, dict(zip(["x", "mask"], samples[0], strict=True)))
    assert_close([package.run(path, *samples[0])], [wanted])
    options = ["--size", "length=5"]
    program = package.compile(path, target="TOSA-1.0+INT", quantize="int8", calibration=samples, options=options)
    assert np.abs(program.run(*samples[0]) - wanted).max() < 0.1 * np.abs(wanted).max()


def test_a_user_defines_an_unknown_op(rewrite, save, tmp_path):
    text = 'g (float[3] x) => (float[3] y) <int64 n = {2}> { ["mine"] y = local.Shift <gain = 0.5> (x, n) }'
    path = save(model_of(text))
    said = rewrite("show", path, status=1).stderr
    assert "unknown op, `onnx.local.Shift`\n  note: onnx.local.Shift in mine" in said
    (tmp_path / "my.rules").write_text(
        "version 2\nop onnx.local.Shift(x: tensor, by: int, gain: float) = x * gain + by"
    )
    np.save(tmp_path / "x.npy", np.float32([2, 4, -6]))
    rewrite("run", path, "--rules", "my.rules", "--input", "x.npy", "-o", "y.npy")
    assert np.load(tmp_path / "y.npy").tolist() == [3, 4, -1]


def test_external_data_stays_inside_the_folder(rewrite, evaluate, save, tmp_path):
    path = save(onnx_models.branches(), save_as_external_data=True, location="weights", size_threshold=0)
    inputs = {"x": abs(random(2, 4))}
    assert_close(evaluate("m.onnx", inputs), judged(path, inputs))

    inner = tmp_path / "inner"
    inner.mkdir()
    (inner / "link").symlink_to("../weights")
    (inner / "short").write_bytes(bytes(8))
    os.mkfifo(inner / "pipe")
    model = onnx.load(path, load_external_data=False)
    for location, message in [
        ("../weights", "not inside the model's folder"),
        (str(tmp_path / "weights"), "not inside the model's folder"),
        ("link", "not inside the model's folder"),
        ("missing/../link", "not inside the model's folder"),
        ("weights", "no such file beside the model"),
        ("pipe", "no such file beside the model"),
        ("short", "past the end of short"),
    ]:
        model.graph.initializer[-1].external_data[0].value = location
        (inner / "m.onnx").write_bytes(model.SerializeToString())
        assert message in rewrite("show", "inner/m.onnx", status=1).stderr


def test_a_truncated_or_foreign_file_gets_one_message(rewrite, tmp_path):
    whole = onnx_models.branches().SerializeToString()
    graph_end = whole.rindex(b"\x42\x04\x0a\x00")  # where the opsets begin
    for contents, message in [
        *((whole[:size], "this ONNX model is cut short or damaged") for size in (3, 100, graph_end, len(whole) - 1)),
        (b"", "the file is empty"),
        (b"<html>Not found</html>", "this is not an ONNX model"),
    ]:
        (tmp_path / "m.onnx").write_bytes(contents)
        assert rewrite("show", "m.onnx", status=1).stderr == f"m.onnx: error: {message}\n"


ENDLESS = '\n<domain: "local", opset_import: ["local": 1]> F (v) => (w) { w = local.F(v) }'


@pytest.mark.parametrize(
    ("inputs", "body", "rest", "message"),
    [
        ("float[2] x, int64[1] s", "y = Reshape(x, s)", "", "onnx.Reshape in y: its input `shape` must be known"),
        ("float[2] x", "y = Relu <steep = 1> (x)", "", "its attribute `steep` is not supported"),
        ("float[2] x", "y = Relu(x, x)", "", "it has 2 inputs, which is too many"),
        ("float[2] x", "y, z = Relu(x)", "", "it has 2 outputs, but gives only 1"),
        ("float[2] x", "y = Concat(x, x)", "", "it has no `axis`"),
        ("float[2] x", "y = Relu(z)", "", "the tensor `z` is read, but nothing before makes it"),
        ("float[2] x, float[3] z", "y = Add(x, z)", "", "onnx.Add in y: "),
        ("uint64[2] x", "y = Abs(x)", "", "the input `x`: the dtype uint64 is not supported"),
        ("float[2] x", "y = local.F(x)", ENDLESS, "nest deeper than the limit of 32"),
    ],
)
def test_what_is_refused_names_its_cause(inputs, body, rest, message, rewrite, save):
    save(model_of(f"g ({inputs}) => (float[2] y) {{ {body} }}{rest}"))
    said = rewrite("show", "m.onnx", status=1).stderr
    assert said.startswith("m.onnx: error: ")
    assert message in said
