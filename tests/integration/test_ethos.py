"""Compiling for Ethos-U with the real Vela: each chip, each flag, and each way in which Vela can fail."""

import shutil
import struct
from pathlib import Path

import ethosu.vela
import numpy as np
import pytest

VARIANTS = {"u55": [32, 64, 128, 256], "u65": [256, 512], "u85": [128, 256, 512, 1024, 2048]}
DEFAULTS = {
    "u55": "--system-config=Ethos_U55_High_End_Embedded --memory-mode=Shared_Sram",
    "u65": "--system-config=Ethos_U65_High_End --memory-mode=Dedicated_Sram_384KB",
    "u85": "--system-config=Ethos_U85_SYS_DRAM_Mid --memory-mode=Sram_Only",
}
SMALL_MODEL = "(x: i8[1,4,6,6]) -> max_pool(x, [2,2], [2,2], [0,0], [0,0], [1,1])"
# No accelerator sorts, so there is a delegate on either side.
TWO_DELEGATES = """(x: i8[1,4,6,6])
  values, positions = topk(max_pool(x, [2,2], [2,2], [0,0], [0,0], [1,1]), 2, 3)
  -> clamp(values, -5, 90)"""


def compile_specs(program):
    (delegate,) = program.plan["delegates"]
    return {spec["key"]: bytes(spec["value"]).decode() for spec in delegate["compile_specs"]}


def stream_blocks(stream):
    blocks = {}
    while stream:
        name, size = struct.unpack_from("<16sI", stream)
        blocks[name.rstrip(b"\0").decode()] = stream[32 : 32 + size]
        stream = stream[32 + size + -size % 16 :]
    return blocks


@pytest.fixture
def compile_small(rewrite, tmp_path, monkeypatch):
    """Compiles for the U55, and checks that no temporary file is left, nor an output after a failure."""
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))

    def compile_text(*flags, text=SMALL_MODEL, status=0):
        (tmp_path / "model.rir").write_text(text)
        ran = rewrite("compile", "model.rir", "--target", "ethos-u55", "-o", "model.pte", *flags, status=status)
        assert not list(temporary.iterdir())
        assert (tmp_path / "model.pte").exists() == (status == 0)
        return ran

    return compile_text


@pytest.fixture
def stand_in(tmp_path):
    """Makes a shell script to give to --vela. `$graph` is the file that it is to compile."""

    def write(commands):
        script = tmp_path / "stand in"
        script.write_text(f"#!/bin/sh\nfor graph; do :; done\n{commands}\n")
        script.chmod(0o755)
        return script

    return write


@pytest.mark.parametrize(("chip", "macs"), [(chip, macs) for chip, counts in VARIANTS.items() for macs in counts])
def test_each_chip_takes_the_whole_example(chip, macs, rewrite, project, load_pte, tmp_path):
    example, target = project / "examples/keyword_spotting", f"ethos-{chip}-{macs}"
    quantizing = ["--quantize", "int8", "--calibration", example / "calibration.npz"]
    rewrite("compile", example / "model.pt2", "--target", target, *quantizing, "-o", "model.pte", "--artifacts", "kept")

    program = load_pte(tmp_path / "model.pte", tmp_path / "kept")
    assert program.backend_ids == ["EthosUBackend"]
    assert all(kernel.startswith("quantized_decomposed::") for kernel in program.host_kernels())
    specs = compile_specs(program)
    assert (specs["target"], specs["output_format"]) == (target, "vela")
    assert specs["tosa_spec"] == "TOSA-1.0+INT+int16+int4" + ("+cf" if chip == "u85" else "+u55")
    flags = f"--accelerator-config={target} --config=Arm/vela.ini --output-format=raw {DEFAULTS[chip]}"
    assert specs["compile_flags"] == flags

    (scores,) = program.run([np.load(example / "input.npz")["features"]])
    expected = np.load(example / "expected.npz")["arr_0"]
    assert np.linalg.norm(scores - expected) < 0.05 * np.linalg.norm(expected)
    commands = np.load(tmp_path / "kept/delegate_0_vela.npz")["cmd_data"].tobytes()
    assert stream_blocks(program.payloads[0])["cmd_data"] == commands


