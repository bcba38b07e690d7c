"""What each benchmark is given: the options, the work folder, and tables that are printed and saved row by row."""

import contextlib
import json
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from suite.graphs import Graphs
from suite.measure import MIB, Cost, Failure, PeerFailure
from suite.store import Store


class Figure(NamedTuple):
    value: float
    text: str


Cell = Figure | str


def count(value: int) -> Figure:
    return Figure(value, f"{value:,}")


def _three_digits(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def seconds(value: float) -> Figure:
    return Figure(value, f"{_three_digits(value)} s" if value >= 1 else f"{_three_digits(value * 1000)} ms")


def size(value: float) -> Figure:
    return Figure(value, f"{_three_digits(value / MIB)} MiB" if value >= MIB else f"{_three_digits(value / 1024)} KiB")


def ratio(value: float) -> Figure:
    return Figure(value, _three_digits(value))


def geometric_mean(ratios: Iterable[float]) -> Figure:
    return ratio(statistics.geometric_mean(ratios))


def cost_ratios(above: Cost, below: Cost) -> list[Figure]:
    """In wall time, then in CPU time."""
    return [ratio(above.wall / below.wall), ratio(above.cpu / below.cpu)]


class Results:
    """Markdown on standard output, and the unrounded figures in a JSON file, in seconds and bytes."""

    def __init__(self, path: Path, machine: dict[str, str]) -> None:
        self.path = path
        self.machine = machine
        self.tables: list[dict[str, object]] = []
        self.failed = False
        self._columns: Sequence[str] = ()
        self._rows: list[dict[str, float | str]] = []

    def table(self, title: str, columns: Sequence[str]) -> None:
        self._columns, self._rows = columns, []
        self.tables.append({"title": title, "rows": self._rows})
        print(f"\n### {title}\n")
        print(f"| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}", flush=True)

    def row(self, *cells: Cell) -> None:
        """Cells that are left out at the end stay empty."""
        cells += ("",) * (len(self._columns) - len(cells))
        print(f"| {' | '.join(cell if isinstance(cell, str) else cell.text for cell in cells)} |", flush=True)
        values = (cell if isinstance(cell, str) else cell.value for cell in cells)
        self._rows.append(dict(zip(self._columns, values, strict=True)))
        self.path.write_text(json.dumps({"machine": self.machine, "tables": self.tables}, indent=1) + "\n")

    @contextlib.contextmanager
    def attempt(self, label: str) -> Iterator[None]:
        """Turns a failure into a row that gives the reason."""
        try:
            yield
        except Failure as failure:
            self.failed |= not isinstance(failure, PeerFailure)
            self.row(label, f"Not measured: {failure}".replace("|", "\\|"))


@dataclass(eq=False)
class Session:
    compiler: Path
    store: Store
    graphs: Graphs
    results: Results
    scratch: Path
    only: list[str]
    skip: list[str]
    sizes: list[int]
    repeats: int
    threads: int

    def chosen(self, names: Iterable[str]) -> list[str]:
        """Those networks or graphs that pass `--only` and `--skip`."""
        return [name for name in names if name not in self.skip and (not self.only or name in self.only)]

    def compile_command(self, model: Path, target: str, *options: str | Path) -> list[str | Path]:
        """It writes program.pte in the scratch folder."""
        return [self.compiler, "compile", model, "--target", target, "-o", self.scratch / "program.pte", *options]
