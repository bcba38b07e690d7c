"""A program of the user's makes the payloads."""

import importlib
import json
import sys

import numpy as np
import pytest

CHIP = 'target "chip":\n  accepts sin, exp, add\n  payload command\n  backend "ChipBackend"\n'
MODEL = "(x: f32[4]) -> exp(tanh(sin(x)))"
WRITES = "open(sys.argv[-1], 'w').write('made of ' + ' '.join(ops))"


@pytest.fixture
def compile_with(rewrite, tmp_path, project, monkeypatch):
    """Compiles with a vendor's program that has this body, and knows the graph's op names as `ops`."""
    monkeypatch.setenv("PYTHONPATH", str(project / "python"))
    (tmp_path / "chip.target").write_text(CHIP)
    (tmp_path / "m.rir").write_text(MODEL)

    def compile_model(body, *options, status=0):
        head = "import sys, time, rewrite\nops = [node.op for node in rewrite.read_graph(sys.argv[-2]).nodes]\n"
        (tmp_path / "my vendor.py").write_text(head + body)
        vendor = ["--payload-command", sys.executable, "--payload-arg", "my vendor.py"]
        return rewrite("compile", "m.rir", "--target", "chip.target", "-o", "m.pte", *vendor, *options, status=status)

    return compile_model


def test_each_delegate_holds_what_the_program_wrote(compile_with, rewrite, tmp_path):
    compile_with(WRITES, "--artifacts", "kept")
    assert [(tmp_path / f"kept/delegate_{i}.payload").read_text() for i in range(2)] == ["made of sin", "made of exp"]
    program = (tmp_path / "m.pte").read_bytes()
    assert all(part in program for part in (b"ChipBackend", b"made of sin", b"made of exp"))

    x = np.linspace(-1, 1, 4, dtype=np.float32)
    np.savez(tmp_path / "x.npz", x)
    assert "--artifacts DIR" in rewrite("run", "m.pte", "--input", "x.npz", status=1).stderr
    rewrite("run", "m.pte", "--input", "x.npz", "--artifacts", "kept", "-o", "y.npy")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), np.exp(np.tanh(np.sin(x))), rtol=1e-6)

    (tmp_path / "kept/delegate_1.payload").write_text("another")
    assert "kept for another program" in rewrite("run", "m.pte", "--artifacts", "kept", status=1).stderr


def test_a_refusal_sends_only_that_delegate_to_the_host(compile_with, tmp_path):
    compile_with(f"if 'exp' in ops: print('thinking\\nexp is too hard'); sys.exit(3)\n{WRITES}", "--report", "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert len(report["delegates"]) == 1
    assert report["host_ops"][-1]["reason"] == "the payload command refuses the graph: exp is too hard"
    assert "another release of that tool" in report["host_ops"][-1]["remedy"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "the payload command failed with status 1: ZeroDivisionError"),
        ("pass", "the payload command wrote no result"),
        ("open(sys.argv[-1], 'w')", "the payload command wrote no result"),
        ("import os; os.abort()", "the payload command crashed"),
    ],
)
def test_a_broken_program_fails_the_compile(compile_with, tmp_path, body, message):
    assert message in compile_with(body, status=1).stderr
    assert not (tmp_path / "m.pte").exists()


def test_the_time_limit_holds(compile_with):
    assert "had not finished after 1 seconds" in compile_with("time.sleep(600)", "--vendor-timeout=1", status=1).stderr


def test_no_shell_reads_the_arguments(compile_with, tmp_path):
    compile_with("open(sys.argv[-1], 'w').write(sys.argv[1])", "--payload-arg", "$(touch mark); *")
    assert b"$(touch mark); *" in (tmp_path / "m.pte").read_bytes()
    assert not (tmp_path / "mark").exists()


def test_a_tosa_chip_also_gets_the_tosa_file(compile_with, tmp_path):
    (tmp_path / "chip.target").write_text('target "chip" extends "TOSA-1.0+FP": payload command')
    compile_with("import shutil; shutil.copy(sys.argv[-2][:-3] + 'tosa', sys.argv[-1])", "--artifacts", "kept")
    assert (tmp_path / "kept/delegate_0.payload").read_bytes() == (tmp_path / "kept/delegate_0.tosa").read_bytes()


@pytest.mark.usefixtures("compile_with")
def test_the_program_is_named_for_such_a_chip_and_no_other(rewrite):
    call = ["compile", "m.rir", "-o", "m.pte", "--target"]
    assert "chip needs --payload-command" in rewrite(*call, "chip.target", status=2).stderr
    assert "has no meaning for host" in rewrite(*call, "host", "--payload-command", "x", status=2).stderr
    assert "`./gone` was not found" in rewrite(*call, "chip.target", "--payload-command", "./gone", status=1).stderr


def test_the_python_package_runs_such_a_program(compile_with, rewrite, tmp_path, project, monkeypatch):
    compile_with(WRITES)
    monkeypatch.syspath_prepend(project / "python")
    monkeypatch.setenv("REWRITE", str(rewrite.program))
    package = importlib.import_module("rewrite")
    vendor = ["--payload-command", sys.executable, "--payload-arg", tmp_path / "my vendor.py"]
    program = package.compile(tmp_path / "m.rir", target=tmp_path / "chip.target", options=vendor)
    x = np.linspace(-1, 1, 4, dtype=np.float32)
    np.testing.assert_allclose(program.run(x), np.exp(np.tanh(np.sin(x))), rtol=1e-6)
