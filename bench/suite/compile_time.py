"""How long real networks take to compile, to quantize and to evaluate."""

import re
from pathlib import Path

from suite import accuracy, measure, vela
from suite.catalog import IMAGE_NETWORKS, INT8_NETWORKS, NETWORKS, SAMPLES, TIMED_QUANTIZING
from suite.session import Figure, Session, cost_ratios, geometric_mean, ratio, seconds, size

FLOAT, INTEGER = "TOSA-1.0+FP", "TOSA-1.0+INT"


def _median_cost(session: Session, command: measure.Command) -> measure.Cost:
    return measure.median_cost(measure.run(command) for _ in range(session.repeats))


def _median_cost_of_short(session: Session, command: measure.Command) -> measure.Cost:
    """For a command of milliseconds, whose first runs after other work mostly wait for the machine's caches."""
    return measure.median_cost(measure.run(command) for _ in range(10 * session.repeats))


def _lowering_row(session: Session, label: str, model: Path, target: str, exported: Path) -> list[Figure]:
    """Returns the speedups, unless they don't count."""
    theirs = session.store.with_peer(lambda peer: peer.time_lowering(model, target))
    ours = _median_cost_of_short(session, session.compile_command(model, target))
    speedups = cost_ratios(theirs, ours)
    usable = accuracy.is_usable(accuracy.of_program(session, session.scratch / "program.pte", exported))
    session.results.row(accuracy.marked(label, usable), seconds(ours.wall), seconds(theirs.wall), *speedups)
    return speedups if usable else []


def lowering(session: Session) -> None:
    """From .pt2 to a TOSA .pte, beside ExecuTorch's lowering"""
    columns = ["Network", "Ours, whole process", "ExecuTorch's lowering", "Times faster", "In CPU time"]
    session.results.table("From `.pt2` to a TOSA `.pte`", columns)
    rows = []
    for network in session.chosen(NETWORKS):
        with session.results.attempt(label := f"{network}, float"):
            exported = session.store.exported(network)
            rows.append(_lowering_row(session, label, exported / "model.pt2", FLOAT, exported))
        if network in INT8_NETWORKS:
            with session.results.attempt(label := f"{network}, int8"):
                model = session.store.quantized(network, "u85")
                rows.append(_lowering_row(session, label, model, INTEGER, session.store.exported(network)))
    if counted := [row for row in rows if row]:
        means = (geometric_mean(figure.value for figure in column) for column in zip(*counted, strict=True))
        session.results.row(f"**Geometric mean of {len(counted)}**", "", "", *means)


def _ethos_row(session: Session, label: str, model: Path, chip: vela.Chip) -> None:
    command = session.compile_command(model, chip.target, *chip.flags)
    kept = session.scratch / label
    measure.run([*command, "--artifacts", kept])
    alone = [vela.command(chip, graph, kept) for graph in vela.graphs(kept)]
    ours, *delegates = map(measure.median_cost, measure.interleaved([command, *alone], session.repeats))
    theirs = measure.Cost(*map(sum, zip(*delegates, strict=True)))
    session.results.row(label, seconds(ours.wall), seconds(theirs.wall), *cost_ratios(ours, theirs))


def ethos(session: Session) -> None:
    """From .pt2 to an Ethos-U .pte, beside Vela alone on our TOSA"""
    chip = vela.CHIPS["u85"]
    columns = ["Network", "Ours, with Vela and the check", "Vela alone", "Ratio", "In CPU time"]
    session.results.table(f"From `.pt2` to a `.pte` for `{chip.target}`", columns)
    for network in session.chosen(INT8_NETWORKS):
        with session.results.attempt(network):
            _ethos_row(session, network, session.store.quantized(network, "u85"), chip)


def _quantizer_row(session: Session, network: str) -> None:
    model, samples = (session.store.exported(network) / name for name in ("model.pt2", "calibration.npz"))
    theirs = session.store.with_peer(lambda peer: peer.time_quantizer(model, samples, session.threads))
    ours = _median_cost(session, session.compile_command(model, INTEGER, "--quantize=int8", "--calibration", samples))
    session.results.row(network, seconds(ours.cpu), seconds(theirs.cpu), ratio(ours.cpu / theirs.cpu))


def quantizer(session: Session) -> None:
    """Our quantizer, beside PT2E's prepare, calibrate and convert"""
    columns = ["Network", "Ours, whole compile", "PT2E", "Ratio"]
    session.results.table(f"Quantizing with {SAMPLES} samples, in CPU time", columns)
    for network in session.chosen(TIMED_QUANTIZING):
        with session.results.attempt(network):
            _quantizer_row(session, network)


def _evaluator_row(session: Session, network: str) -> None:
    exported = session.store.exported(network)
    runs = 5 * session.repeats
    theirs = measure.median(session.store.with_peer(lambda peer: peer.time_eager(network, session.threads, runs)))
    files: measure.Command = ["-i", exported / "inputs.npz", "-o", session.scratch / "outputs.npz"]
    command: measure.Command = [session.compiler, "run", exported / "model.pt2", *files]
    whole = measure.median_cost(measure.run(command) for _ in range(runs))
    timed = measure.run([*command, "--time-runs", str(runs + 1)])
    calls = re.findall(r"evaluate: ([\d.]+) ms, ([\d.]+) ms of CPU time", timed.log)[1:]
    ours = measure.median(measure.Cost(float(wall) / 1000, float(cpu) / 1000) for wall, cpu in calls)
    session.results.row(network, *(seconds(each.wall) for each in (whole, ours, theirs)), *cost_ratios(ours, theirs))


def evaluator(session: Session) -> None:
    """Our evaluator in float, beside PyTorch's eager mode"""
    columns = [
        "Network",
        "Ours, whole process",
        "Ours, one warm call",
        "PyTorch, one warm call",
        "Ratio",
        "In CPU time",
    ]
    session.results.table("Evaluating in float", columns)
    for network in session.chosen(IMAGE_NETWORKS):
        with session.results.attempt(network):
            _evaluator_row(session, network)


def one_op(session: Session) -> None:
    """The whole process for a model of one op"""
    session.results.table("A model of one op", ["Target", "Whole process", "CPU time"])
    with session.results.attempt(FLOAT):
        command = session.compile_command(session.store.exported("one_op") / "model.pt2", FLOAT)
        session.results.row(FLOAT, *map(seconds, _median_cost_of_short(session, command)))


def _weights_row(session: Session, target: str) -> None:
    model = session.store.exported("gigabyte") / "model.pt2"
    output = session.scratch / "program.pte"
    command = session.compile_command(model, target)

    def run_and_remove(command: measure.Command) -> measure.Run:
        """Otherwise each run would pay for freeing the file before it."""
        result = measure.run(command)
        output.unlink()
        return result

    heap = measure.peak_heap_bytes(command)  # this also brings the model into the page cache
    output.unlink()
    copy: measure.Command = ["cp", "--reflink=never", model, output]
    ours, copying = map(measure.median_cost, measure.interleaved([command, copy], session.repeats, run_and_remove))
    times = [seconds(ours.wall), seconds(copying.wall), *cost_ratios(ours, copying)]
    session.results.row(target, *times, size(heap), ratio(heap / model.stat().st_size))


def weights(session: Session) -> None:
    """A model with 1 GiB of weights, beside copying its file"""
    columns = ["Target", "Compile", "Copy", "Ratio", "In CPU time", "Heap", "Heap over weights"]
    session.results.table("A model with 1 GiB of weights", columns)
    for target in (FLOAT, "host"):
        with session.results.attempt(target):
            _weights_row(session, target)
