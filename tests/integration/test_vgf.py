"""Programs for `vgf`, with the .vgf file in each really executed on Arm's emulation layer."""

import json
import re
import sys
import tomllib
from importlib.metadata import version

import numpy as np
import pytest

from harness.tosa import Tosa

RNG = np.random.default_rng(0)
FLOATS = {"x": RNG.standard_normal((2, 3), np.float32)}
CODES = {"x": RNG.integers(-128, 128, (2, 3), np.int8)}
CONVERTER = "ai-ml-sdk-model-converter"
# Stands for a converter of another release: it runs the real one, and changes the format in the header.
RESTAMPING_CONVERTER = """#!{python}
import pathlib, subprocess, sys
subprocess.run(["model-converter", *sys.argv[1:]], check=True)
made = pathlib.Path(sys.argv[-1])
content = made.read_bytes()
made.write_bytes(content[:8] + bytes({format}) + content[11:])
pathlib.Path(__file__).with_name("converted.vgf").write_bytes(made.read_bytes())
"""


@pytest.fixture
def run_on_vgf(rewrite, load_pte, run_vgf, tmp_path):
    """Compiles a model, and runs it in ExecuTorch's runtime with the emulator as the device. Gives the summary too."""

    def run_delegate(index, payload, arguments):
        (tmp_path / "payload.vgf").write_bytes(payload)
        graph = Tosa((tmp_path / f"kept/delegate_{index}.tosa").read_bytes())
        inputs = [kind.from_bytes(content) for kind, content in zip(graph.inputs, arguments, strict=False)]
        return [result.tobytes() for result in run_vgf(tmp_path / "payload.vgf", inputs, graph.outputs)]

    def run(model, inputs, *flags):
        summary = rewrite("compile", model, "--target", "vgf", "-o", "model.pte", "--artifacts", "kept", *flags).stdout
        program = load_pte(tmp_path / "model.pte", run_delegate=run_delegate)
        assert set(program.backend_ids) <= {"VgfBackend"}
        return program.run(list(inputs.values())), summary

    return run


@pytest.mark.parametrize(("scheme", "error"), [(None, 1e-5), ("int8", 0.05), ("a16w8", 0.03)])
def test_the_example_runs_wholly_on_the_device(scheme, error, run_on_vgf, project):
    example = project / "examples/keyword_spotting"
    flags = ["--quantize", scheme, "--calibration", example / "calibration.npz"] if scheme else []
    (scores,), summary = run_on_vgf(example / "model.pt2", dict(np.load(example / "input.npz")), *flags)
    assert "1 delegate" in summary
    assert "host: 0 kernel calls" in summary
    expected = np.load(example / "expected.npz")["arr_0"]
    assert np.linalg.norm(scores - expected) < error * np.linalg.norm(expected)


def test_a_vgf_file_can_be_the_output(rewrite, run_vgf, tmp_path):
    (tmp_path / "model.rir").write_text("(x: f32[2,3]) -> sum(mul(x, x), [1])")
    rewrite("compile", "model.rir", "--target", "vgf", "-o", "model.vgf")
    (got,) = run_vgf(tmp_path / "model.vgf", [FLOATS["x"]], [("float32", [2, 1])])
    np.testing.assert_allclose(got, (FLOATS["x"] ** 2).sum(1, keepdims=True), rtol=1e-6)


@pytest.fixture
def pinned_converter(project):
    """What the `vgf` extra installs."""
    (requirement,) = tomllib.loads((project / "pyproject.toml").read_text())["project"]["optional-dependencies"]["vgf"]
    return requirement


def test_the_pinned_converter_writes_the_format_that_executorch_reads(rewrite, pinned_converter, tmp_path):
    if pinned_converter != f"{CONVERTER}=={version(CONVERTER)}":
        pytest.skip(f"this needs {pinned_converter}")
    (tmp_path / "model.rir").write_text("(x: f32[2,3]) -> abs(x)")
    compiled = rewrite("compile", "model.rir", "--target", "vgf", "-o", "model.vgf")
    assert tuple((tmp_path / "model.vgf").read_bytes()[8:10]) == (0, 4)
    assert (
        "note: this needs a runtime that reads VGF format 0.4; the VGF backend of ExecuTorch 1.5 does\n"
        in compiled.stdout
    )
    assert compiled.stderr == ""


def test_every_way_to_install_names_the_same_converter(rewrite, pinned_converter, project, tmp_path):
    (tmp_path / "model.rir").write_text("(x: f32[2,3]) -> abs(x)")
    missing = rewrite("compile", "model.rir", "--target", "vgf", "-o", "model.pte", "--converter", "./none", status=1)
    files = ["tests/integration/requirements.txt", "docs/deploying/install.md", "docs/deploying/chips.md"]
    for text in [missing.stderr, *((project / name).read_text() for name in files)]:
        assert set(re.findall(rf"{CONVERTER}[=\d.]*", text)) == {pinned_converter}


