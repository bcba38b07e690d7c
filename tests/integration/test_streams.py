"""What the chip would run is executed: by `run`, and by `compile` before it writes anything."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import random_models

PROJECT = Path(__file__).resolve().parents[2]
MISCOMPILED = sorted(PROJECT.glob("tests/fixtures/miscompiled/*.rir"))
KEYWORDS = PROJECT / "examples/keyword_spotting"
QUANTIZED_KEYWORDS = [KEYWORDS / "model.pt2", "--quantize", "int8", "--calibration", KEYWORDS / "calibration.npz"]
# Vela ignores the slice, unless a rule puts a fence after it.
SLICED_MAXIMUM = "(x: i8[8,16]) -> clamp(amax(slice(clamp(x, -100, 100), 1, 6, 13), [1]), -90, 90)"
CARELESS = 'target "careless" extends "ethos-u55": lacks loses_slices'


@pytest.fixture
def check_against_reference(evaluate, run_pte, tmp_path):
    """The bare program, in our simulator, must agree with ExecuTorch's runtime and the TOSA reference model."""

    def check(inputs):
        wanted = run_pte(tmp_path / "model.pte", inputs, tmp_path / "kept")
        got = evaluate("model.pte", {f"arr_{i}": array for i, array in enumerate(inputs)})
        for ours, theirs in zip(got, wanted, strict=True):
            # The host's float kernels may differ in the last bits, which is far less than one code.
            np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7, strict=True)

    return check


@pytest.fixture
def compile_text(rewrite, tmp_path):
    def compile_model(text, target, *flags):
        (tmp_path / "model.rir").write_text(text)
        if target.startswith("target "):
            (tmp_path / "chip.target").write_text(target)
            target = "chip.target"
        files = ["-o", "model.pte", "--artifacts", "kept", "--report", "report.json"]
        ran = rewrite("compile", "model.rir", "--target", target, *files, *flags)
        return ran, json.loads((tmp_path / "report.json").read_text())

    return compile_model


@pytest.fixture
def vela_that(tmp_path):
    """The real Vela, between Python statements."""

    def write(before="", after=""):
        script = tmp_path / "vela.py"
        script.write_text(
            f"#!{sys.executable}\nimport os, subprocess, sys\n{before}\n"
            f"subprocess.run([{shutil.which('vela')!r}, *sys.argv[1:]], check=True)\n{after}\n"
        )
        script.chmod(0o755)
        return ["--vela", script]

    return write


def changing_arrays(statement):
    path = "path = sys.argv[-1].replace('.tosa', '_vela.npz')"
    load = f"import numpy as np\n{path}\narrays = dict(np.load(path, None, True))"
    return f"{load}\n{statement}\nnp.savez(path, **arrays)"


def codes(shape):
    return np.random.default_rng(7).integers(-128, 128, shape, np.int8)


@pytest.mark.parametrize("path", MISCOMPILED, ids=lambda path: path.stem)
def test_a_known_fault_is_avoided_at_the_first_try(path, compile_text, check_against_reference, tmp_path):
    heading, graph = path.read_text().split("\n", 1)
    _, target, *flags = shlex.split(heading.removeprefix("//").split(":")[0])
    random = np.random.default_rng(0)

    def draw(dtype, sizes):
        shape = json.loads(sizes)
        if dtype == "i32":
            return random.permutation(np.prod(shape)).reshape(shape).astype(np.int32)
        kind = np.dtype({"f32": np.float32, "i8": np.int8, "i16": np.int16}[dtype])
        return random.normal(0, 1 if dtype == "f32" else np.iinfo(kind).max / 5, shape).astype(kind)

    inputs = re.findall(r"\w+: (\w+)(\[[\d,]*\])", graph.split("\n")[0].split("->")[0])
    if "--quantize" in flags:
        np.savez(tmp_path / "samples.npz", *(np.stack([draw(*each) for _ in range(4)]) for each in inputs))
        flags += ["--calibration", "samples.npz"]
    _, report = compile_text(graph, target, *flags)
    assert report["notes"] == []
    assert all(delegate["checked"] for delegate in report["delegates"])
    assert not any("Vela compiles it wrongly" in op["reason"] for op in report["host_ops"])
    arrays = [draw(*each) for each in inputs]
    check_against_reference([np.moveaxis(x, 1, -1).copy() if "nhwc" in flags and x.ndim == 4 else x for x in arrays])


@pytest.mark.parametrize("seed", range(24))
def test_a_random_model_is_right(seed, rewrite, check_against_reference, tmp_path):
    model = random_models.Model(seed)
    assert "not verified" not in rewrite(*random_models.write_files(model, tmp_path)).stdout
    check_against_reference([model.samples(1)[0]])


