"""How good the programs are: Vela's estimates and the error, for both compilers."""

import functools
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from suite import accuracy, measure, vela
from suite.catalog import FROM_ONNX, INT8_NETWORKS, TRAINED, WITHOUT_CLASSES
from suite.session import Cell, Figure, Session, count, geometric_mean, ratio, size

LOSS_DB = 3


class Quality(NamedTuple):
    cycles: int
    scratch_bytes: int
    flash_bytes: int
    accuracy: accuracy.Accuracy


def _quality(session: Session, program: Path, network: str) -> Quality:
    """Of a folder with program.pte and its artifacts."""
    graphs = vela.graphs(program)
    if not graphs:
        raise measure.Failure("nothing is delegated")
    pte = program / "program.pte"
    measured = accuracy.of_program(session, pte, session.store.exported(network), "--artifacts", program)
    cycles, scratch_bytes = sum(map(vela.cycles, graphs)), max(map(vela.scratch_bytes, graphs))
    return Quality(cycles, scratch_bytes, pte.stat().st_size, measured)


def _ours(session: Session, network: str, model: Path, chip: vela.Chip, *options: str) -> Quality:
    folder = session.scratch / "artifacts"
    shutil.rmtree(folder, ignore_errors=True)
    measure.run(session.compile_command(model, chip.target, *chip.flags, f"--artifacts={folder}", *options))
    shutil.move(session.scratch / "program.pte", folder)
    return _quality(session, folder, network)


def _decibels(measured: accuracy.Accuracy) -> Figure:
    return Figure(measured.snr_db, f"{measured.snr_db:.1f}")


def _agreement(measured: accuracy.Accuracy, network: str) -> Cell:
    return "" if network in WITHOUT_CLASSES else Figure(measured.agreement, f"{measured.agreement:.0%}")


def _beside_executorch(session: Session, chip: str, networks: list[str]) -> None:
    """Flash and error are given only if all the networks are trained."""
    all_trained = set(networks) <= set(TRAINED)
    columns = ["Network", "Cycles", "ExecuTorch's", "Cycle ratio", "SRAM", "SRAM ratio"]
    columns += ["Flash", "Flash ratio", "Our dB", "ExecuTorch's dB"] if all_trained else ["Weights"]
    session.results.table(f"Cycles on `{vela.CHIPS[chip].target}`, quantized by PT2E", columns)
    counted = []
    for network in session.chosen(networks):
        with session.results.attempt(network):
            theirs = _quality(session, session.store.peer_program(network, chip), network)
            ours = _ours(session, network, session.store.quantized(network, chip), vela.CHIPS[chip])
            ratios = [mine / other for mine, other in zip(ours[:3], theirs[:3], strict=True)]
            if usable := accuracy.is_usable(ours.accuracy, theirs.accuracy):
                counted.append(ratios)
            cycles, scratch, flash = map(ratio, ratios)
            cells: list[Cell] = [count(ours.cycles), count(theirs.cycles), cycles, size(ours.scratch_bytes), scratch]
            if all_trained:
                cells += [size(ours.flash_bytes), flash, _decibels(ours.accuracy), _decibels(theirs.accuracy)]
            else:
                cells.append("trained" if network in TRAINED else "random")
            session.results.row(accuracy.marked(network, usable), *cells)
    if counted:
        cycles, scratch, flash = map(geometric_mean, zip(*counted, strict=True))
        means: list[Cell] = ["", "", cycles, "", scratch]
        if all_trained:
            means += ["", flash]
        session.results.row(f"**Geometric mean of {len(counted)}**", *means)


def cycles(session: Session) -> None:
    """Cycles, SRAM, flash and error beside ExecuTorch's, from the same quantized model"""
    _beside_executorch(session, "u55", [network for network, chip in TRAINED.items() if chip == "u55"])
    _beside_executorch(session, "u85", list(INT8_NETWORKS))


@functools.cache
def _quantized_by_us(session: Session, network: str, chip: str, *limits: str) -> Quality:
    exported = session.store.exported(network)
    # The held-out samples are not passed as --validation, since the search would then be steered by them.
    options = ["--quantize=int8", f"--calibration={exported / 'calibration.npz'}"]
    return _ours(session, network, exported / "model.pt2", vela.CHIPS[chip], *options, *limits)


def _own_row(session: Session, network: str, chip: str) -> None:
    exported = session.store.exported(network)
    theirs = accuracy.of_outputs(np.load(session.store.quantized_outputs(network, chip)), exported)
    ours, free = (_quantized_by_us(session, network, chip, *limit) for limit in ([], ["--max-cost=1"]))
    session.results.row(
        network,
        chip.upper(),
        *(_decibels(each) for each in (ours.accuracy, free.accuracy, theirs)),
        *(_agreement(each, network) for each in (ours.accuracy, theirs)),
        count(ours.cycles),
        ratio(ours.cycles / free.cycles),
        size(ours.scratch_bytes),
        ratio(ours.scratch_bytes / free.scratch_bytes),
        size(ours.flash_bytes),
    )


