"""How the engine does on large synthetic graphs."""

import os
import re
import statistics
import subprocess
from pathlib import Path

from suite import graphs, measure
from suite.compile_time import FLOAT
from suite.session import Cell, Session, cost_ratios, count, ratio, seconds, size

IDLE_RULES = 1000
MLIR_OPT = os.environ.get("MLIR_OPT", "mlir-opt-19")
MLIR_FLAGS = ["--mlir-disable-threading", "--mlir-timing", "--verify-each=false", "--canonicalize"]


def mlir_version() -> str:
    said = subprocess.run([MLIR_OPT, "--version"], capture_output=True, text=True, check=True).stdout
    return re.findall(r"version (\d[\d.]*)", said)[0]


def _mlir_step(runs: list[measure.Run], step: str) -> float:
    return statistics.median(float(re.findall(rf"([\d.]+) \(.*%\) +{step}", run.log)[0]) for run in runs)


def _peak(runs: list[measure.Run]) -> float:
    return statistics.median(run.peak_bytes for run in runs)


def _count_ops(path: Path, pattern: str) -> int:
    with path.open() as lines:
        return sum(map(bool, map(re.compile(pattern).search, lines)))


def _opt_command(session: Session, graph: str, ops: int, output: Path) -> list[str | Path]:
    return [session.compiler, "opt", session.graphs.rir(graph, ops), "--timing", "-o", output]


def _mlir_row(session: Session, graph: str, ops: int) -> None:
    our_output, their_output = session.scratch / "out.rir", session.scratch / "out.mlir"
    source = session.graphs.mlir(graph, ops, major=int(mlir_version().split(".")[0]))
    canonicalize: measure.Command = [MLIR_OPT, *MLIR_FLAGS, source, "-o", their_output]
    commands = [_opt_command(session, graph, ops, our_output), canonicalize]
    ours, theirs = measure.interleaved(commands, session.repeats, measure.run_with_peak)
    # Only MLIR needs constants for these graphs, so they don't count.
    left, their_left = _count_ops(our_output, r" = "), _count_ops(their_output, r" = tosa\.(?!const)")
    cells: list[Cell] = [count(left) if left == their_left else f"{left:,}, but {their_left:,} in MLIR"]
    for our_step, their_step in (("pass", "Canonicalizer"), ("parse", "Parser")):
        mine, other = measure.step_seconds(ours, our_step), _mlir_step(theirs, their_step)
        cells += [seconds(mine), seconds(other), ratio(other / mine)]
    cells += [size(_peak(ours)), size(_peak(theirs)), ratio(_peak(ours) / _peak(theirs))]
    session.results.row(graph, *cells, *cost_ratios(measure.median_cost(theirs), measure.median_cost(ours)))


def mlir(session: Session) -> None:
    """The rule engine, beside mlir-opt --canonicalize"""
    ops = max(session.sizes)
    columns = ["Graph", "Ops left", "Pass", "MLIR's pass", "Pass, times faster", "Parse", "MLIR's parse"]
    columns += [
        "Parse, times faster",
        "Memory",
        "MLIR's memory",
        "Memory ratio",
        "Process, times faster",
        "In CPU time",
    ]
    session.results.table(f"Rules on {ops:,} ops, beside MLIR {mlir_version()}", columns)
    for graph in session.chosen(graphs.CHAINS):
        with session.results.attempt(graph):
            _mlir_row(session, graph, ops)


def _idle_rules_row(session: Session, graph: str, ops: int) -> None:
    outputs = [session.scratch / name for name in ("plain.rir", "loaded.rir")]
    commands = [_opt_command(session, graph, ops, output) for output in outputs]
    commands[1] += ["--rules", session.graphs.idle_rules(IDLE_RULES)]
    plain, loaded = measure.interleaved(commands, session.repeats)
    if outputs[0].read_bytes() != outputs[1].read_bytes():
        raise measure.Failure("the idle rules change the result")
    before, after = (measure.step_seconds(runs, "pass") for runs in (plain, loaded))
    process = cost_ratios(measure.median_cost(loaded), measure.median_cost(plain))
    session.results.row(graph, seconds(before), seconds(after), ratio(after / before), *process)


def idle_rules(session: Session) -> None:
    """The same graphs with 1,000 more rules that don't fire"""
    ops = max(session.sizes)
    columns = ["Graph", "Pass", "With the idle rules", "Ratio", "Whole process", "In CPU time"]
    session.results.table(f"{IDLE_RULES:,} more rules on {ops:,} ops", columns)
    for graph in session.chosen(graphs.CHAINS):
        with session.results.attempt(graph):
            _idle_rules_row(session, graph, ops)


def _scaling_rows(session: Session, graph: str) -> None:
    commands = [session.compile_command(session.graphs.rir(graph, ops), FLOAT) for ops in session.sizes]
    smaller: list[measure.Run] = []
    all_runs = measure.interleaved(commands, session.repeats, measure.run_with_peak)
    for ops, runs in zip(session.sizes, all_runs, strict=True):
        cost, growth = measure.median_cost(runs), []
        if smaller:
            growth = [*cost_ratios(cost, measure.median_cost(smaller)), ratio(_peak(runs) / _peak(smaller))]
        session.results.row(graph, count(ops), seconds(cost.wall), size(_peak(runs)), *growth)
        smaller = runs


def scaling(session: Session) -> None:
    """Whole compiles of ever larger graphs"""
    columns = ["Graph", "Ops", "Time", "Memory", "Growth in time", "In CPU time", "In memory"]
    session.results.table("Whole compiles of large graphs", columns)
    for graph in session.chosen(graphs.SHAPES):
        with session.results.attempt(graph):
            _scaling_rows(session, graph)
