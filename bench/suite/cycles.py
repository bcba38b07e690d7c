"""How good the programs are: Vela's estimates and the error, for both compilers."""

import shutil
from pathlib import Path
from typing import NamedTuple

from suite import accuracy, measure, vela
from suite.catalog import NETWORKS, chips_of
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
    pte = program / "program.pte"
    snr = accuracy.snr_db(session, pte, exported, "--artifacts", program)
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


def _table(session: Session, chip: str, own_quantizer: bool) -> None:
    how = "quantized by us, at `-O2`" if own_quantizer else "quantized by PT2E"
    goal = f"a mean of at most {GOALS[chip]:.2f} in cycles and 1.00 in SRAM, and no cycles above 1.01"
    session.results.table(f"Cycles on `{vela.CHIPS[chip].target}`, {how}", "" if own_quantizer else goal, COLUMNS)
    counted = []
    for network in (network for network in session.chosen(NETWORKS) if chip in chips_of(network)):
        with session.results.attempt(network):
            exported = session.store.exported(network)
            theirs = _quality(session, session.store.peer_program(network, chip), exported)
            ours = _quality(session, _compile(session, network, chip, own_quantizer), exported)
            ratios = [mine / other for mine, other in zip(ours[:3], theirs[:3], strict=True)]
            if usable := accuracy.is_usable(ours.snr.value, theirs.snr.value):
                counted.append(ratios)
            cycles, scratch, flash = map(ratio, ratios)
            cells = [count(ours.cycles), count(theirs.cycles), cycles, size(ours.scratch_bytes), scratch]
            session.results.row(
                accuracy.marked(network, usable), *cells, size(ours.flash_bytes), flash, ours.snr, theirs.snr
            )
    if counted:
        cycles, scratch, flash = map(geometric_mean, zip(*counted, strict=True))
        session.results.row(f"**Geometric mean of {len(counted)}**", "", "", cycles, "", scratch, "", flash)


def cycles(session: Session) -> None:
    """Cycles, SRAM, flash and error beside ExecuTorch's, from the same quantized model"""
    for chip in vela.CHIPS:
        _table(session, chip, own_quantizer=False)


def cycles_own(session: Session) -> None:
    """The same with our own quantizer, at -O2"""
    for chip in vela.CHIPS:
        _table(session, chip, own_quantizer=True)
