"""Long work shows its progress on a terminal, and leaves no trace of it."""

import contextlib
import os
import pty
import subprocess

import numpy as np
import pytest

MODEL = "(x: f32[1,8]) -> aten.relu(aten.linear(x, f32[4,8]{random 1}))"
COMPILE = ["compile", "model.rir", "--target", "ethos-u55", "--quantize", "int8", "--calibration", "samples.npz"]


@pytest.fixture(autouse=True)
def _files(tmp_path):
    (tmp_path / "model.rir").write_text(MODEL)
    np.savez(tmp_path / "samples.npz", np.random.default_rng(0).normal(size=(16, 1, 8)).astype(np.float32))


def on_terminal(rewrite, *arguments):
    """What it writes to the standard error."""
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [rewrite.program, *arguments], cwd=rewrite.folder, stdout=subprocess.DEVNULL, stderr=terminal
    ):
        os.close(terminal)
        written = b""
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while piece := os.read(screen, 4096):
                written += piece
    os.close(screen)
    return written.decode()


def left_on_screen(written):
    lines = []
    for line in written.split("\n"):
        shown = ""
        for piece in line.split("\r"):
            shown = piece + shown[len(piece) :]
        lines.append(shown.rstrip())
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("arguments", "status", "tasks"),
    [
        ([*COMPILE, "-o", "model.pte"], 0, ["quantizing 0%, calibrating [#", "building a delegate ["]),
        ([*COMPILE, "-o", "model.pte", "-O2"], 0, ["comparing forms ["]),
        ([*COMPILE, "-o", "model.pte", "--min-snr", "140"], 1, ["adding bits"]),
        (
            ["run", "model.rir", "--input", "samples.npz", "-o", "results.npz"],
            0,
            ["running [##########          ] 50%"],
        ),
        (["check", "--only", "merge_views", "--no-proofs"], 0, ["checking ["]),
    ],
)
def test_a_terminal_sees_progress_and_then_what_a_pipe_gets(rewrite, arguments, status, tasks):
    written = on_terminal(rewrite, *arguments)
    piped = rewrite(*arguments, status=status).stderr
    for task in tasks:
        assert task in written
        assert task not in piped
    assert left_on_screen(written) == piped
