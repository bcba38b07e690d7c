"""Vela's settings, which are the same for both compilers, and its estimates."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Chip(NamedTuple):
    target: str
    system_config: str
    memory_mode: str

    @property
    def flags(self) -> list[str]:
        """Vela and `rewrite compile` spell these alike."""
        return [f"--system-config={self.system_config}", f"--memory-mode={self.memory_mode}"]


# ExecuTorch's defaults.
CHIPS = {
    "u55": Chip("ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "u85": Chip("ethos-u85-256", "Ethos_U85_SYS_DRAM_Mid", "Sram_Only"),
}


def command(chip: Chip, graph: Path, output: Path) -> list[str]:
    flags = [f"--accelerator-config={chip.target}", "--config=Arm/vela.ini", "--output-format=raw", *chip.flags]
    return ["vela", *flags, f"--output-dir={output}", str(graph)]


def graphs(folder: Path) -> list[Path]:
    return sorted(folder.glob("delegate_*.tosa"))


def cycles(graph: Path) -> int:
    """From the files that Vela left beside `graph`, as is `scratch_bytes`."""
    with next(graph.parent.glob(f"{graph.stem}_summary_*.csv")).open() as summary:
        return round(float(next(csv.DictReader(summary))["cycles_total"]))


def scratch_bytes(graph: Path) -> int:
    with np.load(graph.with_name(f"{graph.stem}_vela.npz")) as compiled:
        return int(compiled["scratch_shape"][0])
