"""Ethos-U programs that ExecuTorch or an earlier release wrote, run from their command streams.

tests/fixtures/make_foreign_programs.py makes them, and takes the expected outputs from the quantized PyTorch models.
"""

import shutil
import struct

import numpy as np
import pytest

DATA = ["--data", "interrupted.commands.ptd", "--data", "interrupted.weights.ptd"]
# A payload's block has a name of 16 bytes, then its size and flags in 16 more. A list of ports starts with a count.
BLOCK_HEADER_BYTES = 32
PORT = struct.Struct("<6i3i")  # the shape; the bytes of an element, the offset and the region


@pytest.fixture(autouse=True)
def _programs(project, tmp_path):
    shutil.copytree(project / "tests/fixtures/foreign", tmp_path, dirs_exist_ok=True)


@pytest.fixture
def run(rewrite):
    def run_program(name, *options, status=0):
        return rewrite("run", f"{name}.pte", "--input", f"{name}.inputs.npz", "-o", "got.npz", *options, status=status)

    return run_program


def change_ports(path, side, count=None, shape=None, element_bytes=None):
    """Changes the number of the first payload's `inputs` or `outputs`, or the second of them."""
    content = bytearray(path.read_bytes())
    start = content.index(side.encode().ljust(16, b"\0"), content.index(b"vela_bin_stream")) + BLOCK_HEADER_BYTES
    if count is not None:
        struct.pack_into("<i", content, start, count)
    second = start + 4 + PORT.size
    *old_shape, old_element_bytes, offset, region = PORT.unpack_from(content, second)
    PORT.pack_into(content, second, *(shape or old_shape), element_bytes or old_element_bytes, offset, region)
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "options"), [("branches", []), ("integers", []), ("interrupted", DATA), ("earlier_release", [])]
)
def test_a_program_gives_what_the_quantized_model_does(name, options, run, tmp_path):
    run(name, *options)
    got, expected = np.load(tmp_path / "got.npz"), np.load(tmp_path / f"{name}.expected.npz")
    assert list(got) == list(expected)
    for key in expected:
        np.testing.assert_array_equal(got[key], expected[key], strict=True)


def test_show_lists_each_stream_and_the_host_between_them(rewrite):
    shown = rewrite("show", "interrupted.pte", *DATA).stdout
    steps = ["cortex_m.quantize_per_tensor(", "delegate(0", "aten.atan2(", "delegate(1"]
    steps += ["delegate 0: ethos-u55-128", "CONV", "delegate 1: ethos-u55-128", "CONV"]
    for step in steps:
        assert step in shown
        shown = shown.partition(step)[2]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (DATA[:2], "interrupted.pte: error: the data `other` is in another file"),
        (DATA[2:], "interrupted.pte, delegate 0: error: the data `"),
    ],
)
def test_missing_data_is_asked_for(given, message, run):
    said = run("interrupted", *given, status=1).stderr
    assert message in said
    assert "--data FILE.ptd" in said


@pytest.mark.parametrize("kept", [0, 20, 100, -1])
def test_a_data_file_that_is_cut_short_is_named(kept, run, tmp_path):
    path = tmp_path / "interrupted.weights.ptd"
    path.write_bytes(path.read_bytes()[:kept])
    said = run("interrupted", *DATA, status=1).stderr
    assert said.startswith("interrupted.weights.ptd: error:")
    assert "cut short" in said


def test_data_files_may_repeat_a_key_only_with_the_same_data(run, tmp_path):
    run("interrupted", *DATA, *DATA)
    content = (tmp_path / "interrupted.weights.ptd").read_bytes()
    (tmp_path / "other.ptd").write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    said = run("interrupted", *DATA, "--data", "other.ptd", status=1).stderr
    assert said.startswith("other.ptd: error:")
    assert "is given twice, and differs" in said


def test_data_goes_only_with_a_pte(rewrite, tmp_path):
    (tmp_path / "model.rir").write_text("(x: f32[2]) -> abs(x)")
    assert "--data is only for a .pte program" in rewrite("show", "model.rir", *DATA, status=2).stderr


@pytest.mark.parametrize(
    ("side", "change", "message"),
    [
        ("inputs", {"count": 1}, "the stream has 1 input and 3 outputs, but its call has 2 and 3"),
        ("outputs", {"count": 2}, "the stream has 2 inputs and 2 outputs, but its call has 2 and 3"),
        ("inputs", {"shape": (1, 1, 1, 1, 2, 5)}, "input 1 of the stream has 20 bytes in elements of 2"),
        (
            "inputs",
            {"shape": (1, 1, 1, 1, 2, 12), "element_bytes": 1},
            "input 1 of the stream has 24 bytes in elements of 1, but that of its call is i16[2,6]",
        ),
        (
            "outputs",
            {"element_bytes": 1},
            "output 1 of the stream has 12 bytes in elements of 1, but that of its call is i16[2,6]",
        ),
    ],
)
def test_a_stream_that_does_not_fit_its_call_is_refused(side, change, message, run, rewrite, tmp_path):
    change_ports(tmp_path / "branches.pte", side, **change)
    assert f"branches.pte, delegate 0: error: {message}" in run("branches", status=1).stderr
    assert not (tmp_path / "got.npz").exists()
    assert "delegate 0: ethos-u85-128" in rewrite("show", "branches.pte").stdout
