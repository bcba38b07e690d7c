"""How long our simulator takes for a network's command stream."""

import importlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from suite import measure, vela
from suite.session import Figure, Session, ratio, seconds

NETWORK = "mobilenet_v2"
Simulator = Callable[[bytes, list[bytes]], list[bytes]]


def _peer(family: str) -> Simulator | None:
    """$BENCH_SIMULATORS names a package whose modules `ethos_u55` and `ethos_u85` have `run(payload, inputs)`."""
    if not (package := os.environ.get("BENCH_SIMULATORS")):
        return None
    folder = Path(package).resolve()
    sys.path.append(str(folder.parent))
    run: Simulator = importlib.import_module(f"{folder.name}.ethos_{family}").run
    return run


def _payload_in(program: bytes) -> bytes:
    block_header_bytes = 32
    return program[program.index(b"vela_bin_stream") : program.rindex(b"vela_end_stream") + block_header_bytes]


def _row(session: Session, family: str) -> None:
    chip, program = vela.CHIPS[family], session.scratch / "program.pte"
    measure.run(
        session.compile_command(session.store.quantized(NETWORK, family), chip.target, *chip.flags, "--io=int8")
    )
    with np.load(session.store.exported(NETWORK) / "inputs.npz") as inputs:
        (shape,) = (array.shape for array in inputs.values())
    codes = np.random.default_rng(0).integers(-64, 64, shape, np.int8)
    np.savez(session.scratch / "codes.npz", codes)
    files: measure.Command = ["-i", session.scratch / "codes.npz", "-o", session.scratch / "scores.npy"]
    logs = (
        measure.run([session.compiler, "run", program, *files, "--time-runs=2"]).log for _ in range(session.repeats)
    )
    first, later = np.median([list(map(float, re.findall(r"evaluate: ([\d.]+) ms", log))) for log in logs], 0) / 1000

    cells: list[Figure] = [seconds(first), seconds(later)]
    if peer := _peer(family):
        payload, results = _payload_in(program.read_bytes()), []
        times = (
            measure.clocked(lambda: results.extend(peer(payload, [codes.tobytes()]))) for _ in range(session.repeats)
        )
        theirs = measure.median(times).wall
        if results[0] != np.load(session.scratch / "scores.npy").tobytes():
            raise measure.Failure("the two simulators give different results")
        cells += [seconds(theirs), ratio(theirs / first), ratio(theirs / later)]
    session.results.row(chip.target, *cells)


def streams(session: Session) -> None:
    """MobileNetV2's command stream in our simulator, beside one in Python"""
    columns = ["Chip", "Ours, first call", "Ours, a later call", "In Python", "Times faster, first", "Later"]
    session.results.table("Simulating MobileNetV2", columns)
    for family, chip in vela.CHIPS.items():
        with session.results.attempt(chip.target):
            _row(session, family)
