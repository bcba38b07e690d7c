"""What a RAM budget saves beyond Vela's own least, and what that costs in cycles."""

import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from suite import measure, vela
from suite.session import Session, count, ratio, size

NETWORKS = ("mobilenetv2_100", "resnet18", "mobilenetv3_small")
SHARE_OF_SCRATCH = 0.7


class Fit(NamedTuple):
    ram_bytes: int
    scratch_bytes: int
    cycles: int


def _command(session: Session, model: Path, *options: str) -> list[str | Path]:
    chip = vela.CHIPS["u55"]
    return session.compile_command(model, chip.target, *chip.flags, "--io=int8", *options)


def _fit(session: Session, model: Path, option: str) -> Fit:
    path = session.scratch / "report.json"
    measure.run(_command(session, model, option, f"--report={path}"))
    report = json.loads(path.read_text())
    cycles = sum(delegate["estimate"]["cycles"] for delegate in report["delegates"])
    return Fit(report["memory"]["ram_bytes"], report["memory"]["scratch_bytes"], cycles)


def _least_budget(session: Session, model: Path) -> int:
    refusal = subprocess.run(_command(session, model, "--sram=1K"), capture_output=True, text=True, check=False).stderr
    needed = re.search(r"needs (\d+) bytes of RAM", refusal)
    if not needed:
        raise measure.Failure(f"no least budget is named: {refusal.strip()}")
    return int(needed[1])


def _row(session: Session, network: str) -> None:
    model = session.store.quantized(network, "u55")
    whole = _fit(session, model, "--vela-optimise=size")
    least = _least_budget(session, model)
    cells = [size(whole.ram_bytes), size(whole.scratch_bytes), count(whole.cycles)]
    for budget in (max(int(SHARE_OF_SCRATCH * whole.scratch_bytes), least), least):
        fit = _fit(session, model, f"--sram={budget}")
        cells += [size(fit.ram_bytes), ratio(fit.scratch_bytes / whole.scratch_bytes), ratio(fit.cycles / whole.cycles)]
    session.results.row(network, *cells)


def sram(session: Session) -> None:
    """The RAM that --sram reaches on the U55, and its cycles, beside Vela's own least"""
    columns = ["Network", "RAM by Vela alone", "Its scratch", "Its cycles"]
    columns += [
        f"RAM for {SHARE_OF_SCRATCH} of that scratch",
        "Scratch ratio",
        "Cycle ratio",
        "Least RAM",
        "Its scratch ratio",
        "Its cycle ratio",
    ]
    session.results.table("Peak RAM on `ethos-u55-128`, with `--io int8`", columns)
    for network in session.chosen(NETWORKS):
        with session.results.attempt(network):
            _row(session, network)