def test_flags_reach_vela(compile_small, load_pte, tmp_path):
    shipped = Path(ethosu.vela.__file__).parents[1] / "config_files/Arm/vela.ini"
    board = "[System_Config.Board]\ninherit=System_Config.Ethos_U55_High_End_Embedded\ncore_clock=1e6\n"
    (tmp_path / "my board.ini").write_text(f"{shipped.read_text()}\n{board}")
    compile_small(
        *("--vela-config", "my board.ini", "--system-config", "Board", "--memory-mode", "Sram_Only"),
        *("--vela-optimise", "size", "--vela-arg=--arena-cache-size=65536", "--artifacts", "kept"),
    )
    flags = compile_specs(load_pte(tmp_path / "model.pte"))["compile_flags"]
    assert flags.startswith("--arena-cache-size=65536 --optimise=Size ")
    names, values = (tmp_path / "kept/delegate_0_summary_Board.csv").read_text().splitlines()
    summary = dict(zip(names.split(","), values.split(","), strict=True))
    assert (summary["memory_mode"], float(summary["core_clock"])) == ("Sram_Only", 1e6)
    assert float(summary["arena_cache_size"]) == 64


@pytest.mark.parametrize(
    ("flags", "culprit"),
    [
        (["--memory-mode", "Roomy"], "Roomy"),
        (["--system-config", "Speedy"], "Speedy"),
        (["--vela-config", "absent.ini"], "absent.ini"),
        (["--vela-arg=--no-such-flag"], "--no-such-flag"),
    ],
)
def test_an_option_that_vela_rejects_is_named(flags, culprit, compile_small):
    message = compile_small(*flags, status=1).stderr
    assert "Vela rejects its options" in message
    assert culprit in message
    assert "Traceback" not in message


def test_a_missing_vela_comes_with_its_install_command(compile_small, monkeypatch, tmp_path):
    assert "`./absent` was not found" in compile_small("--vela", "./absent", status=1).stderr
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "pip install ethos-u-vela" in compile_small(status=1).stderr


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ('echo > "$graph.partial"; kill -SEGV $$', "Vela crashed"),
        ("kill -KILL $$", "ran out of memory"),
        ("echo 'No space left on device' >&2; exit 3", "Vela failed with status 3: No space left on device"),
        ("exit 0", "Vela wrote no result"),
        ("exec sleep 600", "Vela was stopped because it had not finished after 1 second"),
    ],
)
def test_a_broken_vela_is_reported(commands, message, compile_small, stand_in):
    patience = ["--vendor-timeout", "1"] if "sleep" in commands else []
    assert message in compile_small("--vela", stand_in(commands), *patience, status=1).stderr


def test_a_refusal_sends_only_that_partition_to_the_host(
    compile_small, stand_in, rewrite, evaluate, load_pte, tmp_path
):
    picky = stand_in(
        f'"{rewrite.program}" show "$graph" | grep -q max_pool || exec "{shutil.which("vela")}" "$@"\n'
        "printf 'Traceback\\nRuntimeError: MaxPool could not run on NPU\\n' >&2; exit 1"
    )
    summary = compile_small("--vela", picky, "--artifacts", "kept", text=TWO_DELEGATES).stdout
    assert "Vela refuses the graph: MaxPool could not run on NPU" in summary

    program = load_pte(tmp_path / "model.pte", tmp_path / "kept")
    assert program.backend_ids == ["EthosUBackend"]
    x = np.random.default_rng(0).integers(-128, 128, (1, 4, 6, 6), np.int8)
    np.testing.assert_array_equal(program.run([x]), evaluate("model.rir", {"x": x}), strict=True)


def test_the_real_vela_refuses_what_a_descriptor_wrongly_accepts(rewrite, load_pte, tmp_path):
    (tmp_path / "bold.target").write_text(
        'target "bold" extends "ethos-u85":\n'
        '  set accelerator = "ethos-u55-128"\n'
        '  set system_config = "Ethos_U55_High_End_Embedded"\n'
    )
    (tmp_path / "model.rir").write_text("(p: bool[3]) -> repeat(p, [2])")
    summary = rewrite("compile", "model.rir", "--target", "bold.target", "-o", "model.pte").stdout
    assert "Vela refuses the graph" in summary
    assert "Traceback" not in summary
    program = load_pte(tmp_path / "model.pte")
    assert (program.backend_ids, program.host_kernels()) == ([], {"aten::repeat": 1})


def test_an_updated_cache_stays_an_output_of_the_delegate(rewrite, project, load_pte):
    model = project / "tests/fixtures/miscompiled/u85_cache_of_keys.rir"
    inputs = [np.random.default_rng(0).standard_normal((4, 1, 2, rows, 8), np.float32) for rows in (1, 12, 1)]
    np.savez(rewrite.folder / "samples.npz", *inputs[:2], np.arange(4, dtype=np.int32).reshape(4, 1), inputs[2])
    flags = ["--target", "ethos-u85", "--quantize", "int8", "--calibration", "samples.npz", "--artifacts", "kept"]
    assert "left on the host" not in rewrite("compile", model, *flags, "-o", "model.pte").stdout
    assert load_pte(rewrite.folder / "model.pte", rewrite.folder / "kept").backend_ids == ["EthosUBackend"]
