"""Takes the time and memory of child processes and of calls."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]
MIB = 2**20


class Failure(Exception):
    """One measurement can't be had; the others go on."""


class PeerFailure(Failure):
    """The peer can't do the work, which is a result and no fault of ours."""


class Cost(NamedTuple):
    """In seconds. CPU time covers all threads and child processes."""

    wall: float
    cpu: float


class Run(NamedTuple):
    cost: Cost
    log: str
    peak_bytes: int = 0


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def clocked(call: Callable[[], object]) -> Cost:
    wall, cpu = time.perf_counter(), time.process_time()
    call()
    return Cost(time.perf_counter() - wall, time.process_time() - cpu)


def run(command: Command, wait: Callable[[int], None] = lambda _: None) -> Run:
    """`wait` is given the process id while the command runs."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        wait(process.pid)
        _, status, usage = os.wait4(process.pid, 0)
        cost = Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime)
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        text = log.read()
    if process.returncode:
        reason = next((line for line in text.splitlines() if "error" in line), f"exit status {process.returncode}")
        raise Failure(f"{Path(command[0]).name}: {reason}")
    return Run(cost, text)


def run_with_peak(command: Command) -> Run:
    """The peak is resident memory. GNU time takes it, since a child of this process would start from our own peak."""
    cost, log, _ = run(["/usr/bin/time", "--format=%M", *command])
    return Run(cost, log, int(log.splitlines()[-1]) * 1024)


def peak_heap_bytes(command: Command) -> int:
    """Samples the resident memory that no file backs, every millisecond."""
    samples = []

    def sample_until_exit(process: int) -> None:
        while fields := Path(f"/proc/{process}/status").read_text().partition("RssAnon:")[2].split():
            samples.append(int(fields[0]) * 1024)
            time.sleep(0.001)

    run(command, sample_until_exit)
    return max(samples, default=0)


def interleaved(commands: Sequence[Command], repeats: int, runner: Callable[[Command], Run] = run) -> list[list[Run]]:
    """The runs of each command. They take turns, so that a slow spell of the machine falls on all alike."""
    rounds = [[runner(command) for command in commands] for _ in range(repeats)]
    return [list(runs) for runs in zip(*rounds, strict=True)]


def median_cost(runs: Iterable[Run]) -> Cost:
    return median(each.cost for each in runs)


def step_seconds(runs: Iterable[Run], step: str) -> float:
    """The median of what `--timing` printed for that step."""
    return statistics.median(float(re.findall(rf"(?m)^{step}: ([\d.]+) ms", each.log)[0]) for each in runs) / 1000