def cycles_own(session: Session) -> None:
    """Our quantizer's error beside PT2E's, and what it costs in cycles and SRAM"""
    columns = ["Network", "Chip", "dB", "At `--max-cost 1`", "PT2E's dB", "Agreement", "PT2E's agreement"]
    session.results.table("Quantized by us", [*columns, "Cycles", "Cycle cost", "SRAM", "SRAM cost", "Flash"])
    for network in session.chosen(TRAINED):
        with session.results.attempt(network):
            _own_row(session, network, TRAINED[network])


def _onnx_row(session: Session, network: str, chip: str) -> None:
    exported, converted = session.store.exported(network), session.store.as_onnx(network)
    outputs = session.scratch / "outputs.npy"
    measure.run([session.compiler, "run", converted / "model.onnx", "-i", exported / "held_out.npz", "-o", outputs])
    in_float = accuracy.of_outputs(np.load(outputs), converted)
    options = ["--quantize=int8", f"--calibration={exported / 'calibration.npz'}"]
    from_onnx = _ours(session, network, converted / "model.onnx", vela.CHIPS[chip], *options)
    both = [from_onnx, _quantized_by_us(session, network, chip)]
    figures = [*(count(each.cycles) for each in both), *(_decibels(each.accuracy) for each in both)]
    session.results.row(network, chip.upper(), _decibels(in_float), *figures)


def onnx(session: Session) -> None:
    """The same networks from torch.onnx and from a .pt2, quantized by us"""
    columns = ["Network", "Chip", "Float dB", "Cycles", "From `.pt2`", "dB", "dB from `.pt2`"]
    session.results.table("Models from ONNX", columns)
    for network in session.chosen(FROM_ONNX):
        with session.results.attempt(network):
            _onnx_row(session, network, TRAINED[network])


def _loss_row(session: Session, network: str, chip: str) -> list[float]:
    """Returns the ratios of flash and of cycles."""
    kept, spent = (_quantized_by_us(session, network, chip, *limit) for limit in ([], [f"--max-loss={LOSS_DB}"]))
    ratios = [spent.flash_bytes / kept.flash_bytes, spent.cycles / kept.cycles]
    lost_db = kept.accuracy.snr_db - spent.accuracy.snr_db
    session.results.row(network, chip.upper(), Figure(lost_db, f"{lost_db:.1f}"), *map(ratio, ratios))
    return ratios


def max_loss(session: Session) -> None:
    """The flash and the cycles that three decibels buy, and what held-out samples lose"""
    session.results.table(f"With `--max-loss {LOSS_DB}`", ["Network", "Chip", "dB lost", "Flash", "Cycles"])
    for chip in vela.CHIPS:
        rows = []
        for network in session.chosen(name for name in TRAINED if TRAINED[name] == chip):
            with session.results.attempt(network):
                rows.append(_loss_row(session, network, chip))
        if rows:
            session.results.row("**Geometric mean**", chip.upper(), "", *map(geometric_mean, zip(*rows, strict=True)))


def _forms_row(session: Session, network: str, chip: str) -> float:
    """Returns the ratio of cycles."""
    folder = session.scratch / "artifacts"
    flags = [*vela.CHIPS[chip].flags, f"--artifacts={folder}"]
    command = session.compile_command(session.store.quantized(network, chip), vela.CHIPS[chip].target, *flags)

    def figures(level: str) -> tuple[float, float, float]:
        shutil.rmtree(folder, ignore_errors=True)
        wall = measure.median_cost(measure.run([*command, level]) for _ in range(session.repeats)).wall
        graphs = vela.graphs(folder)
        return sum(map(vela.cycles, graphs)), max(map(vela.scratch_bytes, graphs)), wall

    ratios = [best / plain for plain, best in zip(figures("-O1"), figures("-O2"), strict=True)]
    session.results.row(network, chip.upper(), *map(ratio, ratios))
    return ratios[0]


def forms(session: Session) -> None:
    """What -O2 gains over the default level, and how much longer it takes"""
    session.results.table("`-O2` over the default level", ["Network", "Chip", "Cycles", "SRAM", "Compile time"])
    for chip in vela.CHIPS:
        rows = []
        for network in session.chosen(INT8_NETWORKS):
            with session.results.attempt(network):
                rows.append(_forms_row(session, network, chip))
        if rows:
            session.results.row("**Geometric mean**", chip.upper(), geometric_mean(rows))