def test_a_fault_that_no_rule_avoids_is_found_and_fenced(compile_text, check_against_reference):
    ran, report = compile_text(SLICED_MAXIMUM, CARELESS)
    assert "  checked: " in ran.stdout
    assert (len(report["delegates"]), report["host_ops"]) == (1, [])
    (note,) = report["notes"]
    assert note.startswith("amax is built with `fenced`, because otherwise Vela compiles it wrongly: in output 0")
    check_against_reference([codes((8, 16))])


def test_an_operation_without_input_is_never_written(rewrite, check_against_reference, tmp_path):
    # Vela splits the dilated kernel into phases, one of which sees only padding.
    model = random_models.Model(0)
    model.text = "(x: f32[13,7,6,2]) -> aten.conv2d(x, f32[8,7,1,2]{random 1}, none, [2,2], [0,1], [3,3], 1)"
    model.shape, model.flags = [13, 7, 6, 2], ["--target", "chip.target", "--quantize", "int8"]
    (tmp_path / "chip.target").write_text('target "careless" extends "ethos-u55-256": lacks skips_empty_phases')
    summary = rewrite(*random_models.write_files(model, tmp_path)).stdout
    assert "all its taps lie in the padding" in summary
    assert "not verified" not in summary
    check_against_reference([model.samples(1)[0]])


def test_without_a_repair_the_ops_are_parted(compile_text, check_against_reference):
    bare = """target "bare" extends "TOSA-1.0+INT+u55":
      payload vela
      set accelerator = "ethos-u55-128"
      set system_config = "Ethos_U55_High_End_Embedded"
      set memory_mode = "Shared_Sram"
      backend "EthosUBackend"
    """
    _, report = compile_text(SLICED_MAXIMUM, bare)
    assert (len(report["delegates"]), report["host_ops"]) == (2, [])
    assert "amax starts another delegate" in report["notes"][0]
    check_against_reference([codes((8, 16))])


def test_no_verify_writes_what_vela_made(compile_text, evaluate):
    ran, report = compile_text(SLICED_MAXIMUM, CARELESS, "--no-verify")
    assert "checked" not in ran.stdout
    assert [delegate["checked"] for delegate in report["delegates"]] == [False]
    x = {"x": codes((8, 16))}
    assert not np.array_equal(evaluate("model.pte", x), evaluate("model.rir", x))


@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        ("os.abort()", "Vela crashed"),
        ("sys.exit('KeyError: 5')", "Vela failed with status 1: KeyError: 5"),
        ("sys.exit('Traceback\\nRuntimeError: no')", "Vela refuses the graph: no"),
    ],
)
def test_only_the_op_that_vela_fails_on_goes_to_the_host(
    failure, reason, rewrite, compile_text, vela_that, check_against_reference
):
    text = "(x: i8[4,8]) -> amax(clamp(maximum(clamp(x, -99, 99), i8[1,8]{11,22,33,44,55,66,77,88}), 5, 90), [0])"
    shown = f"subprocess.check_output([{str(rewrite.program)!r}, 'show', sys.argv[-1]])"
    vela = vela_that(before=f"if b'tosa.maximum' in {shown}: {failure}")
    _, report = compile_text(text, "ethos-u85", *vela)
    assert len(report["delegates"]) == 2
    ((origin, said),) = [(op["origin"]["op"], op["reason"]) for op in report["host_ops"]]
    assert origin == "maximum"
    assert said.startswith(reason)
    check_against_reference([codes((4, 8))])


def test_a_stream_that_is_always_wrong_is_never_written(compile_text, vela_that):
    vela = vela_that(after=changing_arrays("arrays['scratch_shape'] //= 4"))
    _, report = compile_text("(x: i8[8,16]) -> clamp(x, -5, 90)", "ethos-u55", *vela)
    assert report["delegates"] == []
    assert report["host_ops"][0]["reason"].startswith("Vela compiles it wrongly: ")


def test_an_unknown_command_is_a_warning(compile_text, vela_that, rewrite, tmp_path):
    # The stream ends in its stop command, and the word before that starts the last operation.
    edit = "words = arrays['cmd_data'].tobytes()\narrays['cmd_data'] = words[:-8] + b'?\\0\\0\\0' + words[-4:]"
    vela = vela_that(after=changing_arrays(edit))
    ran, report = compile_text("(x: i8[8,16]) -> clamp(x, -5, 90)", "ethos-u55", *vela)
    assert "warning: delegate 0 could not be verified" in ran.stderr
    assert "a newer Vela" in ran.stderr
    assert "checked" not in ran.stdout
    assert [delegate["checked"] for delegate in report["delegates"]] == [False]
    np.savez(tmp_path / "x.npz", codes((8, 16)))
    assert "model.pte, delegate 0: error: " in rewrite("run", "model.pte", "--input", "x.npz", status=1).stderr


