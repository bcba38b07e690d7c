"""What a summary or an error claims is tried out."""

import json
import re
import zipfile

import numpy as np
import pytest

U55 = "TOSA-1.0+INT+int16+u55"


@pytest.fixture
def build(rewrite, tmp_path):
    """Gives the finished process and the report. With `shape`, the graph's one input is quantized."""

    def compile_graph(text, *options, target=U55, shape=None, status=0):
        (tmp_path / "model.rir").write_text(text)
        if shape:
            np.savez(tmp_path / "samples.npz", np.random.default_rng(0).uniform(-1, 1, (2, *shape)))
            options = [*options, "--quantize", "int8", "--calibration", "samples.npz"]
        files = ["-o", "model.pte", "--report", "report.json", "--report", "report.html"]
        ran = rewrite("compile", "model.rir", "--target", target, *files, *options, status=status)
        return ran, json.loads((tmp_path / "report.json").read_text())

    return compile_graph


def in_module(name, op):
    return f'@("aten.{op}", "{name}", "{name}", "")'


LARGE = "(x: i8[1,8,100,100])"


@pytest.mark.parametrize(
    ("text", "is_true"),
    [
        (f"{LARGE} -> tosa.negate(aten.view(x, [1,100,8,100]))", True),
        (f"{LARGE} -> aten.view(x, [1,100,8,100])", False),
        (f"{LARGE} -> aten.sort(aten.view(x, [1,100,8,100]))[0]", False),
    ],
)
def test_o2_is_recommended_only_if_it_delegates(build, text, is_true):
    ran, _ = build(text)
    assert "aten.view" in ran.stdout
    assert ("-O2 would delegate it" in ran.stdout) == is_true
    _, report = build(text, "-O2")
    places = {step["kind"] for step in report["steps"] if step["origin"]["op"] == "aten.view"}
    assert (bool(report["delegates"]) and "host" not in places) == is_true


def test_the_share_is_of_the_models_own_work(build):
    text = "(x: f32[1,3,16,16]) -> aten.prod.dim_int(aten.conv2d(x, f32[8,3,3,3]{random 1}, stride: [2,2]), 1)"
    ran, report = build(text, shape=(1, 3, 16, 16), target="ethos-u85-256")
    assert report["share"] == {
        "npu": {"macs": 8 * 7 * 7 * 27, "elements": 8 * 7 * 7},
        "host": {"macs": 0, "elements": 7 * 7},
    }
    assert "88.9% of 441 elements" in ran.stdout
    assert "has no way to run prod(" in ran.stdout


def test_a_program_without_a_delegate_has_no_share(build, tmp_path):
    ran, report = build("(x: f64[2,4]) -> aten.linear(x, f64[3,4]{random 1})", target="TOSA-1.0+FP")
    assert report["share"] == {"npu": {"macs": 0, "elements": 0}, "host": {"macs": 24, "elements": 6}}
    assert "on the NPU" not in ran.stdout
    assert "<b>0%</b>" in (tmp_path / "report.html").read_text()


def test_a_layer_has_its_own_reason_and_not_that_of_a_table(build):
    layer = "matmul(dequantize(x, 1.0, 0), dequantize(x, 1.0, 0))"
    _, report = build(f"(x: i8[1,4,4]) -> quantize({layer}, 1e-12, 0, -128, 127, i8)")
    assert "table" not in report["host_ops"][0]["reason"]
    assert "tables.rules" not in report["host_ops"][0]["place"]


def test_quantized_operands_are_not_blamed(build):
    _, report = build("(x: f32[2,4]) -> aten.to.dtype(aten.exp(x), i32)", shape=(2, 4))
    [op] = report["host_ops"]
    assert "no rule computes it from their codes" in op["cause"]
    assert "annotate" not in op["remedy"]


