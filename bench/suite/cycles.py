"""How good the programs are: Vela's estimates and the error, for both compilers."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from suite import measure, vela
from suite.catalog import FURTHER_NETWORKS, NETWORKS, chips_of
from suite.session import Figure, Session, count, geometric_mean, ratio, size

GOALS = {"u55": 0.90, "u85": 0.75}
COLUMNS = ["Network", "Cycles", "ExecuTorch's", "Cycle ratio", "SRAM", "SRAM ratio", "Flash", "Flash ratio"]
COLUMNS += ["Our dB", "ExecuTorch's dB"]


class Quality(NamedTuple):
    cycles: int
    scratch_bytes: int
    flash_bytes: int
    snr: Figure


def _quality(session: Session, program: Path, exported: Path) -> Quality:
    """Of a folder with program.pte and its artifacts."""
    graphs = vela.graphs(program)
    if not graphs:
        raise measure.Failure("nothing is delegated")
    pte, outputs = program / "program.pte", session.scratch / "outputs.npz"
    measure.run([session.compiler, "run", pte, "--artifacts", program, "-i", exported / "inputs.npz", "-o", outputs])
    with np.load(outputs) as found, np.load(exported / "expected.npz") as expected:
        got, exact = (archive[archive.files[0]].astype(np.float64) for archive in (found, expected))
    snr = float(10 * np.log10(np.sum(exact**2) / np.sum((got - exact) ** 2)))
    cycles, scratch_bytes = sum(map(vela.cycles, graphs)), max(map(vela.scratch_bytes, graphs))
    return Quality(cycles, scratch_bytes, pte.stat().st_size, Figure(snr, f"{snr:.1f}"))


def _compile(session: Session, network: str, chip: str, own_quantizer: bool) -> Path:
    exported, folder = session.store.exported(network), session.scratch / "artifacts"
    model, options = session.store.quantized(network, chip), [*vela.CHIPS[chip].flags, f"--artifacts={folder}"]
    if own_quantizer:
        model = exported / "model.pt2"
        options += ["-O2", "--quantize=int8", f"--calibration={exported / 'calibration.npz'}"]
    shutil.rmtree(folder, ignore_errors=True)
    measure.run(session.compile_command(model, vela.CHIPS[chip].target, *options))
    shutil.move(session.scratch / "program.pte", folder)
    return folder


def _group(session: Session, networks: list[str], chip: str, compiled: Callable[[str], Path]) -> None:
    rows = []
    for network in networks:
        with session.results.attempt(network):
            exported = session.store.exported(network)
            theirs = _quality(session, session.store.peer_program(network, chip), exported)
            ours = _quality(session, compiled(network), exported)
            rows.append([mine / other for mine, other in zip(ours[:3], theirs[:3], strict=True)])
            cycles, scratch, flash = map(ratio, rows[-1])
            cells = [count(ours.cycles), count(theirs.cycles), cycles, size(ours.scratch_bytes), scratch]
            session.results.row(network, *cells, size(ours.flash_bytes), flash, ours.snr, theirs.snr)
    if rows:
        cycles, scratch, flash = map(geometric_mean, zip(*rows, strict=True))
        session.results.row(f"**Geometric mean of {len(rows)}**", "", "", cycles, "", scratch, "", flash)


def _table(session: Session, chip: str, own_quantizer: bool) -> None:
    how = "quantized by us, at `-O2`" if own_quantizer else "quantized by PT2E"
    goal = (
        f"in the first group, a mean of at most {GOALS[chip]:.2f} in cycles and 1.00 in SRAM, and no cycles above 1.01"
    )
    session.results.table(f"Cycles on `{vela.CHIPS[chip].target}`, {how}", "" if own_quantizer else goal, COLUMNS)
    for group in (NETWORKS, FURTHER_NETWORKS):
        networks = [network for network in session.chosen(group) if chip in chips_of(network)]
        _group(session, networks, chip, lambda network: _compile(session, network, chip, own_quantizer))


def cycles(session: Session) -> None:
    """Cycles, SRAM, flash and error beside ExecuTorch's, from the same quantized model"""
    for chip in vela.CHIPS:
        _table(session, chip, own_quantizer=False)


def cycles_own(session: Session) -> None:
    """The same with our own quantizer, at -O2"""
    for chip in vela.CHIPS:
        _table(session, chip, own_quantizer=True)