def test_samples_along_a_leading_axis_are_consecutive_calls(rewrite, evaluate, tmp_path):
    (tmp_path / "sum.rir").write_text(
        "(x: f32[2], total: f32[2] = {10, 20})\n  sum = add(total, x)\n-> sum, neg(x), total = sum"
    )
    rewrite("compile", "sum.rir", "--target", "TOSA-1.0+FP", "-o", "sum.pte")
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    for name in ("sum.rir", "sum.pte"):
        sums, negated = evaluate(name, {"x": x})
        np.testing.assert_array_equal(sums, np.cumsum(x, 0) + np.float32([10, 20]), strict=True)
        np.testing.assert_array_equal(negated, -x, strict=True)

    (tmp_path / "two.rir").write_text("(a: f32[2], b: f32[2]) -> add(a, b)")
    np.savez(tmp_path / "uneven.npz", a=x, b=x[:2])
    message = rewrite("run", "two.rir", "--input", "uneven.npz", status=1).stderr
    assert "uneven.npz: error: one input has 3 samples along its first axis, but `b` is f32[2,2]" in message


def test_show_lists_the_commands(compile_text, rewrite):
    compile_text("(x: i8[1,4,6,6]) -> max_pool(x, [2,2], [2,2], [0,0], [0,0], [1,1])", "ethos-u55")
    listing = rewrite("show", "model.pte").stdout
    assert "// delegate 0: ethos-u55-128: " in listing
    assert "MAX_POOL" in listing


def test_the_headers_vector_is_what_the_stream_gives(compile_text, evaluate, tmp_path):
    compile_text(SLICED_MAXIMUM, CARELESS, "--no-verify", "--header", "m.h")
    vectors = re.findall(r"_test\[\] = {(.*?)}", (tmp_path / "m.h").read_text(), re.DOTALL)
    x, y = (np.array(json.loads(f"[{text}]"), np.int8) for text in vectors)
    np.testing.assert_array_equal(y, evaluate("model.pte", {"x": x.reshape(8, 16)})[0].ravel())
    assert not np.array_equal(y, evaluate("model.rir", {"x": x.reshape(8, 16)})[0].ravel())


def test_fast_scratch_is_reported_and_budgeted(rewrite, tmp_path):
    command = ["compile", *QUANTIZED_KEYWORDS, "--target", "ethos-u65-256", "-o", "m.pte"]
    summary = rewrite(*command, "--report", "m.json", "--header", "m.h", "--artifacts", "kept").stdout
    needed = int(np.load(tmp_path / "kept/delegate_0_vela.npz")["scratch_fast_size"])
    assert needed > 4096
    memory = json.loads((tmp_path / "m.json").read_text())["memory"]
    assert memory["fast_scratch_bytes"] == needed
    assert memory["ram_bytes"] == memory["arena_bytes"] + memory["scratch_bytes"] + needed
    assert "chip: ethos-u65-256 at 1000 MHz, Dedicated_Sram_384KB; scratch in DRAM; fast scratch in SRAM" in summary
    header = (tmp_path / "m.h").read_text()
    for line in (f"FAST_SCRATCH_BYTES {needed}", 'CHIP "ethos-u65-256"', "CLOCK_HZ 1000000000", 'MEMORY "SRAM"'):
        assert f"_{line}\n" in header

    refusal = rewrite(*command, "--sram", "4K", status=1).stderr
    assert "of fast scratch" in refusal
    rewrite(*command, "--sram", re.search(r"works is --sram (\w+)", refusal)[1])


def test_a_kernels_temporary_memory_is_counted(compile_text, rewrite, tmp_path):
    _, report = compile_text("(x: f32[2,1000])\n  best, at = topk(x, 3, 1)\n-> best, at", "host", "--header", "m.h")
    # The kernel sorts a row of pairs of a float and a 64-bit index.
    assert report["memory"]["temporary_bytes"] == 16_000
    assert report["memory"]["ram_bytes"] == report["memory"]["arena_bytes"] + 16_000
    assert "#define M_SCRATCH_BYTES 16000\n" in (tmp_path / "m.h").read_text()
    refusal = rewrite("compile", "model.rir", "--target", "host", "-o", "m.pte", "--sram", "12K", status=1).stderr
    assert "16000 of temporary memory for a kernel" in refusal