@pytest.mark.parametrize("value", ["x", "conv2d"])
def test_contradictory_shapes_are_blamed_on_the_export(rewrite, project, tmp_path, value):
    with (
        zipfile.ZipFile(project / "examples/keyword_spotting/model.pt2") as good,
        zipfile.ZipFile(tmp_path / "bad.pt2", "w") as bad,
    ):
        for name in good.namelist():
            content = good.read(name)
            if name.endswith("models/model.json"):
                model = json.loads(content)
                values = model["graph_module"]["graph"]["tensor_values"]
                values["features" if value == "x" else value]["sizes"][1] = {"as_int": 5}
                content = json.dumps(model)
            bad.writestr(name, content)
    said = rewrite("compile", "bad.pt2", "--target", "TOSA-1.0+FP", "-o", "m.pte", status=1).stderr
    assert said.startswith("bad.pt2: error: aten.conv2d in stem.0")


@pytest.mark.parametrize(("sizes", "blamed"), [((32, 8, 8), "first"), ((8, 8, 64), "last")])
def test_sram_blames_the_layer_with_the_peak_and_still_reports(build, tmp_path, sizes, blamed):
    lines, before = ["(v0: f32[1,4,24,24])"], 4
    for i, (name, size) in enumerate(zip(["first", "middle", "last"], sizes, strict=True)):
        lines.append(f"{in_module(name, 'conv2d')} w{i} = aten.conv2d(v{i}, f32[{size},{before},1,1]{{random 1}})")
        lines.append(f"{in_module(name, 'flip')} v{i + 1} = aten.flip(w{i}, [2])")
        before = size
    text = "\n".join([*lines, "-> aten.amax(v3, [2,3])"])
    ran, report = build(text, "--sram", "1K", "--io", "int8", shape=(1, 4, 24, 24), target="ethos-u55", status=1)
    assert re.search(r"the most is live at \S+ in (\w+)", ran.stderr)[1] == blamed
    assert report["error"] == ran.stderr
    assert report["delegates"][0]["estimate"]["cycles"] > 0
    assert not (tmp_path / "model.pte").exists()


def test_sram_blames_the_host_if_the_peak_is_there(build):
    text = f"""(x: f32[1,64]) y = aten.relu(x)
      {in_module("wide", "repeat")} z = aten.repeat(y, [100,1])
      {in_module("sorter", "sort")} s, order = aten.sort(z, 0) -> aten.amax(s, [0])"""
    ran, _ = build(text, "--sram", "1K", shape=(1, 64), target="ethos-u55", status=1)
    assert re.search(r"in the (\w+), the most is live at \S+ in (\w+)", ran.stderr).groups() == ("arena", "sorter")


def test_a_failed_compile_writes_its_reports(build, tmp_path):
    ran, report = build("(x: i64[4]) -> aten.add.Tensor(x, x)", "--require-full-delegation", status=1)
    assert report["error"] == ran.stderr
    assert [op["origin"]["op"] for op in report["host_ops"]] == ["aten.add.Tensor"]
    ran, report = build("(x: f32[4]) -> <b>(x)", status=1)
    assert (report["error"], report["host_ops"]) == (ran.stderr, [])
    page = (tmp_path / "report.html").read_text()
    assert "The compile failed" in page
    assert "<b>(x)" not in page


def test_all_kernels_are_listed(build):
    ops = ["sin", "cos", "exp", "log", "tan", "erf", "sqrt", "tanh", "floor", "ceil", "asin"]
    ran, report = build(f"(x: f32[4]) -> {', '.join(f'aten.{op}(x)' for op in ops)}", target="host")
    assert len(report["kernels"]) == len(ops)
    assert f"kernels to link: {', '.join(report['kernels'])}\n" in ran.stdout


def test_an_output_without_signal_has_no_figure(build):
    silent = "aten.relu(aten.sub.Tensor(x, 5))"
    ran, report = build(f"(x: f32[8]) -> {silent}", shape=(8,))
    assert report["snr_db"] is None
    assert "accuracy: unknown" in ran.stdout
    ran, report = build(f"(x: f32[8]) -> aten.neg(x), {silent}", shape=(8,))
    assert 30 < report["snr_db"] < 70
    assert "`output_1` is zero on every sample" in ran.stderr