@pytest.mark.parametrize(
    ("written", "is_loaded"),
    [((0, 3, 0), True), ((0, 4, 3), True), ((0, 5, 0), False), ((0, 200, 0), False), ((1, 0, 0), False)],
)
def test_the_header_decides_which_runtime_is_needed(written, is_loaded, rewrite, pinned_converter, tmp_path):
    converter = tmp_path / "converter"
    converter.write_text(RESTAMPING_CONVERTER.format(python=sys.executable, format=written))
    converter.chmod(0o755)
    (tmp_path / "model.rir").write_text("(x: f32[2,3]) -> abs(x)")
    options = ["--target", "vgf", "--converter", converter, "--report", "report.json"]
    compiled = rewrite("compile", "model.rir", *options, "-o", "model.pte")

    name = f"VGF format {written[0]}.{written[1]}"
    verdict = "does" if is_loaded else "doesn't"
    note = f"this needs a runtime that reads {name}; the VGF backend of ExecuTorch 1.5 {verdict}"
    assert f"note: {note}\n" in compiled.stdout
    assert json.loads((tmp_path / "report.json").read_text())["notes"] == [note]
    assert (tmp_path / "converted.vgf").read_bytes() in (tmp_path / "model.pte").read_bytes()
    if is_loaded:
        assert compiled.stderr == ""
    else:
        assert f"warning: the model converter wrote {name}, which ExecuTorch 1.5 refuses to load" in compiled.stderr
        assert f"`pip install {pinned_converter}`" in compiled.stderr


# The converter loses one of two outputs that it finds equal, or leaves it unwritten. These we merge before it can.
MERGED_TWINS = {
    "one_value_twice": "y = abs(x) -> y, y",
    "equal_ops": "-> abs(x), abs(x)",
    "an_input": "-> x, abs(x), x",
    "view_and_back": "y = abs(x) z = view(y, [6]) -> y, z, view(z, [2,3])",
    "two_transposes": "y = abs(x) z = permute(y, [1,0]) -> y, z, permute(z, [1,0])",
    "plus_zero": "y = abs(x) -> y, add(y, f32[2,3]{0}), mul(y, f32[]{1})",
    "swapped_operands": "y = abs(x) -> add(x, y), add(y, x)",
    "two_magnitudes": "y = abs(x) -> y, abs(y)",
    "two_flips": "y = abs(x) -> y, reverse(reverse(y, 1), 1)",
    "slice_of_concat": "y = abs(x) -> y, slice(concat([y, x], 0), 0, 0, 2)",
    "equal_constants": "-> fill([2,3], 2, f32), add(fill([2,3], 1, f32), fill([2,3], 1, f32)), abs(x)",
}
# Only the converter sees that these are equal. Its result then has too few outputs, or returns one value twice.
FOLDED_TWINS = {
    "input_plus_zero": "-> add(x, f32[2,3]{0}), sub(x, f32[2,3]{0}), abs(x)",
    "two_negations": "y = abs(x) -> y, neg(neg(y))",
    "slice_of_pad": "y = abs(x) -> y, slice(pad(y, [1,0], [0,0]), 0, 1, 3)",
    "times_zero": "-> mul(x, f32[2,3]{0}), mul(abs(x), f32[2,3]{0})",
    "known_choice": "y = abs(x) -> y, where(bool[2,3]{true}, y, x)",
}


@pytest.mark.parametrize("twins", MERGED_TWINS | FOLDED_TWINS)
def test_outputs_that_are_equal_are_all_written(twins, run_on_vgf, evaluate, tmp_path):
    (tmp_path / "model.rir").write_text(f"(x: f32[2,3]) {(MERGED_TWINS | FOLDED_TWINS)[twins]}")
    results, summary = run_on_vgf("model.rir", FLOATS)
    assert ("refuses the graph" if twins in FOLDED_TWINS else "1 delegate") in summary
    for got, expected in zip(results, evaluate("model.rir", FLOATS), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


def test_equal_quantized_outputs_are_both_written(run_on_vgf, evaluate, tmp_path):
    halves = "quantize(dequantize(x, 0.5, 3), 0.25, -7, -128, 127, i8)"
    (tmp_path / "model.rir").write_text(f"(x: i8[2,3]) -> {halves}, dequantize({halves}, 0.25, -7), {halves}, abs(x)")
    results, summary = run_on_vgf("model.rir", CODES)
    assert "1 delegate" in summary
    for got, expected in zip(results, evaluate("model.rir", CODES), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)
